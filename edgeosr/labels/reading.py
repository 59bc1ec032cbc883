"""What the user says about how to read labelled data. A run keeps it, so that it can open its data again."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.labels.columns import unit_named
from edgeosr.recordings.stated import Stated

_MOST_GAP_S = 1e4


class Reading(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the user says about the data. `labels` is a table, or an array of labels, or a file that holds one."""

    stated: Stated = Stated()
    labels: str | None = None
    time_unit: str | None = None
    max_gap_s: float | None = None

    def __post_init__(self) -> None:
        if self.time_unit and not unit_named(self.time_unit):
            raise InputError(f"--time-unit {self.time_unit} is not a unit; give s, ms, us, ns or samples")
        if self.max_gap_s is not None and not 0 <= self.max_gap_s <= _MOST_GAP_S:
            raise InputError(f"--max-gap {self.max_gap_s:g} is not a silence; give seconds, such as 0.01")

    def from_anywhere(self) -> "Reading":
        is_file = self.labels and Path(self.labels).is_file()
        return replace(self, labels=str(Path(str(self.labels)).absolute())) if is_file else self
