"""The options that say which sensor a command is for, and the session that they open."""

import inspect
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.runtime.control.remote import OnProgress
    from edgeosr.runtime.control.session import Session

log = logging.getLogger(__name__)

_SHOW_AFTER_S, _LOG_EVERY_S, _REDRAW_S = 1, 30, 0.2
_OPTIONS: dict[str, tuple[Any, str]] = {
    "state": (Path, "The state folder of a sensor on this machine."),
    "bundle": (str, "With no daemon running, the bundle to judge by. Default: the last used."),
    "to": (str, "A sensor's udp://HOST:PORT or serial:///dev/ttyX?baud=N."),
    "sensor": (str, "Its name, as in its reports."),
    "key": (Path, "The private key to sign with. Default: the one `keys create` made."),
    "reports": (Path, "Add the reports that come down a serial line meanwhile to this file."),
}


def _progress(stack: ExitStack) -> "OnProgress":
    from edgeosr.cli.display import progress_bar

    bar = stack.enter_context(progress_bar())
    task, due = bar.add_task("Transferring", visible=False), time.monotonic() + _SHOW_AFTER_S

    def show(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due or done == total:
            due = time.monotonic() + (_LOG_EVERY_S if bar.disable else _REDRAW_S)
            bar.update(task, completed=done, total=total, visible=done < total, refresh=True)
            if bar.disable and done < total:
                log.info("transferred %s of %s bytes", f"{done:,}", f"{total:,}")

    return show


def _report_taker(path: Path | None, stack: ExitStack) -> Callable[[dict[str, Any]], None]:
    import msgspec

    file, count = path and stack.enter_context(path.open("ab", buffering=0)), 0

    def take(record: dict[str, Any]) -> None:
        nonlocal count
        count += 1
        if file:
            file.write(msgspec.json.encode(record) + b"\n")

    def tell() -> None:
        if count:
            fate = f"are in {path}" if path else "were not saved; --reports FILE saves them"
            log.info("%s reports came down the line meanwhile, and %s", f"{count:,}", fate)

    stack.callback(tell)
    return take


def _remote(to: str, sensor: str, key: Path | None, reports: Path | None, stack: ExitStack) -> "Session":
    import platformdirs

    from edgeosr.field.keys import Signer
    from edgeosr.files import digest_of
    from edgeosr.runtime.address import parse_address
    from edgeosr.runtime.control.channels import open_channel
    from edgeosr.runtime.control.exchange import Exchange
    from edgeosr.runtime.control.remote import RemoteSession

    signer, address = Signer(key), parse_address(to)
    exchange = Exchange(open_channel(address, _report_taker(reports, stack), stack), to, sensor, signer)
    folder = platformdirs.user_cache_path("edgeosr") / "pulls" / digest_of(sensor.encode(errors="replace"))
    return RemoteSession(exchange, folder, _progress(stack))


def _open(stack: ExitStack, **given: Any) -> "Session":
    if given["to"]:
        if not given["sensor"] or given["state"] or given.get("bundle"):
            raise InputError("--to needs --sensor, the name in that sensor's reports, and takes no --state or --bundle")
        return _remote(given["to"], given["sensor"], given["key"], given["reports"], stack)
    if stray := next((name for name in ("sensor", "key", "reports") if given[name]), None):
        raise InputError(f"--{stray} is for a sensor at the end of a link; give its address with --to")
    from edgeosr.field.state import State
    from edgeosr.runtime.control.session import LocalSession

    return LocalSession(State(given["state"]), given.get("bundle"))


def with_session(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first argument is a session. A command that has a `bundle` of its own keeps it."""
    own = list(inspect.signature(command).parameters.values())[1:]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(help=text)],
        )
        for name, (kind, text) in _OPTIONS.items()
        if name not in {each.name for each in own}
    ]

    def wrapped(**given: Any) -> None:
        with ExitStack() as stack:
            command(_open(stack, **{each.name: given.pop(each.name) for each in added}), **given)

    wrapped.__name__, wrapped.__doc__ = command.__name__, command.__doc__
    wrapped.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return wrapped
