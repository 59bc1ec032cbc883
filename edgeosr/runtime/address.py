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
_OUTPUT_OPTIONS, _REPORTS = {"reports", "budget"}, ("event", "heartbeat", "emitter", "pulse")
FRAMES_SUFFIX = ".frames"


@dataclass(frozen=True)
class Address:
    """`place` is a path, or a host. `frames` says that reports there are frames, not JSON lines.

    An output takes only the types of record in `reports`, if there are any, and `budget` bytes a second, if not 0.
    """

    text: str
    kind: Literal["stdio", "file", "udp", "serial", "mqtt"]
    place: str = ""
    port: int = 0
    baud: int = 0
    frames: bool = False
    reports: frozenset[str] = frozenset()
    budget: int = 0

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


def address_options(text: str, kind: str, query: str) -> dict[str, Any]:
    """As the fields of an address."""
    given, allowed = dict(parse_qsl(query, keep_blank_values=True)), _OPTIONS.get(kind, set()) | _OUTPUT_OPTIONS
    if unknown := set(given) - allowed:
        raise InputError(f"{text}: there is no option {unknown.pop()}; use {', '.join(sorted(allowed))}")
    if given.get("encoding", "json") not in ("json", "frames"):
        raise InputError(f"{text}: encoding must be json or frames")
    reports = frozenset(each.strip().lower().removesuffix("s") for each in given.get("reports", "event").split(","))
    if not reports <= set(_REPORTS):
        raise InputError(f"{text}: reports must be some of {','.join(_REPORTS)}")
    fields = {"frames": given.get("encoding") == "frames", "reports": reports if "reports" in given else frozenset()}
    for name, unit in (("baud", "bits"), ("budget", "bytes")):
        if name in given and not (given[name].isdecimal() and 0 < float(given[name]) < 1e9):
            raise InputError(f"{text}: {name} must be a whole number of {unit} a second, such as 9600")
    baud = int(given.get("baud", _DEFAULT_BAUD if kind == "serial" else 0))
    return fields | {"baud": baud, "budget": int(given.get("budget", 0))}


def parse_address(text: str) -> Address:
    if "://" not in text:
        path, _, query = text.rpartition("?")
        # A file's name may have a question mark in it.
        path, query = (path, query) if path and "=" in query and not Path(text).exists() else (text, "")
        options = address_options(text, "file", query)
        options["frames"] = path.lower().endswith(FRAMES_SUFFIX)
        return Address(text, "stdio", **options) if path == "-" else Address(text, "file", path, **options)
    usage = "use a file, -, udp://HOST:PORT or serial:///dev/ttyX?baud=N"
    try:
        port = (url := urlsplit(text)).port
    except ValueError as error:
        raise InputError(f"{text} is not an address ({error}); {usage}") from None
    if url.scheme not in _OPTIONS:
        raise InputError(f"{text}: {url.scheme}:// is not supported; {usage}")
    options = address_options(text, url.scheme, url.query)
    if url.scheme == "udp":
        if port is None:
            raise InputError(f"{text} has no port; write udp://HOST:PORT")
        return Address(text, "udp", url.hostname or LOOPBACK, port, **options)
    if url.netloc or not url.path:
        raise InputError(f"{text} is not a serial port; write serial:///dev/ttyX?baud=N, with three slashes")
    return Address(text, "serial", unquote(url.path), **options)
