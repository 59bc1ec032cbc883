from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from edgeosr.cli.changes import DryRun, change, checked_rate, front_end_of, warn_of
from edgeosr.cli.options import AsJson
from edgeosr.cli.reading import with_reading
from edgeosr.cli.selecting import parse_band
from edgeosr.cli.sessions import with_session
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.labels.reading import Reading
    from edgeosr.runtime.control.session import Session

app = Typer(help="See or change how pulses are judged, whether or not the daemon is running.")
_RATE_HELP = "The share of known pulses that may be called unknown, such as 0.05."


@app.command()
@with_session
def show(session: "Session", as_json: AsJson = False) -> None:
    """The rate asked for, the rate that the calibration supports, and the rules in force."""
    import msgspec

    from edgeosr.cli.display import console, support_table, table
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import Show

    shown = session.ask(Show())
    if as_json:
        facts = msgspec.to_builtins(shown)
        print_json(facts.pop("thresholds") | facts)
        return
    console.print(support_table(f"Thresholds version {shown.thresholds.version}, for {shown.bundle}", shown.classes))
    if rules := shown.thresholds.rules:
        console.print(table("Rules", ("Rule", "Since version"), ((each, each.version) for each in rules)))
    warn_of(shown.notes)


@app.command()
@with_session
def history(
    session: "Session",
    newest: Annotated[int, Option(min=0, help="Only the latest so many; 0 is all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Each version, with its time and who asked for it."""
    from edgeosr.cli.display import console, table
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import History

    versions = session.ask(History(newest))
    if as_json:
        print_json(versions)
    else:
        rows = ((each.version, each.time, each.origin, each.change or "the default") for each in versions)
        console.print(table("Thresholds", ("Version", "Time", "Origin", "Change"), rows))


@app.command("set")
@with_session
def set_rate(
    session: "Session",
    false_reject: Annotated[float, Option(help=_RATE_HELP)],
    label: Annotated[str | None, Option(help="Change this class only. Default: every class.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Change the false-rejection rate."""
    from edgeosr.field.commands import SetRate

    change(session, SetRate(checked_rate(false_reject), label, dry_run=dry_run), as_json)


@app.command()
@with_session
@with_reading
def calibrate(
    session: "Session",
    data: Annotated[
        list[str] | None, Argument(help="Recordings, folders or label tables. Default: the pulses you have labelled.")
    ] = None,
    false_reject: Annotated[float | None, Option(help=f"{_RATE_HELP} Default: as it is.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    *,
    reading: "Reading",
) -> None:
    """Fit the thresholds to this site, on pulses whose class you vouch for."""
    from edgeosr.field.commands import Calibrate

    rate, sent = None if false_reject is None else checked_rate(false_reject), None
    if data:
        from edgeosr.field.recorded import labelled_pulses
        from edgeosr.labels.data import WAYS_TO_LABEL, open_data
        from edgeosr.recordings.kept import pack_pulses

        if not (pulses := labelled_pulses(list(open_data(data, reading).values()), front_end_of(session))):
            raise InputError(f"the recordings have no labelled pulses; {WAYS_TO_LABEL}")
        sent = session.send(pack_pulses(pulses))
    change(session, Calibrate(sent, rate, dry_run=dry_run), as_json)


@app.command()
@with_session
def limit(
    session: "Session",
    label: Annotated[str, Argument(help="A class.")],
    band: Annotated[str | None, Option(metavar="LOW:HIGH", help="In hertz, such as 9.3e9:9.5e9.")] = None,
    width: Annotated[str | None, Option(metavar="LOW:HIGH", help="In seconds, such as 5e-6:20e-6.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Call a class's pulses unknown outside these frequencies or widths. Their reports give the reason."""
    from edgeosr.field.commands import Limit

    if not (band or width):
        raise InputError("give --band, --width or both; `edgeosr thresholds forget` takes a limit away")
    widths = parse_band(width, "--width", "seconds, such as 5e-6:20e-6") if width else None
    change(session, Limit(label, parse_band(band) if band else None, widths, dry_run=dry_run), as_json)


@app.command()
@with_session
def rollback(
    session: "Session",
    version: Annotated[int | None, Argument(min=0, help="Default: undo the last change that still stands.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Return to an earlier version, with all its rates and rules."""
    from edgeosr.field.commands import RollBack

    change(session, RollBack(version, dry_run=dry_run), as_json)


@app.command()
@with_session
def forget(
    session: "Session",
    version: Annotated[int, Argument(min=0, help="The version that brought the rule; see `thresholds show`.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Drop one rule, such as an enrolled class or a mute, and keep all else."""
    from edgeosr.field.commands import Forget

    change(session, Forget(version, dry_run=dry_run), as_json)
