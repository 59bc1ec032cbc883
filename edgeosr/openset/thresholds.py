"""The false-rejection rates that the operator asked for."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Rate = Annotated[float, Meta(gt=0, lt=1)]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """Version 0 is the default, before any change."""

    format: Literal[1] = 1
    version: int = 0
    false_reject: Rate = 0.01
    by_label: dict[str, Rate] = {}
    time: str | None = None

    def rates(self, labels: list[str]) -> list[float]:
        return [self.by_label.get(label, self.false_reject) for label in labels]
