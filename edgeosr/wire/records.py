"""What the daemon reports, as JSON lines and as frames."""

import math
import struct
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.inputs import NO_TIME
from edgeosr.wire.frames import BadFrame, Kind, seal, unseal
from edgeosr.wire.status import Clock

EventKind = Literal["bundle", "thresholds", "drift", "warning", "gpu_fault"]
FLAG_NAMES = [tuple(str(flag.name).lower() for flag in Flag if bits & flag) for bits in range(1 << len(Flag))]
_REPORT = struct.Struct("<IQQIqdffffffBBI")
_JSON = msgspec.json.Encoder()


class PulseReport(Struct, tag="pulse", tag_field="type", gc=False):
    sensor: str
    boot: int
    seq: int
    sample: int
    samples: int
    time: str | None
    width_s: float
    frequency_hz: float
    bandwidth_hz: float
    snr_db: float
    power_dbfs: float
    verdict: Literal["known", "unknown"]
    label: str | None
    nearest: str
    score: float | None
    p_value: float
    flags: tuple[str, ...]
    bundle: str
    thresholds: int


class Heartbeat(Struct, tag="heartbeat", tag_field="type"):
    sensor: str
    boot: int
    seq: int
    time: str | None
    clock: Clock
    uptime_s: float
    noise_dbfs: float | None
    counters: dict[str, int]
    bundle: str
    thresholds: int


class Event(Struct, tag="event", tag_field="type"):
    sensor: str
    boot: int
    seq: int
    time: str | None
    event: EventKind
    message: str


Record = PulseReport | Heartbeat | Event


def format_times(times_ns: np.ndarray) -> list[str | None]:
    texts = np.datetime_as_string(times_ns.astype("datetime64[ns]"), timezone="UTC").tolist()
    return [None if text == "NaT" else text for text in texts]


def to_lines(records: list[Record]) -> bytes:
    return _JSON.encode_lines(records)


def to_frame(record: Record) -> bytes:
    """A pulse is packed, to about a third of its JSON. Other records are rare, and stay JSON."""
    if not isinstance(record, PulseReport):
        return seal(Kind.RECORD, record.seq, _JSON.encode(record))
    time_ns = NO_TIME if record.time is None else int(np.datetime64(record.time[:-1], "ns").astype(np.int64))
    numbers = _REPORT.pack(
        *(
            record.boot,
            record.seq,
            record.sample,
            record.samples,
            time_ns,
            record.frequency_hz,
            record.width_s,
        ),
        *(
            record.bandwidth_hz,
            record.snr_db,
            record.power_dbfs,
            math.nan if record.score is None else record.score,
        ),
        *(record.p_value, record.verdict == "known", FLAG_NAMES.index(record.flags), record.thresholds),
    )
    return seal(Kind.REPORT, record.seq, numbers + f"{record.sensor}\0{record.bundle}\0{record.nearest}".encode())


def _unpack_report(payload: bytes) -> PulseReport:
    boot, seq, sample, samples, time_ns, frequency, *floats, known, flags, thresholds = _REPORT.unpack_from(payload)
    width, bandwidth, snr, power, score, p_value = (float(f"{value:.7g}") for value in floats)
    sensor, bundle, nearest = payload[_REPORT.size :].decode().split("\0", 2)
    return PulseReport(
        *(sensor, boot, seq, sample, samples, format_times(np.array([time_ns]))[0]),
        *(width, frequency, bandwidth, snr, power),
        verdict="known" if known else "unknown",
        label=nearest if known else None,
        nearest=nearest,
        score=score if math.isfinite(score) else None,
        p_value=p_value,
        flags=FLAG_NAMES[flags],
        bundle=bundle,
        thresholds=thresholds,
    )


def from_line(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadFrame("it is not a JSON record") from None


def from_frame(frame: bytes) -> dict[str, Any]:
    kind, _, payload = unseal(frame)
    if kind == Kind.RECORD:
        return from_line(payload)
    if kind != Kind.REPORT:
        raise BadFrame("it carries samples, not a report")
    try:
        return msgspec.to_builtins(_unpack_report(payload))
    except (struct.error, ValueError, IndexError):
        raise BadFrame("its report is malformed") from None
