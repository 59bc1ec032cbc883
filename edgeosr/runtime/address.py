"""What the user writes for a source or a destination."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from edgeosr.errors import InputError

ENOUGH_BUFFER = 4 << 20
LOOPBACK = "127.0.0.1"
_DEFAULT_BAUD = 115_200
_OPTIONS = {"udp": {"encoding"}, "serial": {"encoding", "baud"}}
FRAMES_SUFFIX = ".frames"


@dataclass(frozen=True)
class Address:
    """`place` is a path, or a host. `frames` says that reports there are frames, not JSON lines."""

    text: str
    kind: Literal["stdio", "file", "udp", "serial"]
    place: str = ""
    port: int = 0
    baud: int = 0
    frames: bool = False

    @property
    def live(self) -> bool:
        return self.kind in ("udp", "serial")

    def udp_socket(self) -> tuple[socket.socket, Any]:
        """A new socket of the right family, and this address as that socket needs it."""
        try:
            found = socket.getaddrinfo(self.place, self.port, type=socket.SOCK_DGRAM)
        except (socket.gaierror, UnicodeError):
            raise InputError(f"{self.text}: the host {self.place} cannot be found; check its name") from None
        family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.socket(family, socket.SOCK_DGRAM), where


def udp_name(listener: socket.socket) -> str:
    """With the port that it really has."""
    host, port = listener.getsockname()[:2]
    return f"udp://{f'[{host}]' if ':' in host else host}:{port}"


def is_console(port: str) -> bool:
    return Path(port).resolve().name in ("ttyTCU0", "ttyUTC0")


def parse_address(text: str) -> Address:
    if text == "-":
        return Address(text, "stdio")
    if "://" not in text:
        return Address(text, "file", text, frames=text.lower().endswith(FRAMES_SUFFIX))
    usage = "use a file, -, udp://HOST:PORT or serial:///dev/ttyX?baud=N"
    try:
        url = urlsplit(text)
        options, port = dict(parse_qsl(url.query, keep_blank_values=True)), url.port
        baud = int(options.get("baud", _DEFAULT_BAUD))
    except ValueError as error:
        raise InputError(f"{text} is not an address ({error}); {usage}") from None
    if url.scheme not in _OPTIONS:
        raise InputError(f"{text}: {url.scheme}:// is not supported; {usage}")
    if unknown := set(options) - _OPTIONS[url.scheme]:
        raise InputError(f"{text}: there is no option {unknown.pop()}; use {' or '.join(sorted(_OPTIONS[url.scheme]))}")
    if options.get("encoding", "json") not in ("json", "frames"):
        raise InputError(f"{text}: encoding must be json or frames")
    frames = options.get("encoding") == "frames"
    if url.scheme == "udp":
        if port is None:
            raise InputError(f"{text} has no port; write udp://HOST:PORT")
        return Address(text, "udp", url.hostname or LOOPBACK, port, frames=frames)
    if url.netloc or not url.path or not 0 < baud < 10**9:
        raise InputError(f"{text} is not a serial port; write serial:///dev/ttyX?baud=N, with three slashes")
    return Address(text, "serial", unquote(url.path), baud=baud, frames=frames)
