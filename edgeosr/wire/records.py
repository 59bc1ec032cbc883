"""What the daemon reports, as JSON lines and as frames."""

import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.inputs import NO_TIME
from edgeosr.wire.emitters import PATTERNS, REASONS, Emitter, Reason
from edgeosr.wire.frames import BadFrame, Kind, seal, unseal
from edgeosr.wire.status import Clock

EventKind = Literal["bundle", "thresholds", "drift", "warning", "new_emitter", "gpu_fault"]
FLAG_NAMES = [tuple(str(flag.name).lower() for flag in Flag if bits & flag) for bits in range(1 << len(Flag))]
_REPORT = struct.Struct("<IQQIqdffffffBBIIB")
_EMITTER = struct.Struct("<IQqIQddffffffBBBBI")
_JSON = msgspec.json.Encoder()


class PulseReport(Struct, tag="pulse", tag_field="type", gc=False, omit_defaults=True):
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
    emitter: int | None
    reason: Reason | None = None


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
    left_out: dict[str, int] = {}

    def with_left_out(self, counts: Mapping[str, int]) -> "Heartbeat":
        """Each output says what it has left out itself."""
        return msgspec.structs.replace(self, left_out=dict(counts))


class Event(Struct, tag="event", tag_field="type", omit_defaults=True):
    sensor: str
    boot: int
    seq: int
    time: str | None
    event: EventKind
    message: str
    emitter: int | None = None


Record = PulseReport | Heartbeat | Event | Emitter


def kind_of(record: Record) -> str:
    return str(record.__struct_config__.tag)


def format_times(times_ns: np.ndarray) -> list[str | None]:
    texts = np.datetime_as_string(times_ns.astype("datetime64[ns]"), timezone="UTC").tolist()
    return [None if text == "NaT" else text for text in texts]


def to_lines(records: list[Record]) -> bytes:
    return _JSON.encode_lines(records)


def _nanoseconds(text: str | None) -> int:
    return NO_TIME if text is None else int(np.datetime64(text[:-1], "ns").astype(np.int64))


def _as_written(values: Iterable[float]) -> list[float]:
    """The decimals that these 32-bit floats were made from."""
    return [float(f"{value:.7g}") for value in values]


def _pack_report(record: PulseReport) -> bytes:
    numbers = _REPORT.pack(
        *(record.boot, record.seq, record.sample, record.samples, _nanoseconds(record.time)),
        *(record.frequency_hz, record.width_s, record.bandwidth_hz, record.snr_db, record.power_dbfs),
        *(math.nan if record.score is None else record.score, record.p_value, record.verdict == "known"),
        *(FLAG_NAMES.index(record.flags), record.thresholds, record.emitter or 0, REASONS.index(record.reason)),
    )
    return numbers + f"{record.sensor}\0{record.bundle}\0{record.nearest}".encode()


def _unpack_report(payload: bytes) -> PulseReport:
    boot, seq, sample, samples, time_ns, frequency, *rest = _REPORT.unpack_from(payload)
    width, bandwidth, snr, power, score, p_value = _as_written(rest[:6])
    known, flags, thresholds, emitter, reason = rest[6:]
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
        emitter=emitter or None,
        reason=REASONS[reason],
    )


_EMITTER_FLOATS = ("width_s", "bandwidth_hz", "snr_db", "power_dbfs", "jitter", "p_value")


def _pack_emitter(record: Emitter) -> bytes:
    numbers = _EMITTER.pack(
        *(record.boot, record.seq, _nanoseconds(record.time), record.id, record.count),
        *(record.frequency_hz, record.interval_s, *(getattr(record, name) for name in _EMITTER_FLOATS)),
        *(record.verdict == "known", PATTERNS.index(record.pattern), REASONS.index(record.reason)),
        *(len(record.stagger_s), record.thresholds),
    )
    texts = f"{record.sensor}\0{record.name or ''}\0{record.nearest}".encode()
    return numbers + struct.pack(f"<{len(record.stagger_s)}f", *record.stagger_s) + texts


def _unpack_emitter(payload: bytes) -> Emitter:
    boot, seq, time_ns, number, count, frequency, interval, *rest = _EMITTER.unpack_from(payload)
    known, pattern, reason, positions, thresholds = rest[6:]
    sensor, name, nearest = payload[_EMITTER.size + 4 * positions :].decode().split("\0", 2)
    fields: dict[str, Any] = {
        **{"sensor": sensor, "boot": boot, "seq": seq, "time": format_times(np.array([time_ns]))[0], "id": number},
        **{"name": name or None, "count": count, "frequency_hz": frequency, "interval_s": interval},
        **dict(zip(_EMITTER_FLOATS, _as_written(rest[:6]), strict=True)),
        **{"pattern": PATTERNS[pattern], "reason": REASONS[reason], "thresholds": thresholds},
        "stagger_s": tuple(_as_written(struct.unpack_from(f"<{positions}f", payload, _EMITTER.size))),
    }
    return Emitter(verdict="known" if known else "unknown", label=nearest if known else None, nearest=nearest, **fields)


def to_frame(record: Record) -> bytes:
    """Pulses and emitters are packed, to about a third of their JSON. Other records are rare, and stay JSON."""
    if isinstance(record, PulseReport):
        return seal(Kind.REPORT, record.seq, _pack_report(record))
    if isinstance(record, Emitter):
        return seal(Kind.EMITTER, record.seq, _pack_emitter(record))
    return seal(Kind.RECORD, record.seq, _JSON.encode(record))


def from_line(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadFrame("it is not a JSON record") from None


def from_frame(frame: bytes) -> dict[str, Any]:
    kind, _, payload = unseal(frame)
    if kind == Kind.RECORD:
        return from_line(payload)
    if kind not in (Kind.REPORT, Kind.EMITTER):
        raise BadFrame("it carries samples, not a report")
    try:
        return msgspec.to_builtins(_unpack_report(payload) if kind == Kind.REPORT else _unpack_emitter(payload))
    except (struct.error, ValueError, IndexError):
        raise BadFrame("its report is malformed") from None
