from typing import Annotated

from typer import Argument, Option

from edgeosr.cli.options import AsJson, BackendName, PrecisionName, StateFolder
from edgeosr.errors import InputError


def install(
    bundle: Annotated[str | None, Argument(help="A bundle's file, or a shipped one's name.")] = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the bundle before this one.")] = False,
    backend: BackendName = None,
    precision: PrecisionName = None,
    as_json: AsJson = False,
    folder: StateFolder = None,
) -> None:
    """Verify a bundle, build, test and time each precision, and then make it the one that `run` uses."""
    from edgeosr.board import installing
    from edgeosr.cli.display import console, plain, print_json, show_choice
    from edgeosr.runtime.state import State
    from edgeosr.selection.chooser import Chooser

    if rollback == (bundle is not None):
        raise InputError("give either a bundle to install, or --rollback")
    state = State(folder)
    with Chooser(backend, precision, state.cache) as chooser:
        choice, daemon = (
            installing.roll_back(state, chooser) if bundle is None else installing.install(bundle, state, chooser)
        )
    if as_json:
        print_json({"choice": choice, "daemon": daemon})
        return
    show_choice(choice)
    if not daemon:
        outcome = "the next run will use it" + (
            ", and needs the same options to run it so" if backend or precision else ""
        )
    elif daemon.bundle == choice.bundle:
        outcome = f"the daemon is using it, on {daemon.backend}"
    else:
        outcome = f"the running daemon was told to use {daemon.bundle}, and keeps to that"
    console.print(plain(f"{choice.bundle} is installed; {outcome}."))
