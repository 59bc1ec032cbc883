"""A read-only HTTP server, of which no client can take much time or memory."""

import contextlib
import errno
import io
import ipaddress
import logging
import socket
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from edgeosr.errors import InputError
from edgeosr.runtime.address import LOOPBACK

log = logging.getLogger(__name__)

MAX_CONNECTIONS, MAX_REQUEST_BYTES = 32, 32 << 10
# A client has this long to send a request, and as long again to take the answer.
WAIT_S = 10.0
# Clients rest in turn after each request, so that together they get this share of a core. No one rest is long.
_CPU_SHARE, _LONGEST_REST_S = 0.1, 0.5
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Allow": "GET, HEAD",
}


class Reply(NamedTuple):
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


def refusal(status: HTTPStatus, reason: str) -> Reply:
    return Reply(f"{reason}\n".encode(errors="replace"), status=status)


Answerer = Callable[[str, dict[str, str]], Reply]


def _host_and_port(text: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        url = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text.removeprefix('http://').removesuffix('/')}")
        if url.port is not None and not (url.path or url.query or url.username):
            return url.hostname or LOOPBACK, url.port
    raise InputError(f"--web {text} is not an address; give a port from 0 to 65535, or HOST:PORT")


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"--web: the host {host} cannot be found; check its name") from None
    family, *_, where = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    try:
        return socket.create_server(where, family=family)
    except OSError as error:
        fixes = {errno.EADDRINUSE: "that port is in use; choose another", errno.EACCES: "choose a port over 1023"}
        fix = fixes.get(error.errno or 0, "give an address that this machine has")
        raise InputError(f"cannot serve the page at {host}:{port}: {fix}") from None


class _Allowance(io.RawIOBase):
    """What a client sends, for as long as its request is neither too large nor too slow."""

    def __init__(self, client: socket.socket) -> None:
        self._client = client

    def renew(self) -> None:
        self._room, self._deadline = MAX_REQUEST_BYTES, time.monotonic() + WAIT_S

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._room <= 0:
            raise OverflowError
        if (wait_s := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._client.settimeout(wait_s)
        self._room -= (count := self._client.recv_into(buffer, min(len(buffer), self._room)))
        return count


class _Handler(BaseHTTPRequestHandler):
    protocol_version, default_request_version = "HTTP/1.1", "HTTP/1.0"
    disable_nagle_algorithm = True
    server: "WebServer"  # type: ignore[assignment]

    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self._allowance = _Allowance(self.request)
        self.rfile = io.BufferedReader(self._allowance)

    def handle_one_request(self) -> None:
        began = time.thread_time()
        self._allowance.renew()
        self.command, self.requestline, self.request_version = "", "", self.default_request_version
        try:
            super().handle_one_request()
        except OverflowError:
            self.send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        self.server.rest_after(time.thread_time() - began)

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        self._send(self.server.reply(self.headers["Host"], path, dict(parse_qsl(query))))

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self.send_error(HTTPStatus.METHOD_NOT_ALLOWED)

    do_PUT = do_PATCH = do_DELETE = do_POST

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """It repeats nothing that the client sent."""
        self.close_connection = True
        self._send(refusal(HTTPStatus(code), HTTPStatus(code).phrase))

    def _send(self, reply: Reply) -> None:
        self.request.settimeout(WAIT_S)
        self.send_response_only(reply.status)
        own = {"Content-Type": reply.kind, "Content-Length": str(len(reply.body))}
        for name, value in (_HEADERS | own | ({"Connection": "close"} if self.close_connection else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Clients cannot fill the log."""


class WebServer:
    """It takes its port at once, and answers from `start` on. `url` has the port that it really has."""

    def __init__(self, address: str) -> None:
        self._name, port = _host_and_port(address.strip())
        self._socket = _listen(self._name, port)
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self.is_private = ipaddress.ip_address(host).is_loopback
        self._clients: list[socket.socket] = []
        self._places, self._resting = threading.Semaphore(MAX_CONNECTIONS), threading.Lock()
        self._closed, self._has_failed = threading.Event(), False

    def start(self, answer: Answerer) -> None:
        self._answer = answer
        threading.Thread(target=self._accept, name="web", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        for each in (self._socket, *self._clients):
            _hang_up(each)
        self._socket.close()

    def reply(self, host: str | None, path: str, query: dict[str, str]) -> Reply:
        if self.is_private and host and not self._is_own(host):
            return refusal(HTTPStatus.FORBIDDEN, f"this server has no such name; ask for {self.url}")
        try:
            return self._answer(path, query)
        except Exception:
            if not self._has_failed:
                log.exception("the live page failed; pulses are still reported")
            self._has_failed = True
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "the daemon failed to answer that; see its log")

    def rest_after(self, cpu_s: float) -> None:
        with self._resting:
            self._closed.wait(min(cpu_s * (1 / _CPU_SHARE - 1), _LONGEST_REST_S))

    def _is_own(self, host: str) -> bool:
        """Any other name may be that of a web site that points to loopback, to read the page through a browser."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self._name) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _accept(self) -> None:
        while not self._closed.is_set():
            try:
                client, sender = self._socket.accept()
            except OSError:  # It has been closed, or the process has no file handle to spare for now.
                self._closed.wait(1)
                continue
            # The oldest makes way, so that clients that have stalled keep nobody out.
            for oldest in self._clients[: -MAX_CONNECTIONS + 1]:
                _hang_up(oldest)
            self._places.acquire()
            self._clients.append(client)
            threading.Thread(target=self._serve, args=(client, sender), name="web client", daemon=True).start()

    def _serve(self, client: socket.socket, sender: Any) -> None:
        try:
            with client, contextlib.suppress(OSError):
                _Handler(client, sender, self)  # type: ignore[arg-type]
        finally:
            self._clients.remove(client)
            self._places.release()


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
