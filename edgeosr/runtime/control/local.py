"""The control socket, which only its owner can use. A connection carries one command and its answer."""

import contextlib
import logging
import os
import pwd
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from edgeosr.errors import GpuFault, InputError
from edgeosr.field.commands import Command, GetStatus, decode_answer, decode_command, encode
from edgeosr.wire.status import Status

log = logging.getLogger(__name__)

_NAME = "control.sock"
_READY, _DONE, _FAILED = b"?", b"+", b"-"
_MOST_BYTES, _CLIENT_WAIT_S, _STATUS_WAIT_S = 8 << 20, 10, 60


class NoDaemonError(Exception):
    """None took the command, so it has not been carried out."""


def user_name(uid: int) -> str:
    with contextlib.suppress(KeyError):
        return f"local user {pwd.getpwuid(uid).pw_name}"
    return f"local user {uid}"


def carry_out(work: Callable[[], Any]) -> tuple[bool, bytes]:
    """Whether it was done, and its answer or else the reason. No command may bring the daemon down."""
    try:
        return True, encode(work())
    except (InputError, GpuFault, OSError) as error:
        return False, str(error).encode(errors="replace")
    except Exception as error:
        log.exception("a command failed")
        return False, f"the daemon failed to carry that out ({error!r}); see its log".encode()


@contextlib.contextmanager
def _short_path(folder: Path) -> Iterator[str]:
    """A socket's path may be only 107 bytes long, however deep its folder."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{_NAME}"
    finally:
        os.close(descriptor)


class LocalServer:
    """Commands sent before `start` wait for it, so an answer means that the daemon is ready."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _NAME
        self._path.unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX)
        with _short_path(folder) as path:
            self._socket.bind(path)
        self._path.chmod(0o600)
        self._socket.listen()
        self._answering: list[threading.Thread] = []

    def start(self, do: Callable[[Command[Any], str], Any]) -> None:
        threading.Thread(target=self._accept, args=(do,), name="control", daemon=True).start()

    def _accept(self, do: Callable[[Command[Any], str], Any]) -> None:
        with contextlib.suppress(OSError):
            while True:
                thread = threading.Thread(target=self._answer, args=(self._socket.accept()[0], do), daemon=True)
                thread.start()
                self._answering = [*filter(threading.Thread.is_alive, self._answering), thread]

    @staticmethod
    def _answer(client: socket.socket, do: Callable[[Command[Any], str], Any]) -> None:
        with client, contextlib.suppress(OSError):
            client.settimeout(_CLIENT_WAIT_S)
            _, uid, _ = struct.unpack("iII", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            client.sendall(_READY)
            body = client.makefile("rb").read(_MOST_BYTES)
            done, answer = carry_out(lambda: do(decode_command(body), user_name(uid)))
            client.sendall((_DONE if done else _FAILED) + answer)

    def close(self) -> None:
        """Commands in hand get a moment to finish."""
        self._path.unlink(missing_ok=True)
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        for thread in self._answering:
            thread.join(_CLIENT_WAIT_S)


def ask_daemon(folder: Path, command: Command[Any], wait_s: float | None = None) -> Any:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(wait_s)
        try:
            with _short_path(folder) as path:
                client.connect(path)
            if not client.recv(1):
                raise NoDaemonError
        except (FileNotFoundError, ConnectionError):
            raise NoDaemonError from None
        except TimeoutError:
            raise InputError(f"the daemon of {folder} did not answer; see its log") from None
        answer = b""
        with contextlib.suppress(ConnectionError, TimeoutError):
            client.sendall(encode(command))
            client.shutdown(socket.SHUT_WR)
            answer = client.makefile("rb").read()
    if not answer and command.repeatable:
        raise NoDaemonError
    if not answer:
        raise InputError("the daemon ended before it answered; `edgeosr thresholds show` says what is in force")
    if answer.startswith(_FAILED):
        raise InputError(answer[1:].decode())
    return decode_answer(answer[1:], command.answer)


def daemon_status(folder: Path, wait_s: float | None = _STATUS_WAIT_S) -> Status | None:
    """None if no daemon is running."""
    with contextlib.suppress(NoDaemonError):
        return ask_daemon(folder, GetStatus(), wait_s)
    return None
