"""The record that sums up one emitter, and the list of those that a sensor remembers."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from edgeosr.openset.thresholds import Reason, Rule

PatternName = Literal["constant", "jittered", "staggered", "irregular"]
# On the wire, and in arrays, each is its position here.
PATTERNS: tuple[PatternName, ...] = ("constant", "jittered", "staggered", "irregular")
# How far an emitter may lie from where it was, and be the same: in its bandwidth, and as a ratio of widths.
FREQUENCY_SHARE, WIDTH_RATIO = 0.25, 1.1


class Emitter(Struct, tag="emitter", tag_field="type", kw_only=True):
    """`time` is its latest pulse's. `count` is since the daemon started. The reporter sets the first three."""

    sensor: str = ""
    boot: int = 0
    seq: int = 0
    time: str | None
    id: int
    name: str | None = None
    count: int
    frequency_hz: float
    bandwidth_hz: float
    width_s: float
    snr_db: float
    power_dbfs: float
    pattern: PatternName
    interval_s: float
    jitter: float
    stagger_s: tuple[float, ...]
    verdict: Literal["known", "unknown"]
    label: str | None
    nearest: str
    p_value: float
    reason: Reason | None
    thresholds: int

    def is_like(self, label: str | None, nearest: str | None) -> bool:
        """Whether that could be this waveform. A verdict may turn, and a stranger's nearest class wanders."""
        return nearest == self.nearest or not (label or self.label)

    def name_in(self, names: Iterable[Rule]) -> str | None:
        """By the latest of these rules that it fits."""
        fitting = (
            rule.name
            for rule in names
            if rule.holds(self.frequency_hz, self.width_s) and (rule.of_class is None or rule.of_class == self.nearest)
        )
        return [None, *fitting][-1]

    def __str__(self) -> str:
        called = self.label or f"unknown, nearest {self.nearest}"
        return f"{self.name or self.id}: {self.frequency_hz / 1e6:.6f} MHz, {self.width_s * 1e6:.4g} us, {called}"


class Remembered(Struct, frozen=True, forbid_unknown_fields=True):
    """The last summary of each, the least recently heard first."""

    format: Literal[1] = 1
    last_id: int = 0
    emitters: list[Emitter] = []
