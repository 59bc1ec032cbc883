"""The messages of GNU Radio's ZeroMQ sink, with their tags, through to verdicts. Each step is a message."""

import struct

from edgeosr.dsp.formats import sample_format
from edgeosr.recordings.stated import Stated
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.gnuradio_zmq import TaggedMessages
from edgeosr.runtime.sources.stream import SampleStream
from fuzzing.steps import joined, parted
from fuzzing.tiny import recognise_and_keep

_FORMATS = [sample_format(name) for name in ("cf32_le", "ci16_le", "ri8")]


def _symbol(text: bytes) -> bytes:
    return struct.pack(">BH", 2, len(text)) + text


def _message(first: int, **values: bytes) -> bytes:
    tags = (struct.pack("<Q", first + 2) + _symbol(key.encode()) + value + b"\1" for key, value in values.items())
    return struct.pack("<3sQQ", b"\xf0\x5f\x01", first, len(values)) + b"".join(tags) + bytes(range(64))


def seeds() -> list[bytes]:
    def time(fraction: float) -> bytes:
        return struct.pack(">BIBQBd", 12, 2, 11, 1_800_000_000, 4, fraction)

    dictionary = b"\x09\x07" + _symbol(b"key") + struct.pack(">BBIBx2f", 10, 8, 2, 1, 1, 2) + b"\x06"
    messages = [
        _message(0, rx_time=time(0), rx_rate=struct.pack(">Bd", 4, 2e6), rx_freq=struct.pack(">Bd", 4, 9e9)),
        _message(8, other=dictionary, rx_freq=struct.pack(">Bi", 3, 433_000_000)),
        _message(24, rx_time=time(0.5)),
        bytes(40),
    ]
    return [bytes([number]) + joined((0, each) for each in messages) for number in range(len(_FORMATS))]


def attempt(data: bytes) -> None:
    dial, counters = Dial(Stated(rate=1e6)), Counters()
    stream = SampleStream(_FORMATS[sum(data[:1]) % len(_FORMATS)], dial, counters)
    decoder = TaggedMessages(stream, dial, counters)
    for _, content in parted(data[1:]):
        decoder.add(memoryview(content))
    recognise_and_keep(stream.take(ending=True), counters)
