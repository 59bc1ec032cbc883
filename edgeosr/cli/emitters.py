from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from edgeosr.cli.changes import change
from edgeosr.cli.options import AsJson
from edgeosr.cli.sessions import with_session

if TYPE_CHECKING:
    from edgeosr.runtime.control.session import Session

app = Typer(help="See and name the emitters that have been heard.")


@app.command("list")
@with_session
def list_emitters(session: "Session", as_json: AsJson = False) -> None:
    """The latest summary of each: those heard live, or those of the recording that was run last."""
    from edgeosr.cli.display import console, emitter_table
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import ListEmitters

    emitters = sorted(session.ask(ListEmitters()), key=lambda each: each.id)
    if as_json:
        print_json(emitters)
    else:
        console.print(emitter_table("Emitters", emitters) if emitters else "No emitter has been heard.")


@app.command()
@with_session
def name(
    session: "Session",
    emitter: Annotated[int, Argument(min=1, help="Its id.")],
    name: Annotated[str, Argument(help="What its summaries will call it.")],
    as_json: AsJson = False,
) -> None:
    """Name an emitter. The name is a rule of the thresholds, and can be rolled back."""
    from edgeosr.field.commands import NameEmitter

    change(session, NameEmitter(emitter, name), as_json)
