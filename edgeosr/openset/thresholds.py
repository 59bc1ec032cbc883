"""All that the operator has asked for. It names no bundle and holds no scores, so it outlives any bundle."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Rate = Annotated[float, Meta(gt=0, lt=1)]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Band = tuple[float, float]
RuleKind = Literal["calibration", "class", "rejection", "mute"]


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """One thing taught, known by the version that brought it. `pulses` names a file of `count` pulses.

    Only a class has a `label`. A mute has pulses, a band, or both.
    """

    version: int
    kind: RuleKind
    pulses: Digest | None = None
    count: int = 0
    label: str | None = None
    band_hz: Band | None = None

    def __str__(self) -> str:
        name = f"class {self.label!r}" if self.label else self.kind
        source = f" from {self.count:,} pulse{'s' * (self.count != 1)}" if self.pulses else ""
        band = f" of {self.band_hz[0] / 1e6:.9g} to {self.band_hz[1] / 1e6:.9g} MHz" if self.band_hz else ""
        return name + band + source


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """Version 0 is the default, before any change. `before` is the version that a rollback returns to."""

    format: Literal[1] = 1
    version: int = 0
    false_reject: Rate = 0.01
    by_label: dict[str, Rate] = {}
    rules: list[Rule] = []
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
