"""Changing a daemon that is under load, and killing one in the middle of a change."""

import contextlib
import random
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
from helpers import COMMAND, daemon, edgeosr, pulses_in, records
from qualifying.streams import streams
from qualifying.tables import table

from edgeosr.bundle.file import open_bundle
from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.state import State
from edgeosr.runtime.control.local import NoDaemonError, ask_daemon
from edgeosr.runtime.control.session import LocalSession

from .site import radar_at, record

ANY_PORT = "udp://127.0.0.1:0"
QUIET = {"stderr": subprocess.DEVNULL}
_PER_SECOND, _UPDATE_EVERY_S = 2500, 0.03


def feed(url: str, pulses: int, speed: float = 1) -> subprocess.Popen:
    """Pulses already cut, at 2,500 a second. It ends by itself."""
    options = ["--pre-cut", "--snr", "0", "--pulses", str(pulses), "--speed", str(speed), "--out", url]
    return subprocess.Popen([*COMMAND, "simulate", "lpi11", *options], stdout=subprocess.DEVNULL, **QUIET)


def updates(scale: float) -> str:
    """Through the control socket, as `thresholds set` goes, since a thousand processes would not keep this pace."""
    count, rng = round(1000 * scale), np.random.default_rng(0)
    sent, rates, waits_s = round(count * _UPDATE_EVERY_S * _PER_SECOND * 1.3), {0: 0.01}, []
    with daemon("--input", ANY_PORT, "--output", "out.jsonl", **QUIET) as running, feed(running.input, sent) as feeder:
        running.wait_for_pulses(1)
        session, started = LocalSession(State("state")), time.perf_counter()
        for number in range(count):
            time.sleep(max(0, started + number * _UPDATE_EVERY_S - time.perf_counter()))
            rate, asked = round(rng.uniform(0.01, 0.9), 4), time.perf_counter()
            changed = session.ask(commands.SetRate(rate))
            waits_s.append(time.perf_counter() - asked)
            rates[changed.version] = rate
        pace = running.status().counters["pulses_in"] / (time.perf_counter() - started)
        asked = time.perf_counter()
        edgeosr("thresholds", "set", "--false-reject", 0.05, "--state", "state")
        command_s, rates[count + 1] = time.perf_counter() - asked, 0.05
        feeder.wait()
        time.sleep(1.5)
        running.stop()
    reports = pulses_in(records(Path("out.jsonl").read_text()))
    versions = np.array([each["thresholds"] for each in reports])
    # A report's p-value is rounded, so one that lies at the rate itself says nothing.
    margins = np.array([each["p_value"] - rates[each["thresholds"]] for each in reports])
    wrong = ((margins > 0) != [each["verdict"] == "known" for each in reports]) & (np.abs(margins) > 1e-7)
    median, slow, slowest = 1000 * np.quantile(waits_s, [0.5, 0.99, 1])
    rows = [
        ["Updates; pulses a second meanwhile", f"{count:,}; {pace:,.0f}"],
        ["Pulses sent; reported", f"{sent:,}; {len(reports):,}"],
        ["Request to acknowledgement, ms: median; 99%; longest", f"{median:.1f}; {slow:.1f}; {slowest:.1f}"],
        ["The whole `thresholds set` command, ms", f"{1000 * command_s:.0f}"],
        ["Versions that decided some report", f"{len(set(versions.tolist())):,}"],
        ["Reports at odds with the version they name; out of order", f"{wrong.sum()}; {(np.diff(versions) < 0).sum()}"],
    ]
    return table("Updates under load", ["Measure", "Result"], rows)


def _next_change(kind: str, session: LocalSession, bundle: str, lesson: bytes) -> tuple[commands.Command, str]:
    """And the bundle that would then be in force."""
    if kind == "set":
        return commands.SetRate(random.uniform(0.01, 0.2)), bundle
    if kind == "enroll":
        return commands.Enrol(f"new {random.randrange(3)}", sent=session.send(lesson), anyway=True), bundle
    other = open_bundle("lpi11-d1" if bundle.startswith("radar") else "radar")
    return commands.Install(session.send(other.path.read_bytes())), other.id


def kills(scale: float) -> str:
    """SIGKILL comes at a random moment within the time that the change last took, and a little more."""
    random.seed(0)
    edgeosr("enroll", "first", record("lesson", streams(radar_at(35), ["SineFM"], 20, 1)).path, "--state", "state")
    session = LocalSession(State("state"))
    lesson, kinds = session.fetch(commands.OfferClass("first")), ("set", "install", "enroll", "install")
    took_s, tally, allowed = {}, Counter(), None
    for number in range(round(200 * scale) + 1):
        with daemon("--input", ANY_PORT, "--output", "out.jsonl", **QUIET) as running:
            status = running.status()
            if allowed:
                outcome = (
                    allowed.get((status.bundle, status.thresholds), "neither") if not status.warnings else "neither"
                )
                tally[kinds[(number - 1) % len(kinds)], outcome] += 1
            for kind in () if took_s else kinds:
                command, started = _next_change(kind, session, status.bundle, lesson)[0], time.perf_counter()
                session.ask(command)
                took_s[kind], status = time.perf_counter() - started, running.status()
            kind = kinds[number % len(kinds)]
            command, bundle = _next_change(kind, session, status.bundle, lesson)
            allowed = {
                (status.bundle, status.thresholds): "old",
                (bundle, status.thresholds + (kind != "install")): "new",
            }
            killer = threading.Timer(random.uniform(0, 1.2 * took_s[kind]), running.process.kill)
            killer.start()
            with contextlib.suppress(InputError, NoDaemonError):
                ask_daemon(Path("state"), command)
                del allowed[status.bundle, status.thresholds]  # It was acknowledged, so it must stand.
            killer.join()
    rows = [[f"`{kind}`", *(tally[kind, each] for each in ("old", "new", "neither"))] for kind in dict.fromkeys(kinds)]
    return table(
        "Kills during a change, by the state in which the daemon restarted", ["Change", "Old", "New", "Neither"], rows
    )
