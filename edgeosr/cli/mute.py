from typing import TYPE_CHECKING

from edgeosr.cli.changes import DryRun, change
from edgeosr.cli.options import AsJson
from edgeosr.cli.selecting import Band, Names, parse_band, selection
from edgeosr.cli.sessions import with_session
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.runtime.control.session import Session


@with_session
def mute(
    session: "Session", names: Names = None, band: Band = None, dry_run: DryRun = False, as_json: AsJson = False
) -> None:
    """Hide and count the reports of unknown pulses like a group's, or of all in a band. Both may be given."""
    from edgeosr.field.commands import Mute

    if not (names or band):
        raise InputError("give a group to mute, such as g3, or a --band")
    command = Mute(selection(names) if names else None, parse_band(band) if band else None, dry_run=dry_run)
    change(session, command, as_json)
