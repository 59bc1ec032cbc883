"""Records as frames. firmware_bridge/PROTOCOL.md has the layout."""

import math
import struct
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from edgeosr.dsp.inputs import NO_TIME
from edgeosr.openset.thresholds import REASONS
from edgeosr.wire.emitters import PATTERNS, Emitter
from edgeosr.wire.frames import BadFrame, Kind, seal, unseal
from edgeosr.wire.records import FLAG_NAMES, PulseReport, Record, format_times, from_line

_REPORT = struct.Struct("<IQQIqdffffffBBIIB")
_EMITTER = struct.Struct("<IQqIQddffffffBBBBI")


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
    return seal(Kind.RECORD, record.seq, msgspec.json.encode(record))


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
