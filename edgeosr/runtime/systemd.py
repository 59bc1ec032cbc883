"""Telling systemd that the daemon is ready, and that it is still working. Outside systemd, this does nothing."""

import contextlib
import os
import socket
import time

_ALIVE_EVERY_S = 1.0


class Systemd:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._next_alive = 0.0

    def ready(self) -> None:
        self._send(b"READY=1")

    def alive(self) -> None:
        if time.monotonic() >= self._next_alive:
            self._next_alive = time.monotonic() + _ALIVE_EVERY_S
            self._send(b"WATCHDOG=1")

    def close(self) -> None:
        self._socket.close()

    def _send(self, message: bytes) -> None:
        if self._address:
            with contextlib.suppress(OSError):
                self._socket.sendto(message, self._address)
