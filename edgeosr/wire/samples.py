"""Frames that carry samples: a stretch of a stream, or a pulse that a front end has cut."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from edgeosr.dsp.formats import SampleFormat, sample_format
from edgeosr.dsp.inputs import NO_TIME, RATES, Chunk, Input, later
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES
from edgeosr.errors import InputError
from edgeosr.wire.frames import OVERHEAD, BadFrame, Kind, seal

# A format's code is its position here.
FORMATS = [sample_format(name) for name in ("ci16_le", "cf32_le", "ci8", "cu8", "ri16_le", "rf32_le", "ri8", "ru8")]
_STREAM, _PULSE = struct.Struct("<QqddBB2x"), struct.Struct("<IIIIf")
_EXACT = 1
_LATEST = 1 << 62


class Stamp(NamedTuple):
    """Where samples belong. In a pulse frame, `sample` and `time_ns` are those of the pulse's leading edge."""

    sample: int
    time_ns: int
    rate: float
    frequency: float
    format: SampleFormat
    exact: bool


class PulsePart(NamedTuple):
    """In samples: the margin before the pulse, the pulse, both with the margin after, and this part's place."""

    lead: int
    length: int
    total: int
    offset: int
    noise: float


def read_samples(payload: bytes, header: int = _STREAM.size) -> tuple[Stamp, bytes]:
    if len(payload) < header:
        raise BadFrame("it is too short")
    sample, time_ns, rate, frequency, code, flags = _STREAM.unpack_from(payload)
    if code >= len(FORMATS) or (len(payload) - header) % FORMATS[code].sample_bytes:
        raise BadFrame("it does not hold whole samples of a known format")
    if not (RATES[0] <= rate <= RATES[1] and math.isfinite(frequency) and sample < _LATEST):
        raise BadFrame("its rate, frequency or sample counter is impossible")
    if time_ns != NO_TIME and abs(time_ns) > _LATEST:
        raise BadFrame("its time is impossible")
    return Stamp(sample, time_ns, rate, frequency, FORMATS[code], bool(flags & _EXACT)), payload[header:]


def read_pulse(payload: bytes) -> tuple[Stamp, PulsePart, bytes]:
    stamp, data = read_samples(payload, _STREAM.size + _PULSE.size)
    part = PulsePart(*_PULSE.unpack_from(payload, _STREAM.size))
    end = part.offset + len(data) // stamp.format.sample_bytes
    if not part.length or max(part.lead + part.length, end) > part.total or part.total > MAX_PULSE_SAMPLES:
        raise BadFrame("its pulse is empty, too long, or not within its samples")
    return stamp, part, data


class SampleFramer:
    """Makes numbered frames of at most `frame_bytes`, as a receiver's front end would."""

    def __init__(self, frame_bytes: int) -> None:
        self._room = frame_bytes - OVERHEAD - _STREAM.size - _PULSE.size
        self._sequence = -1

    def frames(self, item: Input) -> Iterator[bytes]:
        if item.format not in FORMATS:
            raise InputError(f"frames cannot carry {item.format.name}; use {', '.join(each.name for each in FORMATS)}")
        code, size, data = FORMATS.index(item.format), item.format.sample_bytes, item.values.tobytes()
        step = self._room // size
        if isinstance(item, Chunk):
            for offset in range(0, item.count, step):
                time_ns = int(later(item.time_ns, offset, item.rate))
                stamp = _STREAM.pack(item.sample + offset, time_ns, item.rate, item.frequency, code, 0)
                yield self._seal(Kind.SAMPLES, stamp + data[offset * size : (offset + step) * size])
            return
        for first, start, count, last, sample, time_ns, rate, frequency, noise, exact, _ in item.places.tolist():
            stamp = _STREAM.pack(sample, time_ns, rate, frequency, code, _EXACT * exact)
            for at in range(first, last, step):
                part = _PULSE.pack(start - first, count, last - first, at - first, 0 if math.isnan(noise) else noise)
                yield self._seal(Kind.PULSE, stamp + part + data[at * size : min(at + step, last) * size])

    def _seal(self, kind: Kind, payload: bytes) -> bytes:
        self._sequence += 1
        return seal(kind, self._sequence, payload)
