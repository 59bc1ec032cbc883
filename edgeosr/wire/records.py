"""What the daemon reports, and its form as JSON lines."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from msgspec import Struct

from edgeosr.dsp.cuts import Flag
from edgeosr.openset.thresholds import Reason
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.frames import BadFrame
from edgeosr.wire.status import Clock

EventKind = Literal["bundle", "thresholds", "drift", "warning", "new_emitter", "gpu_fault", "input", "overload"]
FLAG_NAMES = [tuple(str(flag.name).lower() for flag in Flag if bits & flag) for bits in range(1 << len(Flag))]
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
    input_rate: float = 0.0
    clipped_share: float = 0.0
    latency_ms: float | None = None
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
RECORD_TYPES: dict[str, type[Record]] = {each.__struct_config__.tag: each for each in get_args(Record)}
order_of = attrgetter("boot", "seq")


def kind_of(record: Record) -> str:
    return str(record.__struct_config__.tag)


def pulses_apart(records: list[Record]) -> tuple[list[Record], list[Record]]:
    """The pulses, and the rest."""
    others: list[Record] = [each for each in records if type(each) is not PulseReport]
    return [each for each in records if type(each) is PulseReport] if others else records, others


def format_times(times_ns: np.ndarray) -> list[str | None]:
    texts = np.datetime_as_string(times_ns.astype("datetime64[ns]"), timezone="UTC").tolist()
    return [None if text == "NaT" else text for text in texts]


def to_lines(records: list[Record]) -> bytes:
    return _JSON.encode_lines(records)


def from_line(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadFrame("it is not a JSON record") from None
