"""What the user writes for a source or a destination."""

import re
import socket
from dataclasses import dataclass, field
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
# The schemes that only an input can have, each with its protocol, its options and its usual port.
_RECEIVERS: dict[str, tuple[str, set[str], int | None]] = {
    **dict.fromkeys(("difi", "vita49", "vita", "vrt"), ("vita49", {"clock"}, None)),
    **dict.fromkeys(("zmq", "zeromq", "zmq+tcp"), ("zmq", {"key"}, None)),
    **dict.fromkeys(("rtl_tcp", "rtl-tcp", "rtltcp"), ("rtl_tcp", {"gain", "ppm", "bias_tee"}, 1234)),
}
# GNU Radio's headers: by our names, by those of its menu, and by its numbers. Only letters and digits count.
_HEADERS = {
    **dict.fromkeys(("none", "0"), "none"),
    **dict.fromkeys(("seq", "seqnum", "sequence", "1"), "seq"),
    **dict.fromkeys(("seqsize", "seqplussize", "sequencesize", "2"), "seq-size"),
}
_USAGE = (
    "use a file, -, udp://HOST:PORT or serial:///dev/ttyX?baud=N; an input may also be difi://, zmq:// or rtl_tcp://"
)


@dataclass(frozen=True)
class Address:
    """`place` is a path, or a host. `frames` says that reports there are frames, not JSON lines.

    An output takes only the types of record in `reports`, if there are any, and `budget` bytes a second, if not 0.
    A receiver that speaks a `protocol` of its own has `settings` for it, and the kind of any host and port, `udp`.
    """

    text: str
    kind: Literal["stdio", "file", "udp", "serial", "mqtt"]
    place: str = ""
    port: int = 0
    baud: int = 0
    frames: bool = False
    reports: frozenset[str] = frozenset()
    budget: int = 0
    protocol: str | None = None
    settings: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def live(self) -> bool:
        return self.kind in ("udp", "serial")

    def udp_socket(self) -> tuple[socket.socket, Any]:
        """A new socket of the right family, and this address as that socket needs it."""
        if self.protocol:
            raise InputError(f"{self.text} can only be an input of samples; reports and commands take udp://HOST:PORT")
        try:
            found = socket.getaddrinfo(self.place, self.port, type=socket.SOCK_DGRAM)
        except (socket.gaierror, UnicodeError):
            raise InputError(f"{self.text}: the host {self.place} cannot be found; check its name") from None
        family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.socket(family, socket.SOCK_DGRAM), where


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def udp_name(listener: socket.socket) -> str:
    """With the port that it really has."""
    return f"udp://{host_and_port(*listener.getsockname()[:2])}"


def is_console(port: str) -> bool:
    return Path(port).resolve().name in ("ttyTCU0", "ttyUTC0")


def _given(text: str, query: str, allowed: set[str]) -> dict[str, str]:
    given = dict(parse_qsl(query, keep_blank_values=True))
    if unknown := set(given) - allowed:
        raise InputError(f"{text}: there is no option {unknown.pop()}; use {', '.join(sorted(allowed))}")
    return given


def address_options(text: str, kind: str, query: str) -> dict[str, Any]:
    """As the fields of an address."""
    given = _given(text, query, _OPTIONS.get(kind, set()) | _OUTPUT_OPTIONS)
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
    scheme, _, rest = text.partition("://")
    scheme = scheme.lower()
    try:
        port = (url := urlsplit(f"//{rest}")).port  # To urlsplit, a scheme with an underscore is none.
    except ValueError as error:
        raise InputError(f"{text} is not an address ({error}); {_USAGE}") from None
    if scheme not in (*_OPTIONS, *_RECEIVERS):
        raise InputError(f"{text}: {scheme}:// is not supported; {_USAGE}")
    if scheme in _RECEIVERS:
        protocol, allowed, usual_port = _RECEIVERS[scheme]
        options = {"protocol": protocol, "settings": _given(text, url.query, allowed)}
        port = usual_port if port is None else port
    elif scheme == "udp" and "header=" in url.query:
        options = {
            "protocol": _HEADERS.get(re.sub(r"[\W_]", "", _given(text, url.query, {"header"})["header"].lower()))
        }
        if not options["protocol"]:
            raise InputError(f"{text}: header must be none, seq or seq-size, as in GNU Radio's UDP sink")
    else:
        options = address_options(text, scheme, url.query)
    if scheme != "serial":
        if port is None:
            raise InputError(f"{text} has no port; write {scheme}://HOST:PORT")
        return Address(text, "udp", url.hostname or LOOPBACK, port, **options)
    if url.netloc or not url.path:
        raise InputError(f"{text} is not a serial port; write serial:///dev/ttyX?baud=N, with three slashes")
    return Address(text, "serial", unquote(url.path), **options)
