"""Sample and pulse frames, from the line to verdicts. The first byte's low bit chooses a byte stream or datagrams.

A step is raw bytes, a `take`, or a frame's kind, sequence number and payload, which are sealed here.
"""

import numpy as np

from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.decoders import Frames
from edgeosr.wire.frames import Kind, seal, stuff, unseal
from edgeosr.wire.samples import FORMATS, SampleFramer
from fuzzing.steps import joined, parted
from fuzzing.tiny import recognise_and_keep

_RAW, _TAKE, _SEALED = range(3)


def seeds() -> list[bytes]:
    samples = (np.random.default_rng(0).normal(0, 0.01, 100) + 0j).astype(np.complex64)
    samples[20:80] += 0.5 * np.exp(0.02j * np.arange(60) ** 2)
    places, inputs = annotated_places(np.array([20]), np.array([60]), 0, len(samples), 1e6), []
    for kind in FORMATS:
        values = kind.from_float(samples)
        for item in (Chunk(values, kind, 5, 1e6, 9e9, 7), CutPulses(values, kind, places)):
            frames = map(unseal, SampleFramer(300).frames(item))
            steps = [(_SEALED, bytes([code, number, 0, 0, 0]) + payload) for code, number, payload in frames]
            steps += [(_TAKE, b""), (_RAW, seal(Kind.COMMAND, 0, b""))]
            inputs.append(bytes([len(inputs) // 2]) + joined(steps))
    return inputs


def attempt(data: bytes) -> None:
    in_stream, inputs = bool(sum(data[:1]) % 2), []
    decoder = Frames(counters := Counters(), in_stream, on_command=lambda _: None)
    for what, content in parted(data[1:]):
        if what == _RAW:
            decoder.add(content)
        elif what == _TAKE:
            inputs += decoder.take()
        else:
            frame = seal(sum(content[:1]), int.from_bytes(content[1:5], "little"), content[5:])
            decoder.add(stuff([frame]) if in_stream else frame)
    inputs += decoder.take(ending=True)
    assert sum(each.values.nbytes for each in inputs) <= len(data)
    recognise_and_keep(inputs, counters)
