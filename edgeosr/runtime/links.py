"""Opening what bytes arrive through: files, UDP sockets and serial ports."""

import errno
import logging
import os
import select
import socket
import sys
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import serial

from edgeosr.errors import InputError
from edgeosr.runtime.address import ENOUGH_BUFFER, Address, is_console

log = logging.getLogger(__name__)

_WANTED_BUFFER = 32 << 20
# An output that keeps to its budget pauses after each record for as long as that takes on the line.
_TURN_S, _LONGEST_PAUSE_BYTES = 0.005, 500


def open_stream(address: Address, stack: ExitStack) -> int:
    """The descriptor of a file, or of standard input."""
    return (stack.enter_context(Path(address.place).open("rb")) if address.place else sys.stdin).fileno()


def listen_udp(address: Address) -> socket.socket:
    listener, where = address.udp_socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _WANTED_BUFFER)
    try:
        listener.bind(where)
    except OSError as error:
        listener.close()
        fix = (
            "stop what is using it, or choose another port" if error.errno == errno.EADDRINUSE else "check the address"
        )
        raise InputError(f"cannot listen on {address.text}: {error.strerror}; {fix}") from None
    return listener


def warn_of_small_buffer(listener: socket.socket) -> None:
    # Linux caps the request without a word, then reports twice what it gave.
    if (given := listener.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2) < ENOUGH_BUFFER:
        log.warning(
            "the UDP buffer is only %d bytes, so a fast stream may lose datagrams; run sysctl -w net.core.rmem_max=%d",
            *(given, ENOUGH_BUFFER),
        )


def serial_cause(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return "another program holds it" if number == errno.EAGAIN else os.strerror(number) if number else str(error)


def _may_be_plugged_in(port: Path) -> bool:
    """Folders such as /dev/serial/by-id come and go with their ports."""
    return not port.exists() and (port.is_relative_to("/dev") or port.parent.is_dir())


class SerialLink:
    """The one owner of a port, in both directions. After a failure, the next call opens it again."""

    def __init__(self, address: Address, may_be_late: bool = False) -> None:
        if is_console(address.place):
            raise InputError(f"{address.place} is the board's console; use /dev/ttyTHS1 or a USB adapter")
        self.name, self.baud = address.place, address.baud
        self._lock = threading.Lock()
        # Writers queue at the first lock for the second, so one that never pauses cannot shut the others out.
        self._next_writer, self._writing = threading.Lock(), threading.Lock()
        self._written, self._wrote_at = 0, 0.0
        self._port = serial.Serial(None, address.baud, exclusive=True)
        self._port.port = address.place
        try:
            self._port.open()
        except (serial.SerialException, ValueError) as error:
            if not (may_be_late and _may_be_plugged_in(Path(address.place))):
                raise InputError(
                    f"cannot open the serial port {address.place}: {serial_cause(error)}; "
                    f"see `edgeosr doctor --port {address.place}`"
                ) from None

    @contextmanager
    def _descriptor(self) -> Iterator[int]:
        """The caller's own, since the other direction may close the port, and its number may then be any file's."""
        with self._lock:
            try:
                if not self._port.is_open:
                    self._port.open()
            except (termios.error, ValueError) as error:  # It vanished while it was being set up, or cannot be.
                raise OSError(str(error)) from None
            descriptor = os.dup(self._port.fileno())
        try:
            yield descriptor
        except OSError:
            self.close()
            raise
        finally:
            os.close(descriptor)

    def read(self, timeout: float) -> bytes:
        """What has arrived, waiting up to `timeout` for the first byte. Raises OSError if the port is gone."""
        with self._descriptor() as descriptor, suppress(BlockingIOError):
            if select.select([descriptor], [], [], timeout)[0]:
                if data := os.read(descriptor, 1 << 16):
                    return data
                raise OSError(errno.ENODEV, "the device was unplugged")
        return b""

    def write(self, data: bytes) -> None:
        self._write(data)
        self._wrote_at = time.monotonic()

    def _write(self, data: bytes) -> None:
        with self._next_writer:
            self._writing.acquire()
        try:
            with self._descriptor() as descriptor:
                while data:
                    if select.select([], [descriptor], [], 1)[1]:
                        self._written += (count := os.write(descriptor, data))
                        data = data[count:]
        finally:
            self._writing.release()

    def write_in_turn(self, data: bytes) -> None:
        """Then wait while others write as much, if they have that much to write."""
        self._write(data)
        their_share, pause_s = self._written + len(data), _TURN_S + _LONGEST_PAUSE_BYTES * 10 / self.baud
        while self._written < their_share and (self._writing.locked() or time.monotonic() - self._wrote_at < pause_s):
            time.sleep(_TURN_S)

    def close(self) -> None:
        with self._lock:
            self._port.close()


class SerialLinks:
    """Hands out one link per port, so that samples and reports can share a UART."""

    def __init__(self) -> None:
        self._links: dict[Path, SerialLink] = {}

    def open(self, address: Address, may_be_late: bool = False) -> SerialLink:
        port = Path(address.place).resolve()
        if port not in self._links:
            self._links[port] = SerialLink(address, may_be_late)
        if self._links[port].baud != address.baud:
            raise InputError(f"{address.place} is given two baud rates; a port has one")
        return self._links[port]

    def close(self) -> None:
        for link in self._links.values():
            link.close()
