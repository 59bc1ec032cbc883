from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from edgeosr.cli.changes import Anyway, DryRun, change
from edgeosr.cli.options import AsJson
from edgeosr.cli.selecting import Band, Labelled, Names, Nearest, Newest, Verdict, selection
from edgeosr.cli.sessions import with_session
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.field.commands import Listing
    from edgeosr.runtime.control.session import Session

app = Typer(help="See, save and correct the pulses that the daemon has kept.")
_SHOWN = 20


def _span(values: tuple[float, float], unit: float, places: int) -> str:
    return " to ".join(dict.fromkeys(f"{each / unit:.{places}f}" for each in values))


def _show(listing: "Listing") -> None:
    from edgeosr.cli.display import console, table

    if not listing.pulses:
        console.print("No such pulses are kept.")
        return
    groups = (
        (
            *(
                f"g{each.id}",
                f"{each.heard:,}",
                each.kept,
                _span(each.frequency_hz, 1e6, 3),
                _span(each.width_s, 1e-6, 1),
            ),
            *(each.nearest, each.last_seen, each.label),
        )
        for each in listing.groups
    )
    pulses = (
        (
            *(each.id, each.group and f"g{each.group}", each.time and each.time[:19], f"{each.frequency_hz / 1e6:.3f}"),
            *(f"{each.width_s * 1e6:.1f}", each.snr_db, each.verdict, each.nearest, f"{each.p_value:.3f}"),
            "(rejected)" if each.rejected else each.label,
        )
        for each in listing.pulses
    )
    if listing.groups:
        headers = ("Group", "Heard", "Kept", "MHz", "Width, us", "Nearest", "Last seen", "Label")
        console.print(table("Groups of unknown pulses", headers, groups))
    title = f"The latest {len(listing.pulses):,} of {listing.matching:,} pulses"
    headers_ = ("Pulse", "Group", "Time", "MHz", "Width, us", "SNR", "Verdict", "Nearest", "p", "Label")
    console.print(table(title, headers_, pulses))


@app.command("list")
@with_session
def list_pulses(
    session: "Session",
    names: Names = None,
    band: Band = None,
    verdict: Verdict = None,
    nearest: Nearest = None,
    labelled: Labelled = None,
    newest: Newest = None,
    as_json: AsJson = False,
) -> None:
    """The groups of unknown pulses, and the latest 20 pulses; with --json, all of them."""
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import ListPulses

    newest = _SHOWN if newest is None and not as_json else newest
    listing = session.ask(ListPulses(selection(names, band, verdict, nearest, labelled, newest)))
    (print_json if as_json else _show)(listing)


@app.command()
@with_session
def save(
    session: "Session",
    out: Annotated[Path, Option(help="The recording's name, or a folder for it. No file is overwritten.")],
    names: Names = None,
    label: Annotated[str | None, Option(help="Annotate those that you have not labelled with this class.")] = None,
    band: Band = None,
    verdict: Verdict = None,
    nearest: Nearest = None,
    labelled: Labelled = None,
    newest: Newest = None,
) -> None:
    """Write kept pulses as SigMF that `train` reads. Over a link, a transfer that stopped goes on."""
    from msgspec.structs import replace

    from edgeosr.cli.display import console, plain
    from edgeosr.field.commands import OfferPulses
    from edgeosr.recordings.kept import unpack_pulses
    from edgeosr.recordings.kept_sigmf import write_kept

    path = out / "pulses" if out.is_dir() else out
    path.parent.mkdir(parents=True, exist_ok=True)
    content = session.fetch(OfferPulses(selection(names, band, verdict, nearest, labelled, newest)))
    pulses = [replace(each, label=each.label or label) for each in unpack_pulses(content, "the sensor's answer")]
    written, count = write_kept(path, pulses), sum(bool(each.label) for each in pulses)
    console.print(
        plain(f"Saved {len(pulses):,} pulses, {count:,} of them labelled, in {', '.join(map(str, written))}.")
    )


@app.command()
@with_session
def label(
    session: "Session",
    words: Annotated[
        list[str] | None, Argument(metavar="LABEL [PULSES]...", help="A class, and then pulses such as 17 40-60 g3.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Take your labels off these pulses. Give no LABEL.")] = False,
    band: Band = None,
    verdict: Verdict = None,
    nearest: Nearest = None,
    labelled: Labelled = None,
    newest: Newest = None,
) -> None:
    """Say what pulses really are. They are then kept for good, and `thresholds calibrate` and `enroll` use them."""
    from edgeosr.cli.display import console, plain
    from edgeosr.field.commands import Label

    if not (words or clear):
        raise InputError("give a class and then its pulses, such as: edgeosr pulses label LFM 17 40-60 g3")
    name, names = (None, words) if clear or not words else (words[0], words[1:])
    count = session.ask(Label(selection(names, band, verdict, nearest, labelled, newest), name))
    console.print(plain(f"{count:,} pulses are labelled {name!r}." if name else f"{count:,} pulses have no label."))


@app.command()
@with_session
def reject(
    session: "Session",
    names: Names = None,
    band: Band = None,
    verdict: Verdict = None,
    nearest: Nearest = None,
    labelled: Labelled = None,
    newest: Newest = None,
    anyway: Anyway = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Say that pulses which were called known are not. Their like is unknown from then on."""
    from edgeosr.field.commands import Reject

    chosen = selection(names, band, verdict, nearest, labelled, newest)
    change(session, Reject(chosen, anyway, dry_run=dry_run), as_json)
