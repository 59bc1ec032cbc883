from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from edgeosr.cli.options import AsJson
from edgeosr.cli.sessions import with_session

if TYPE_CHECKING:
    from edgeosr.field.commands import ChangeKeys
    from edgeosr.runtime.control.session import Session

app = Typer(help="Keys for remote control. The private one stays with you; a sensor gets only the public one.")


def _ask(session: "Session", command: "ChangeKeys", as_json: bool = False) -> None:
    from edgeosr.cli.display import console, plain
    from edgeosr.cli.printing import print_json

    ids = session.ask(command)
    if as_json:
        print_json(ids)
    elif ids:
        console.print(plain(f"Remote control is on, and bundles must be signed. Keys: {', '.join(ids)}."))
    else:
        console.print("No key is installed, so remote control is off.")


@app.command()
def create(
    out: Annotated[Path | None, Option(help="The private key's file. Default: where other commands look.")] = None,
) -> None:
    """Make a key pair, on your own machine."""
    from edgeosr.cli.display import console, plain
    from edgeosr.field.keys import create_key, public_path, usual_key_path

    name = create_key(path := out or usual_key_path())
    console.print(plain(f"Key {name} is in {path}; keep that file to yourself."), soft_wrap=True)
    console.print(
        plain(f"Copy {public_path(path)} to each sensor, and give it to `edgeosr keys install`."), soft_wrap=True
    )


@app.command()
@with_session
def install(session: "Session", public_key: Annotated[Path, Argument(help="A .pub file.")]) -> None:
    """Have a sensor take commands and bundles signed with this key."""
    from edgeosr.field.commands import ChangeKeys
    from edgeosr.field.keys import read_public_key

    _ask(session, ChangeKeys(add=read_public_key(public_key).public_bytes_raw()))


@app.command("list")
@with_session
def list_keys(session: "Session", as_json: AsJson = False) -> None:
    """The ids of the keys that a sensor has."""
    from edgeosr.field.commands import ChangeKeys

    _ask(session, ChangeKeys(), as_json)


@app.command()
@with_session
def remove(session: "Session", key_id: Annotated[str, Argument(help="As `keys list` shows it.")]) -> None:
    """Have a sensor stop trusting a key."""
    from edgeosr.field.commands import ChangeKeys

    _ask(session, ChangeKeys(remove=key_id))
