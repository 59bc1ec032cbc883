from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.changes import Anyway, DryRun, change, front_end_of
from edgeosr.cli.options import AsJson
from edgeosr.cli.reading import with_reading
from edgeosr.cli.selecting import Band, names_pulses, selection
from edgeosr.cli.sessions import with_session
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.labels.reading import Reading
    from edgeosr.runtime.control.session import Session


def _export(session: "Session", label: str, path: Path) -> None:
    from edgeosr.cli.display import console, plain
    from edgeosr.field.commands import OfferClass
    from edgeosr.files import write_atomically
    from edgeosr.recordings.kept import SUFFIX

    if path.suffix != SUFFIX or path.exists():
        raise InputError(f"--export {path}: give a new file, whose name ends in {SUFFIX}")
    write_atomically(path, session.fetch(OfferClass(label)))
    console.print(plain(f"Wrote {path}. `edgeosr enroll` takes it on any other sensor."))


def _send(session: "Session", label: str, files: list[str], reading: "Reading", annotated_as: str | None) -> str:
    from edgeosr.recordings.kept import SUFFIX, pack_pulses, read_pulses

    exported = [Path(name) for name in files if name.lower().endswith(SUFFIX)]
    pulses = [pulse for path in exported for pulse in read_pulses(path)]
    if others := [name for name in files if Path(name) not in exported]:
        from edgeosr.field.recorded import pulses_of_one_class

        pulses += pulses_of_one_class(others, reading, front_end_of(session), label, annotated_as)
    return session.send(pack_pulses(pulses))


@with_session
@with_reading
def enroll(
    session: "Session",
    label: Annotated[str, Argument(help="The class. More pulses for an enrolled one are added to it.")],
    data: Annotated[
        list[str] | None,
        Argument(
            help="Groups and pulses (g3 17), recordings, folders or a .eosp class. Default: pulses with this label."
        ),
    ] = None,
    band: Band = None,
    annotated_as: Annotated[str | None, Option(help="Its label in the recordings, if they have several.")] = None,
    export: Annotated[Path | None, Option(help="Write the enrolled class to this .eosp file instead.")] = None,
    anyway: Anyway = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    *,
    reading: "Reading",
) -> None:
    """Teach a new known class from a few pulses, with no restart."""
    from edgeosr.field.commands import Enrol

    if export and data:
        raise InputError(
            "--export writes a class that is already enrolled; enrol it first, and then give only its label"
        )
    if export:
        return _export(session, label, export)
    files = [name for name in data or [] if Path(name).exists() or not names_pulses(name)]
    names, sent = [name for name in data or [] if name not in files], None
    if files:
        if band and not names:
            raise InputError("--band picks among kept pulses, and not in recordings; annotate those instead")
        sent = _send(session, label, files, reading, annotated_as)
    chosen = selection(names, band, labelled=None if names else label) if names or not files else None
    return change(session, Enrol(label, chosen, sent, anyway, dry_run=dry_run), as_json)
