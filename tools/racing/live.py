"""A live daemon over loopback UDP: loss, latency, idling and overload. The sender shares its cores."""

import contextlib
import gc
import json
import os
import re
import socket
import struct
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from helpers import RunningDaemon, daemon, udp_port, wait_for
from msgspec.structs import replace
from qualifying.tables import table

from edgeosr.dsp.formats import sample_format
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.signals.recipe import load_recipe, with_snr
from edgeosr.wire.frames import Kind, seal, unseal
from edgeosr.wire.samples import SampleFramer

_FORMAT, _RATE, _JUMBO = sample_format("ci16_le"), 50e6, 8972
_PER_DATAGRAM, _SPACING = _JUMBO // _FORMAT.sample_bytes, 20_000
_BARE = ("--format", _FORMAT.name, "--rate", _RATE)
_SO_TIMESTAMPNS, _TIMESPEC = 35, struct.Struct("qq")
_NAP_S = 0.0003


class Traffic(NamedTuple):
    """`message` makes a datagram from its number, and `holder` says which had a report's last sample."""

    per_s: float
    message: Callable[[int], bytes]
    holder: Callable[[dict], int]
    options: tuple = ()


def _simulation(per_second: float, **limit: int) -> Simulation:
    recipe = with_snr(load_recipe("lpi11"), 6)
    return Simulation(replace(recipe, pulse=replace(recipe.pulse, per_second=per_second)), _FORMAT, seed=3, **limit)


def stream(per_second: float) -> Traffic:
    data = b"".join(chunk.values.tobytes() for chunk, _ in _simulation(per_second, samples=10_000_000).chunks())
    parts = [data[at : at + _JUMBO] for at in range(0, len(data) - _JUMBO, _JUMBO)]
    return Traffic(
        _RATE / _PER_DATAGRAM,
        lambda number: parts[number % len(parts)],
        lambda report: (report["sample"] + report["samples"] - 1) // _PER_DATAGRAM,
        _BARE,
    )


def pre_cut(per_second: float) -> Traffic:
    framer = SampleFramer(_JUMBO)
    frames = (frame for batch, _ in _simulation(2500, pulses=1024).cut_pulses() for frame in framer.frames(batch))
    after_counter = [unseal(frame)[2][8:] for frame in frames]

    def message(number: int) -> bytes:
        counter = (number * _SPACING).to_bytes(8, "little")
        return seal(Kind.PULSE, number, counter + after_counter[number % len(after_counter)])

    return Traffic(per_second, message, lambda report: report["sample"] // _SPACING)


class Link:
    """Sends datagrams one by one, and notes when each left and when each report came."""

    def __init__(self, running: RunningDaemon, sender: socket.socket, own: socket.socket) -> None:
        self.running, self._sender, self._own, self.sent_at, self._heard = running, sender, own, [], []
        sender.connect(running.address)
        own.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        own.setblocking(False)

    def send(self, traffic: Traffic, seconds: float) -> None:
        gc.disable()  # A collection would pause the sender, and its burst afterwards would overfill any buffer.
        first, started, count = len(self.sent_at), time.time(), round(seconds * traffic.per_s)
        for number in range(count):
            if (wait_s := started + number / traffic.per_s - time.time()) > 0:
                time.sleep(max(wait_s, _NAP_S))
            self.sent_at.append(time.time())
            self._sender.send(traffic.message(first + number))
            if not number % 64:
                self._listen()
        gc.enable()

    def _listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                self._heard.append(self._own.recvmsg(2048, socket.CMSG_SPACE(_TIMESPEC.size))[:2])

    def latencies_ms(self, traffic: Traffic) -> np.ndarray:
        """Of the reports since the last call. The kernel stamped their arrival."""
        for _ in range(15):
            time.sleep(0.1)
            self._listen()
        heard, self._heard = [(json.loads(data), _TIMESPEC.unpack(notes[0][2])) for data, notes in self._heard], []
        delays = [
            seconds + nanoseconds / 1e9 - self.sent_at[traffic.holder(record)]
            for record, (seconds, nanoseconds) in heard
            if record["type"] == "pulse"
        ]
        return 1e3 * np.array(delays)


@contextlib.contextmanager
def linked(*options: object) -> Iterator[Link]:
    with (
        udp_port() as (own, url),
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
        daemon("--input=udp://127.0.0.1:0", f"--output={url}", *options, stderr=subprocess.DEVNULL) as running,
    ):
        yield Link(running, sender, own)
        running.stop()


def cpu_s(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str = "VmHWM") -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def latency(arguments: Namespace) -> str:
    rows = []
    for make, per_second, seconds in ((stream, 2500, 60), (stream, 10, 30), (pre_cut, 2500, 20), (pre_cut, 10, 20)):
        traffic, seconds = make(per_second), seconds * arguments.scale
        with linked(*traffic.options) as link:
            pid, before = link.running.process.pid, cpu_s(link.running.process.pid)
            link.send(traffic, seconds)
            pace, delays = seconds / (link.sent_at[-1] - link.sent_at[0]), link.latencies_ms(traffic)
            counters = link.running.status().counters
            lost = counters["datagrams_lost"] + counters["samples_shed"] + counters["samples_lost"]
            rows.append(
                [
                    f"{50 * pace:.1f} MS/s stream" if make is stream else "Pre-cut",
                    *(f"{per_second:,}", f"{seconds:.0f}", f"{len(delays):,}", lost),
                    *(f"{each:.1f}" for each in np.quantile(delays, [0.5, 0.99, 1])),
                    *(f"{(cpu_s(pid) - before) / seconds:.0%}", f"{memory_mb(pid):.0f}"),
                ]
            )
    header = [
        "Input",
        "Pulses/s",
        "Seconds",
        "Reports",
        "Lost",
        "Median ms",
        "99% ms",
        "Most ms",
        "Of a core",
        "Peak MB",
    ]
    return table("From a pulse's last datagram to its report", header, rows)


def idle(arguments: Namespace) -> str:
    with linked(*_BARE) as link:
        pid, seconds = link.running.process.pid, 20 * arguments.scale
        link.send(stream(2500), 1)
        time.sleep(2)
        before = cpu_s(pid)
        time.sleep(seconds)
        return (
            f"Idle after a stream: {(cpu_s(pid) - before) / seconds:.2%} of a core, {memory_mb(pid, 'VmRSS'):.0f} MB\n"
        )


def overload(arguments: Namespace) -> str:
    flood, calm, seconds = pre_cut(60_000), pre_cut(2500), 10 * arguments.scale
    with linked() as link:
        link.send(flood, seconds)
        offered, flooded = len(link.sent_at), link.latencies_ms(flood)
        flood_s = link.sent_at[-1] - link.sent_at[0]
        wait_for(lambda: not any("shed" in each for each in link.running.status().warnings))
        before = link.running.status().counters
        link.latencies_ms(flood)
        link.send(calm, seconds)
        after, counters, peak_mb = (
            link.latencies_ms(calm),
            link.running.status().counters,
            memory_mb(link.running.process.pid),
        )
    judged, shed, dropped = counters["known"] + counters["unknown"], counters["pulses_shed"], counters["datagrams_lost"]
    assert judged + shed + dropped == len(link.sent_at), f"{len(link.sent_at)} were sent: {counters}"
    during = before["known"] + before["unknown"]
    return (
        f"Overload: {offered / flood_s:,.0f} pulses/s offered for {flood_s:.0f} s, "
        f"{offered / during:.1f} times what was judged. "
        f"{len(link.sent_at):,} sent = {judged:,} judged + {shed:,} shed + {dropped:,} dropped by the kernel. "
        f"Latency {np.median(flooded):.0f} ms, and {flooded.max():.0f} at most; peak {peak_mb:.0f} MB. Afterwards "
        f"{len(after):,} of {len(link.sent_at) - offered:,} were reported, "
        f"99% within {np.quantile(after, 0.99):.1f} ms.\n"
    )
