"""Half an hour of an rtl_tcp server that keeps hanging up, threshold updates, a browser and a stalled output."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np
from helpers import daemon, noise, traffic, udp_port, wait_for
from qualifying.tables import table

from edgeosr.dsp.formats import sample_format
from edgeosr.field import commands
from edgeosr.field.state import State
from edgeosr.runtime.control.session import LocalSession

from .live import memory_mb
from .outputs import browsing, free_port

_RATE, _CONNECTION_S, _UPDATE_S, _LOOKS = 3.2e6, 30, 2, 6
_GAIN, _PIECE_BYTES, _EDGE_SAMPLES = 8, 1 << 15, 30


class _Dongle:
    """It sends one stretch of traffic over and over, in real time."""

    def __init__(self, server: socket.socket) -> None:
        samples, marks = traffic(["LFM", "LFM", "wobble", "LFM", "hops"] * 40)
        samples = np.concatenate([samples, noise(4 * len(samples), seed=1)])
        self._server, self._data = server, sample_format("cu8").from_float(_GAIN * samples).tobytes()
        self.starts, self.period, self.repeats = np.array([each[0] for each in marks]), len(samples), 0

    def serve(self, connections: int) -> None:
        for _ in range(connections):
            with self._server.accept()[0] as client:
                client.sendall(b"RTL0" + bytes(8))
                due = time.monotonic()
                for _ in range(round(_CONNECTION_S * _RATE / self.period)):
                    for at in range(0, len(self._data), _PIECE_BYTES):
                        client.sendall(piece := self._data[at : at + _PIECE_BYTES])
                        due += len(piece) / 2 / _RATE
                        time.sleep(max(0, due - time.monotonic()))
                    self.repeats += 1
                client.recv(1024)  # Closing over its unread commands would throw away the last samples.


def soak(arguments: Namespace) -> str:
    connections, port, rows, tally = round(60 * arguments.scale), free_port(), [], Counter()
    with socket.create_server(("127.0.0.1", 0)) as server, udp_port() as (own, url):
        dongle, rng = _Dongle(server), np.random.default_rng(0)
        options = [f"--input=rtl_tcp://127.0.0.1:{server.getsockname()[1]}", f"--rate={_RATE}", "--frequency=433.92e6"]
        options += [f"--web={port}", "--file-mb=20", "--output=-", "--output=soak.csv", f"--output={url}"]
        own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        own.settimeout(0.1)

        def listen() -> None:
            with contextlib.suppress(TimeoutError):
                if (record := json.loads(own.recv(2048)))["type"] == "pulse":
                    misplaced = np.abs(dongle.starts - record["sample"] % dongle.period).min() > _EDGE_SAMPLES
                    tally.update(reports=1, misplaced=int(misplaced), past=int(record["sample"] >= 1 << 32))

        # Nothing ever reads its standard output.
        with daemon(*options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running, browsing(port):
            (sending := threading.Thread(target=dongle.serve, args=[connections], daemon=True)).start()
            session, pid, started = LocalSession(State("state")), running.process.pid, time.monotonic()
            while sending.is_alive():
                listen()
                if (spent_s := time.monotonic() - started) > tally["updates"] * _UPDATE_S:
                    session.ask(commands.SetRate(round(rng.uniform(0.005, 0.05), 4)))
                    tally["updates"] += 1
                if spent_s > (len(rows) + 1) * connections * _CONNECTION_S / _LOOKS:
                    held = (len(list(Path(f"/proc/{pid}/{each}").iterdir())) for each in ("fd", "task"))
                    rows.append([f"{spent_s / 60:.0f}", f"{memory_mb(pid, 'VmRSS'):.0f}", *held])
                    print(rows[-1], flush=True)
            wait_for(lambda: running.status().counters["samples_in"] >= dongle.repeats * dongle.period)
            for _ in range(200):
                listen()
            status = running.status()
            running.stop()
    counters, stalled = {name: count for name, count in status.counters.items() if count}, status.outputs[0]
    return table(
        f"Soak: {dongle.repeats * dongle.period:,} samples and {dongle.repeats * len(dongle.starts):,} pulses sent, in "
        f"{connections} connections. {dict(tally)}\n{counters}\nThe stalled output: {stalled}",
        ["Minutes", "MB", "File handles", "Threads"],
        rows,
    )
