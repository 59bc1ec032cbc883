"""What every output and the live page cost together, and what they cost when their readers stall."""

import contextlib
import itertools
import os
import signal
import socket
import threading
import urllib.request
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from helpers import udp_port
from mosquitto import PASSWORD, Mosquitto
from qualifying.tables import table

from edgeosr.benchmark import workloads

from . import live
from .files import run_once

_ROUNDS = 5
# What the page's script asks for, and a scrape; each with the thirds of a second between requests.
_REQUESTS = {"waterfall.json": 1, "overview.json": 3, "groups.json": 12, "metrics": 15}


@contextlib.contextmanager
def browsing(port: int) -> Iterator[None]:
    def browse() -> None:
        for turn in itertools.count():
            for path in (path for path, every in _REQUESTS.items() if not turn % every):
                with contextlib.suppress(OSError), opener.open(f"http://127.0.0.1:{port}/{path}", timeout=5) as reply:
                    reply.read()
            if done.wait(1 / 3):
                return

    done, opener = threading.Event(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    (thread := threading.Thread(target=browse)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _everything(broker: Mosquitto, port: int) -> list[str]:
    for stale in Path().glob("all.*"):
        stale.unlink()
    os.environ["EDGEOSR_MQTT_PASSWORD"] = PASSWORD
    outputs = "all.csv", "all.sigmf-meta", f"mqtts://mast@127.0.0.1:{broker.tls}?ca_file={broker.folder}/broker.pem"
    return [f"--web={port}", *(f"--output={each}" for each in outputs)]


def _live_row(name: str, options: list[str], seconds: float, upset=contextlib.nullcontext) -> list[object]:
    traffic = live.stream(2500)
    with live.linked(*traffic.options, *options, *(["--output=all.jsonl"] if options else [])) as link:
        link.send(traffic, 1)
        link.latencies_ms(traffic)
        with upset():
            before = live.cpu_s(link.running.process.pid)
            link.send(traffic, seconds)
            share, delays = (live.cpu_s(link.running.process.pid) - before) / seconds, link.latencies_ms(traffic)
        counters = link.running.status().counters
    lost = counters["samples_lost"] + counters["samples_shed"]
    return [name, f"{share:.0%}", f"{np.quantile(delays, 0.99):.1f}", f"{len(delays):,}", lost]


def outputs(arguments: Namespace) -> str:
    (broker := Mosquitto(Path.cwd())).start()
    port, seconds = free_port(), 20 * arguments.scale

    @contextlib.contextmanager
    def stalled() -> Iterator[None]:
        broker.process.send_signal(signal.SIGSTOP)
        with socket.create_connection(("127.0.0.1", port)) as browser:
            browser.sendall(b"GET /waterfall.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
            yield
        broker.process.send_signal(signal.SIGCONT)

    try:
        stream, rounds = workloads.stream(Path(), "lpi11", seconds), []
        for _ in range(_ROUNDS):
            plain = run_once(stream.path, *stream.options)[0]
            with udp_port() as (_, url), browsing(port):
                options = *stream.options, *_everything(broker, port), f"--output={url}"
                rounds.append(run_once(stream.path, *options)[0] / plain - 1)
        rows = [
            _live_row("UDP alone", [], seconds),
            _live_row("Everything", _everything(broker, port), seconds, lambda: browsing(port)),
            _live_row("The broker and browser stalled", _everything(broker, port), seconds, stalled),
        ]
    finally:
        broker.stop()
    return table(
        f"Everything adds {np.median(rounds):.1%} to a file's time ({min(rounds):.1%} to {max(rounds):.1%}). Live:",
        ["Outputs", "Of a core", "99% ms", "Reports", "Samples lost"],
        rows,
    )
