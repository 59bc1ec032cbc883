"""The control socket: a one-word request, answered with the daemon's status. Only its owner can use it."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from edgeosr.errors import GpuFault, InputError
from edgeosr.runtime.status import Status

log = logging.getLogger(__name__)

Request = Literal["status", "reload", "switch"]
_NAME = "control.sock"
_CLIENT_WAIT_S = 60


@contextlib.contextmanager
def _short_path(folder: Path) -> Iterator[str]:
    """A socket's path may be only 107 bytes long, however deep its folder."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{_NAME}"
    finally:
        os.close(descriptor)


class ControlServer:
    """Requests made before `start` wait for it, so an answer means that the daemon is ready."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _NAME
        self._path.unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX)
        with _short_path(folder) as path:
            self._socket.bind(path)
        self._path.chmod(0o600)
        self._socket.listen()

    def start(self, status: Callable[[], Status], actions: dict[str, Callable[[], None]]) -> None:
        threading.Thread(target=self._serve, args=(status, actions), name="control", daemon=True).start()

    def _serve(self, status: Callable[[], Status], actions: dict[str, Callable[[], None]]) -> None:
        while True:
            try:
                client, _ = self._socket.accept()
            except OSError:
                return
            with client:
                try:
                    client.settimeout(1)
                    if action := actions.get(client.recv(16).decode(errors="replace")):
                        action()
                    client.sendall(msgspec.json.encode(status()))
                except (OSError, InputError, GpuFault) as error:
                    log.warning("a control request failed: %s", error)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def ask(folder: Path, request: Request, wait_s: float | None = _CLIENT_WAIT_S) -> Status | None:
    """The status of the folder's daemon after the request, or None if none is running."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(wait_s)
        try:
            with _short_path(folder) as path:
                client.connect(path)
            client.sendall(request.encode())
            answer = client.makefile("rb").read()
        except (FileNotFoundError, ConnectionError):
            return None
        except TimeoutError:
            answer = b""
    if not answer:
        raise InputError(f"the daemon of {folder} did not answer; see its log")
    return msgspec.json.decode(answer, type=Status)
