import contextlib
import http.client
import socket
from urllib.parse import urlsplit

import pytest
from helpers import wait_for

from edgeosr.errors import InputError
from edgeosr.runtime.web import server
from edgeosr.runtime.web.server import MAX_CONNECTIONS, MAX_REQUEST_BYTES, Reply, WebServer


def answer(path, query):
    return Reply(b"x" * int(query.get("bytes", 5)))


@pytest.fixture
def web():
    with contextlib.closing(WebServer("0")) as made:
        made.start(answer)
        yield made


def connect(web):
    return socket.create_connection(("127.0.0.1", urlsplit(web.url).port), timeout=60)


def ask(web, path="/", method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(web.url).netloc, timeout=60)) as client:
        client.request(method, path, headers=headers)
        response = client.getresponse()
        return response.status, response.read(), response.headers


@pytest.mark.parametrize("address", ["0", ":0", " 0 ", "localhost:0", "127.0.0.1:0", "http://127.0.0.1:0/"])
def test_it_listens_on_loopback_at_a_free_port(address):
    with contextlib.closing(WebServer(address)) as web:
        web.start(answer)
        assert urlsplit(web.url).hostname == "127.0.0.1"
        assert ask(web)[:2] == (200, b"xxxxx")


@pytest.mark.parametrize("address", ["", "yes", "65536", "-1", "localhost", "localhost:http", "[::1", "localhost:0/x"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(InputError, match="give a port from 0 to 65535, or HOST:PORT"):
        WebServer(address)


def test_a_port_is_refused_while_in_use_and_free_at_once_afterwards(web):
    ask(web)
    with pytest.raises(InputError, match="in use; choose another"):
        WebServer(urlsplit(web.url).netloc)
    web.close()
    WebServer(urlsplit(web.url).netloc).close()


def test_on_loopback_only_its_own_names_are_answered(web):
    own = ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8080"]
    others = ["site.example", "localhost.site.example:80", "127.0.0.1.site.example", "[::1", "<script>"]
    assert [ask(web, Host=name)[0] for name in own + others] == [200] * len(own) + [403] * len(others)
    web.is_private = False
    assert ask(web, Host=others[0])[0] == 200


def test_it_is_read_only_and_every_answer_forbids_outside_assets(web):
    answers = [ask(web, method=method) for method in ("GET", "HEAD", "POST", "PUT", "DELETE", "<script>")]
    assert [status for status, _, _ in answers] == [200, 200, 405, 405, 405, 501]
    for _, body, headers in answers:
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert b"<" not in body


def test_the_limit_of_size_is_for_each_request(web):
    with connect(web) as client:
        client.sendall(b"GET / HTTP/1.1\r\nCookie: ".ljust(MAX_REQUEST_BYTES, b"a"))
        assert client.recv(12) == b"HTTP/1.1 431"
    with contextlib.closing(http.client.HTTPConnection(urlsplit(web.url).netloc, timeout=60)) as client:
        for _ in range(3):
            client.request("GET", "/", headers={"Cookie": "a" * (MAX_REQUEST_BYTES // 2)})
            assert client.getresponse().read() == b"xxxxx"


def test_a_request_that_trickles_in_is_cut_off(web, monkeypatch):
    monkeypatch.setattr(server, "WAIT_S", 0.1)
    with connect(web) as client, pytest.raises(ConnectionError):
        wait_for(lambda: client.sendall(b"G"), 30)


def test_stalled_clients_keep_nobody_out(web, monkeypatch):
    monkeypatch.setattr(server, "WAIT_S", 600)
    with contextlib.ExitStack() as stack:
        silent, deaf = (stack.enter_context(connect(web)) for _ in range(2))
        deaf.sendall(b"GET /?bytes=20000000 HTTP/1.1\r\n\r\n")
        for _ in range(MAX_CONNECTIONS):
            stack.enter_context(connect(web))
        assert ask(web)[0] == 200
        assert silent.recv(1) == b""
        assert len(deaf.makefile("rb").read()) < 20_000_000


def test_a_failure_is_logged_once_and_spoils_only_its_own_answer(web, caplog):
    assert [ask(web, path)[0] for path in ("/?bytes=many", "/?bytes=many", "/")] == [500, 500, 200]
    assert caplog.text.count("the live page failed") == 1
