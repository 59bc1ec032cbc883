from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.changes import warn_of
from edgeosr.cli.options import AsJson, BackendName, PrecisionName
from edgeosr.cli.sessions import with_session
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.bundle.file import Bundle
    from edgeosr.field.state import State
    from edgeosr.runtime.control.session import Session
    from edgeosr.selection.records import Choice


def _try_here(bundle: "Bundle | None", state: "State", backend: str | None, precision: str | None) -> "Choice":
    from edgeosr.field.installing import earlier_bundle
    from edgeosr.field.keys import Keyring
    from edgeosr.field.signing import check_signed
    from edgeosr.selection.chooser import Chooser

    if bundle:
        check_signed(bundle, Keyring(state.folder))
    with Chooser(backend, precision, state.cache) as chooser:
        return chooser.choose(bundle or earlier_bundle(state), afresh=bool(bundle))


def _check_before_sending(session: "Session", bundle: "Bundle") -> None:
    """A slow link would take minutes to say the same."""
    from edgeosr.field.commands import ChangeKeys
    from edgeosr.field.keys import ID_BYTES

    if not {each[:ID_BYTES].hex() for each in bundle.signatures} & set(session.ask(ChangeKeys())):
        raise InputError(f"{bundle.id} is not signed with a key that the sensor has; sign it with `edgeosr sign`")


@with_session
def install(
    session: "Session",
    bundle: Annotated[str | None, Argument(help="A bundle's file, or a shipped one's name.")] = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the bundle before this one.")] = False,
    backend: BackendName = None,
    precision: PrecisionName = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Test it and list what it cannot carry; do not switch.")] = False,
    as_json: AsJson = False,
) -> None:
    """Verify and test a bundle, fit your calibration and classes to it, and then make it the one in force."""
    from edgeosr.bundle.file import open_bundle
    from edgeosr.cli.display import console, plain, show_choice
    from edgeosr.cli.printing import print_json
    from edgeosr.field.commands import Install
    from edgeosr.runtime.control.session import LocalSession

    if rollback == (bundle is not None):
        raise InputError("give either a bundle to install, or --rollback")
    opened, choice = None if bundle is None else open_bundle(bundle), None
    if isinstance(session, LocalSession):
        choice = _try_here(opened, session.state, backend, precision)
        if not as_json:
            show_choice(choice)
    elif backend or precision:
        raise InputError(
            "a sensor at the end of a link runs the bundle as its daemon was told to; leave out that option"
        )
    elif opened:
        _check_before_sending(session, opened)
    sent = session.send(opened.path.read_bytes()) if opened and opened.path else None
    installed = session.ask(Install(sent, dry_run))
    warn_of(installed.notes)
    if as_json:
        print_json({"choice": choice, "notes": installed.notes, "daemon": installed.daemon})
        return
    if dry_run:
        outcome = "can be installed; nothing was changed"
    elif not (daemon := installed.daemon):
        outcome = "is installed; the next run will use it" + ", and needs the same options" * bool(backend or precision)
    elif daemon.bundle == installed.bundle:
        outcome = f"is installed; the daemon is using it, on {daemon.backend}"
    else:
        outcome = f"is installed; the running daemon was told to use {daemon.bundle}, and keeps to that"
    console.print(plain(f"{installed.bundle} {outcome}."))
