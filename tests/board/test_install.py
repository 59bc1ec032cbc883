"""`install` on the CPU, and what the daemon tells systemd."""

import dataclasses
import socket
import threading
import time
from pathlib import Path

import pytest
from helpers import (
    FIXTURES,
    as_chunk,
    chirp_train,
    daemon,
    edgeosr,
    json_of,
    records,
    refusal,
    save_sigmf,
    udp_port,
    wait_for,
)

from edgeosr.bundle.file import open_bundle, write_bundle
from edgeosr.field.state import State
from edgeosr.recognition.backends.onnx_network import QUANTISES_HALF
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.sources.opening import Source
from edgeosr.selection.records import Trial
from edgeosr.selection.trials import fastest
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Remembered

TINY = FIXTURES / "format-1.eosr"


def in_force():
    return open_bundle(State().bundle_name()).manifest.name


def with_wrong_answers(*precisions):
    bundle = open_bundle(str(TINY))
    wrong = {f"{each}/snr_db": bundle.vectors[f"{each}/snr_db"] + 1 for each in precisions}
    write_bundle(Path("wrong.eosr"), dataclasses.replace(bundle, vectors=bundle.vectors | wrong))
    return "wrong.eosr"


def test_install_and_rollback_walk_through_the_bundles():
    Path("mine.eosr").write_bytes(TINY.read_bytes())
    assert b"pulses/s" in edgeosr("install", "mine.eosr").stdout
    Path("mine.eosr").unlink()
    edgeosr("install", "lpi11-d1")
    assert json_of("thresholds", "show")["bundle"].startswith("lpi11-d1@")
    edgeosr("install", "--rollback")
    (report,) = records(edgeosr("run", "--input", save_sigmf("one", chirp_train(1))).stdout)
    assert report["bundle"] == open_bundle(str(TINY)).id
    edgeosr("install", "--rollback")
    assert in_force() == "radar"
    assert "none to go back from" in refusal("install", "--rollback")


def test_a_bundle_that_is_damaged_or_wrong_changes_nothing():
    Path("cut.eosr").write_bytes(TINY.read_bytes()[:-100])
    assert "damaged" in refusal("install", "cut.eosr")
    assert "measures other SNRs" in refusal("install", with_wrong_answers("fp32", "fp16", "int8"))
    assert in_force() == "radar"


def test_the_cpu_runs_only_a_graph_that_is_right():
    assert json_of("install", with_wrong_answers("fp32", "int8"))["choice"]["chosen"]["precision"] == "fp16"


def test_int8_runs_on_the_cpu_only_where_onnx_runtime_rounds_it_rightly():
    trials = json_of("install", "radar")["choice"]["trials"]
    assert [each["outcome"] for each in trials] == ["passed", "passed", "passed" if QUANTISES_HALF else "skipped"]


@pytest.mark.parametrize(
    ("backend", "paces", "wanted"),
    [
        ("cpu", (100, 115, 90), "fp32"),
        ("cpu", (100, 115, 130), "int8"),
        ("tensorrt", (100, 115, 116), "fp16"),
        ("cpu", (None, 5, None), "fp16"),
    ],
)
def test_a_narrower_precision_must_be_plainly_faster(backend, paces, wanted):
    trials = [
        Trial(backend, name, "passed" if pace else "wrong", pulses_per_s=pace)
        for name, pace in zip(("fp32", "fp16", "int8"), paces, strict=True)
    ]
    assert fastest(trials).precision == wanted


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ((), "either a bundle"),
        (("radar", "--backend", "gpu"), "auto, tensorrt, cpu"),
        (("radar", "--precision", "int4"), "fp32, fp16, int8"),
    ],
)
def test_bad_usage_is_named(options, named):
    assert named in refusal("install", *options)


def test_a_running_daemon_switches_without_losing_its_count_and_tells_systemd(monkeypatch):
    data = chirp_train(8).tobytes()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, udp_port() as (link, _):
        systemd.bind("notify")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        with daemon(
            "--input", "udp://127.0.0.1:0", "--format", "cf32_le", "--rate", 1e6, "--output", "out.jsonl"
        ) as running:
            assert [systemd.recv(64) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            for done, bundle in enumerate(("lpi11-d1", "--rollback"), 1):
                for first in range(0, len(data), 8192):
                    link.sendto(data[first : first + 8192], running.address)
                running.wait_for_pulses(8 * done)
                assert b"the daemon is using it" in edgeosr("install", bundle, "--state", "state").stdout
            running.stop()
    every = records(Path("out.jsonl").read_text())
    assert [each["seq"] for each in every] == list(range(len(every)))
    marks = [each for each in every if each["type"] == "pulse" or each.get("event") == "bundle"]
    told = [each.get("event") or each["bundle"].partition("@")[0] for each in marks]
    assert told == [*["radar"] * 8, "bundle", *["lpi11-d1"] * 8, "bundle"]
    assert [each["sample"] for each in every if each["type"] == "pulse"][8] == pytest.approx(43_000 + 3000, abs=2)


def test_the_watchdog_goes_unfed_while_a_stage_hangs(monkeypatch):
    monkeypatch.setattr("edgeosr.runtime.daemon._STUCK_S", 0.2)
    recogniser, counters, fed, free = Recogniser(open_bundle(str(TINY))), Counters(), [], threading.Event()
    recogniser.cutter.locator.locate = lambda item: free.wait() and ()
    stuck = Daemon(
        Intake(Source("file", False, iter([as_chunk(chirp_train(1))])), counters),
        [],
        counters,
        "s",
        1,
        Tracker(Roster(Remembered()), live=False),
    )
    stuck.begin_with(recogniser)
    threading.Thread(target=stuck.run, args=(10, lambda: fed.append(time.monotonic())), daemon=True).start()
    wait_for(lambda: fed and time.monotonic() - fed[-1] > 1, 20)
    free.set()


def test_the_list_of_installed_bundles_opens_in_format_1():
    assert State(FIXTURES / "state").bundle_name() == str(FIXTURES / "state/bundles/0123456789abcdef.eosr")
