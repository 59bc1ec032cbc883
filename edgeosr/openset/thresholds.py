"""All that the operator has asked for. It names no bundle and holds no scores, so it outlives any bundle."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

LOWEST_RATE = 1e-9
Rate = Annotated[float, Meta(ge=LOWEST_RATE, lt=1)]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Band = tuple[float, float]
RuleKind = Literal["calibration", "class", "rejection", "mute", "name", "limits"]
# Why a rule called a pulse unknown. On the wire, and in arrays, each is its position here.
Reason = Literal["rejected", "frequency", "width"]
REASONS: tuple[Reason | None, ...] = (None, *get_args(Reason))
MAX_RULES = 200


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One thing taught, known by the version that brought it. `pulses` names a file of `count` pulses.

    Only a class has a `label`. A mute has pulses, a band, or both. A name is for the emitter in its
    band and widths, and of its class if it has one. Limits are where pulses `of_class` must lie.
    """

    version: Annotated[int, Meta(ge=0, le=(1 << 32) - 1)]
    kind: RuleKind
    pulses: Digest | None = None
    count: int = 0
    label: str | None = None
    band_hz: Band | None = None
    width_s: Band | None = None
    name: str | None = None
    of_class: str | None = None

    def holds(self, frequency_hz: float, width_s: float) -> bool:
        pairs = (self.band_hz, frequency_hz), (self.width_s, width_s)
        return all(not span or span[0] <= value <= span[1] for span, value in pairs)

    def __str__(self) -> str:
        subject = self.name or self.label or self.of_class
        name = ("limit on" if self.kind == "limits" else self.kind) + (f" {subject!r}" if subject else "")
        source = f" from {self.count:,} pulse{'s' * (self.count != 1)}" if self.pulses else ""
        spans = (self.band_hz, 1e6, "MHz"), (self.width_s, 1e-6, "us")
        place = [f"{span[0] / unit:.7g} to {span[1] / unit:.7g} {units}" for span, unit, units in spans if span]
        return name + (f" at {' and '.join(place)}" if place else "") + source


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """Version 0 is the default, before any change. `before` is the version that a rollback returns to."""

    format: Literal[1] = 1
    version: int = 0
    false_reject: Rate = 0.01
    by_label: dict[str, Rate] = {}
    rules: Annotated[list[Rule], Meta(max_length=MAX_RULES)] = []
    before: int = 0
    time: str | None = None
    origin: str | None = None
    change: str | None = None

    def rates(self, labels: list[str]) -> list[float]:
        return [self.by_label.get(label, self.false_reject) for label in labels]


class ClassSupport(Struct, frozen=True):
    """The rate asked beside the rate that n pulses can support: the worst case over E/N0 and kinds of bounds."""

    label: str
    asked: float
    supported: float
    n: int
    pooled: bool
    source: Literal["bundle", "site", "enrolled"]
