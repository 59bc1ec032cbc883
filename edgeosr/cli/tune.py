from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeosr.cli.options import AsJson
from edgeosr.cli.sessions import with_session

if TYPE_CHECKING:
    from edgeosr.runtime.control.session import Session


@with_session
def tune(
    session: "Session",
    frequency: Annotated[float | None, Option(help="The new centre frequency, in hertz.")] = None,
    rate: Annotated[float | None, Option(help="The new number of samples a second.")] = None,
    reset: Annotated[bool, Option("--reset", help="Go back to what the stream and the daemon's options say.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tell the daemon of a retune that its input does not announce, or retune an rtl_tcp dongle."""
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import Tune

    tuned = session.ask(Tune(frequency, rate, reset))
    if as_json:
        print_json(tuned)
    elif tuned.applied:
        print(f"The daemon is tuned to {str(tuned) or 'whatever its stream will say'}.")
    else:
        print(f"No daemon is running. The next on a live input will start from {str(tuned) or 'its own options'}.")
