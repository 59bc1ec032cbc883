"""What a command talks to: the sensor of a state folder on this machine, or one at the end of a link."""

import contextlib
import os
import time
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

from edgeosr.errors import InputError
from edgeosr.field.commands import Command, GetStatus, Offer
from edgeosr.field.state import State
from edgeosr.field.transfers import Transfers
from edgeosr.runtime.control.local import NoDaemonError, ask_daemon, daemon_status, user_name

if TYPE_CHECKING:
    from edgeosr.field.desk import Desk

R = TypeVar("R")
_RETRY_S = 0.05


class Session(Protocol):
    def ask(self, command: Command[R]) -> R: ...

    def send(self, content: bytes) -> str:
        """Give the sensor a file. Returns the digest by which a command names it."""

    def fetch(self, command: Command[Offer]) -> bytes:
        """The file that this command offers."""


class LocalSession:
    """With no daemon running it carries the commands out itself, judging them by `bundle` if that is named."""

    def __init__(self, state: State, bundle: str | None = None) -> None:
        self.state, self._bundle = state, bundle
        self._transfers = Transfers(state.folder / "transfers")
        if bundle and (status := daemon_status(state.folder)):
            from edgeosr.bundle.file import open_bundle

            if open_bundle(bundle).id != status.bundle:
                raise InputError(f"the daemon is running {status.bundle}, and judges by that; leave out --bundle")

    @cached_property
    def _desk(self) -> "Desk":
        # Not before it is needed, since it brings in NumPy.
        from edgeosr.field.desk import Desk
        from edgeosr.field.host import NoDaemon

        return Desk(self.state, NoDaemon(self.state, self._bundle))

    def ask(self, command: Command[R]) -> R:
        if isinstance(command, GetStatus):
            return daemon_status(self.state.folder) or self.state.last_status()  # type: ignore[return-value]
        while True:
            with contextlib.suppress(NoDaemonError):
                return ask_daemon(self.state.folder, command)
            with self.state.writing():
                if self.state.claim():  # Or else a daemon is just starting or ending.
                    try:
                        return self._desk.do(command, user_name(os.getuid()))
                    finally:
                        self.state.release()
            time.sleep(_RETRY_S)

    def send(self, content: bytes) -> str:
        self.state.made("transfers")
        return self._transfers.add(content).digest

    def fetch(self, command: Command[Offer]) -> bytes:
        content = self._transfers.path(digest := self.ask(command).digest).read_bytes()
        self._transfers.drop(digest)
        return content
