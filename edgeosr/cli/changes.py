"""Asking for a change to the thresholds, and showing what came of it."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeosr.errors import InputError, printable

if TYPE_CHECKING:
    from edgeosr.dsp.settings import FrontEnd
    from edgeosr.field.commands import Change, Replay
    from edgeosr.runtime.control.session import Session

log = logging.getLogger(__name__)

DryRun = Annotated[bool, Option("--dry-run", help="Change nothing; show which recent verdicts would change.")]
Anyway = Annotated[bool, Option("--anyway", help="Even if it takes much of a class that the bundle knows.")]


def checked_rate(rate: float) -> float:
    from edgeosr.openset.thresholds import LOWEST_RATE

    if not LOWEST_RATE <= rate < 1:
        raise InputError(f"--false-reject {rate:g} is not between {LOWEST_RATE:g} and 1; for 5% write 0.05")
    return rate


def front_end_of(session: "Session") -> "FrontEnd":
    import msgspec

    from edgeosr.dsp.settings import FrontEnd
    from edgeosr.field.commands import GetFrontEnd

    return msgspec.convert(session.ask(GetFrontEnd()), FrontEnd)


def warn_of(notes: list[str]) -> None:
    for note in notes:
        log.warning("%s", printable(note))


def _show_replay(change: str, replay: "Replay") -> None:
    from edgeosr.cli.display import console, plain, table

    changed = sum(each.count for each in replay.shifts)
    outcome = (
        f"{changed:,} of {replay.pulses:,} recent verdicts would change" if replay.pulses else "no pulse is kept yet"
    )
    console.print(plain(f"Nothing was changed. With {change}, {outcome}."))
    rows = (
        (each.before, each.after, f"{each.count:,}", f"{each.count / replay.pulses:.1%}", " ".join(map(str, each.ids)))
        for each in replay.shifts
    )
    if replay.shifts:
        console.print(table("", ("Now", "Would be", "Pulses", "Share", "Latest ids"), rows))


def change(session: "Session", command: "Change", as_json: bool) -> None:
    from edgeosr.cli.printing import print_json

    changed = session.ask(command)
    warn_of(changed.notes)
    if as_json:
        print_json(changed)
    elif changed.replay:
        _show_replay(changed.change, changed.replay)
    else:
        fate = "the daemon is using it" if changed.applied else "saved for the next run"
        print(printable(f"Thresholds version {changed.version}, with {changed.change}: {fate}."))
