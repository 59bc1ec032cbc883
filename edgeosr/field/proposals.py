"""The next version of the thresholds, before it is saved or applied."""

from typing import NamedTuple

from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field.commands import PulseEntry
from edgeosr.openset.thresholds import Thresholds

MAX_LABEL = 64


class Proposal(NamedTuple):
    """`taught` is the file of pulses that a new rule names. `marked` are the kept pulses that went into it."""

    thresholds: Thresholds
    change: str
    notes: tuple[str, ...] = ()
    taught: bytes | None = None
    marked: tuple[PulseEntry, ...] = ()


def check_label(label: str) -> None:
    if not (label.isprintable() and label == label.strip() and 0 < len(label) <= MAX_LABEL):
        raise InputError(f"{label!r} cannot be a name; use 1 to {MAX_LABEL} printable characters, and no end spaces")


def successor(now: Thresholds) -> Thresholds:
    return replace(now, version=now.version + 1, before=now.version)


def at_rate(thresholds: Thresholds, rate: float | None) -> Thresholds:
    """One rate for every class, if one is given."""
    return thresholds if rate is None else replace(thresholds, false_reject=rate, by_label={})
