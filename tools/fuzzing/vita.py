"""VITA 49 datagrams, through to verdicts. The first byte's bits choose the options.

A step is a datagram as it stands; one whose length field is put right here; or the end of a batch.
"""

import numpy as np

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk
from edgeosr.recordings.stated import Stated
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.vita import VitaPackets
from edgeosr.wire.vita_sending import DifiPacker
from fuzzing.steps import joined, parted
from fuzzing.tiny import recognise_and_keep

_RAW, _BATCH_ENDS, _SIZED = range(3)


def seeds() -> list[bytes]:
    inputs = []
    for number, kind in enumerate(map(sample_format, ("ci16_le", "ci8", "cf32_le", "ri16_le", "cu8"))):
        values = kind.from_float(np.linspace(-0.5, 0.5, 384 // kind.sample_bytes, dtype=np.complex64))
        packets = list(DifiPacker(92, 1_800_000_000 * 10**9).packets(Chunk(values, kind, 0, 1e6, 9e9)))
        for order in (range(len(packets)), (1, 0, 2, 4, 3, 3, 6)):
            steps = [(_SIZED, packets[each]) for each in order]
            inputs.append(bytes([number]) + joined([*steps[:3], (_BATCH_ENDS, b""), *steps[3:]]))
    return inputs


def attempt(data: bytes) -> None:
    host_clock, plain, inverted, second = (bool(sum(data[:1]) >> bit & 1) for bit in range(4))
    described = {"format": "ci16_be", "rate": 1e6} if plain else {}
    stated, counters = Stated(**described, inverted=inverted, channel=1 if second else None), Counters()
    decoder, batch, inputs = VitaPackets(stated, not host_clock, Dial(stated), counters), [], []
    for what, content in (*parted(data[1:]), (_BATCH_ENDS, b"")):
        if what != _BATCH_ENDS:
            words = len(content) // 4
            sized = content[:2] + words.to_bytes(2, "big") + content[4 : 4 * words]
            batch.append(memoryview(content if what == _RAW else sized))
        elif batch:
            decoder.add_datagrams(batch, len(content))
            batch, inputs = [], inputs + decoder.stream.take()
    recognise_and_keep(inputs + decoder.stream.take(ending=True), counters)
