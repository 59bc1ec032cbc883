"""VITA 49.2 packets, of which DIFI's are a profile. `read_packet` is the parser; one packet fills a datagram."""

import struct
from typing import NamedTuple

from edgeosr.dsp.inputs import NO_TIME, RATES
from edgeosr.wire.frames import BadFrame

COUNTS, PICOSECONDS = 16, 10**12
HERTZ = 1 << 20
UNNAMED_DATA, DATA, CONTEXT = 0, 1, 4
CLASS_ID, TRAILER, SPECTRA = 1 << 27, 1 << 26, 1 << 24
# What the whole seconds count from, and what the fraction counts.
UTC, GPS = 1, 2
SAMPLES_SINCE_SECOND, REAL_TIME, FREE_RUNNING = 1, 2, 3
# GPS time began in 1980, and has since drawn 18 leap seconds ahead.
_GPS_EPOCH_S = 315_964_800 - 18

# The bit that announces each field of a context, with the field's length in words. They lie in this order.
IF_FREQUENCY, RF_FREQUENCY, RF_OFFSET, RATE, STATE, PAYLOAD = 28, 27, 26, 21, 16, 15
_FIELD_WORDS = dict(zip(range(30, 14, -1), (1, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 1, 1, 2, 1, 2), strict=True))
_MORE_INDICATORS, _ATTRIBUTES, _ONLY_THE_VALUE = 0b1000_1110, 1 << 7, 1 << 31
_INVERTED, _INVERTED_IS_STATED = 1 << 14, 1 << 26


class Data(NamedTuple):
    """A packet of samples, which take `bits` from byte `start` on. `opening` tells it from others of its count."""

    stream: int | None
    number: int
    seconds_kind: int
    fraction_kind: int
    seconds: int
    fraction: int
    start: int
    bits: int
    opening: bytes

    @property
    def end(self) -> int:
        return self.start - -self.bits // 8

    def stamp_ps(self, rate: float) -> int | None:
        """When its first sample was taken, if it says so finely enough to show a loss."""
        if not self.fraction_kind:
            return None
        if self.fraction_kind == REAL_TIME:
            return self.seconds * PICOSECONDS + self.fraction
        samples, seconds = rate.as_integer_ratio()
        whole = self.seconds * PICOSECONDS * (self.fraction_kind == SAMPLES_SINCE_SECOND)
        return whole + self.fraction * PICOSECONDS * seconds // samples

    def time_ns(self, rate: float) -> int:
        if not self.seconds or self.fraction_kind == FREE_RUNNING or (stamp := self.stamp_ps(rate)) is None:
            return NO_TIME
        time_ns = (stamp + 500) // 1000 + _GPS_EPOCH_S * 10**9 * (self.seconds_kind == GPS)
        return time_ns if time_ns < 1 << 62 else NO_TIME


class Context(NamedTuple):
    """Fields by their bits. A packet may bring only those that have changed."""

    stream: int
    fields: dict[int, int]

    def updated(self, news: "Context") -> "Context":
        return Context(news.stream, self.fields | news.fields)

    @property
    def rate(self) -> float | None:
        return self.fields[RATE] / HERTZ if RATE in self.fields else None

    @property
    def frequency(self) -> float | None:
        """The radio frequency that lies at 0 Hz in the samples, once any inversion is undone."""
        radio, middle = (self.fields.get(each, 0) / HERTZ for each in (RF_FREQUENCY, IF_FREQUENCY))
        if not radio:
            return middle or None
        # An IF outside the sampled band is that of an analogue stage, and moves nothing.
        half_rate = (self.rate or 0) / 2
        if not abs(middle) < half_rate:
            middle = 0
        elif self.inverted and middle:
            middle = -middle if self.fields.get(PAYLOAD, 0) >> 61 & 3 else half_rate - middle
        return radio + self.fields.get(RF_OFFSET, 0) / HERTZ - middle

    @property
    def inverted(self) -> bool:
        return bool(self.fields.get(STATE, 0) & _INVERTED)


def read_packet(datagram: bytes | memoryview) -> Data | Context | None:
    """None is a sound packet of a kind that says nothing of the samples. Raises BadFrame."""
    try:
        (header,) = struct.unpack_from(">I", datagram)
        if (kind := header >> 28) > 7 or 4 * (header & 0xFFFF) != len(datagram):
            raise BadFrame("it is not one whole VITA 49 packet")
        if kind not in (UNNAMED_DATA, DATA, CONTEXT) or (kind != CONTEXT and header & SPECTRA):
            return None
        seconds_kind, fraction_kind = header >> 22 & 3, header >> 20 & 3
        stream, at = (None, 4) if kind == UNNAMED_DATA else (struct.unpack_from(">I", datagram, 4)[0], 8)
        padding, at = (datagram[at] >> 3, at + 8) if header & CLASS_ID else (0, at)
        (seconds,), at = (struct.unpack_from(">I", datagram, at), at + 4) if seconds_kind else ((0,), at)
        (fraction,), at = (struct.unpack_from(">Q", datagram, at), at + 8) if fraction_kind else ((0,), at)
        if kind == CONTEXT:
            fields = _fields(datagram, at)
            return Context(stream or 0, fields) if fields else None
    except (struct.error, IndexError):
        raise BadFrame("it is shorter than its header says") from None
    if (bits := 8 * (len(datagram) - at - 4 * bool(header & TRAILER)) - padding) < 0:
        raise BadFrame("it is shorter than its header says")
    opening = bytes(datagram[at : at + 32])
    return Data(stream, header >> 16 & 15, seconds_kind, fraction_kind, seconds, fraction, at, bits, opening)


def _fields(datagram: bytes | memoryview, at: int) -> dict[int, int]:
    (present,) = struct.unpack_from(">I", datagram, at)
    at += 4 + 4 * (present & _MORE_INDICATORS).bit_count()
    if present & _ATTRIBUTES and struct.unpack_from(">I", datagram, at - 4)[0] != _ONLY_THE_VALUE:
        return {}  # Such a packet gives each field's limits or statistics, and not the stream's present state.
    fields = {}
    for bit, words in _FIELD_WORDS.items():
        if present >> bit & 1:
            (fields[bit],) = struct.unpack_from(">q" if words == 2 else ">I", datagram, at)
            at += 4 * words
    if not fields.get(STATE, 0) & _INVERTED_IS_STATED:
        fields.pop(STATE, None)
    if not fields.get(RATE):
        fields.pop(RATE, None)
    elif not RATES[0] <= fields[RATE] / HERTZ <= RATES[1]:
        raise BadFrame("its sample rate is impossible")
    return fields
