import contextlib
import functools
import itertools
import queue
import threading
import time

import numpy as np
import pytest
from helpers import FIXTURES, as_chunk, chirp_train, cut, pulses_in, records, wait_for
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import COMPLEX_FLOAT, sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.dsp.merging import merged
from edgeosr.field.state import State
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime import alarm, intake
from edgeosr.runtime import daemon as daemon_module
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import open_sink
from edgeosr.runtime.sources.opening import Source
from edgeosr.runtime.vitals import Vitals
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Remembered

TRAIN = chirp_train()


def wired(inputs, live):
    """A daemon that reports to standard output, and its counters."""
    counters = Counters()
    outputs = [Output(address := parse_address("-"), open_sink(address, None, None), lossless=not live)]
    source = Intake(Source("the aerial", live, inputs), counters)
    daemon = Daemon(source, outputs, counters, "s", 1, Tracker(Roster(Remembered()), live))
    daemon.begin_with(Recogniser(open_bundle(str(FIXTURES / "format-1.eosr"))))
    return daemon, counters


@contextlib.contextmanager
def live_daemon(monkeypatch, alive=lambda: None):
    """With the way to feed it."""

    def inputs():
        while True:
            try:
                yield arriving.get(timeout=0.02)
            except queue.Empty:
                yield None

    monkeypatch.setattr(alarm, "_CLEAR_S", 0.1)
    arriving = queue.Queue()
    daemon, counters = wired(inputs(), live=True)
    (running := threading.Thread(target=daemon.run, args=[10, alive])).start()
    try:
        yield daemon, counters, arriving.put
    finally:
        daemon.stop()
        running.join()


def warns(daemon, text):
    return any(text in each for each in daemon.status().warnings)


def events(every, kind):
    return [each["message"] for each in every if each.get("event") == kind]


def held_up(daemon):
    """Its judge waits until the event is set."""
    judge, go = daemon.recogniser.judge, threading.Event()
    daemon.recogniser.judge = lambda batch: go.wait() and judge(batch)
    return go


def test_an_overloaded_daemon_sheds_counts_says_so_and_recovers(monkeypatch, capfd):
    monkeypatch.setattr(intake, "_LIVE_BYTES", 4 * TRAIN.nbytes)
    numbers = itertools.count()
    with live_daemon(monkeypatch) as (daemon, counters, feed):
        go = held_up(daemon)
        wait_for(lambda: feed(as_chunk(TRAIN, next(numbers) * len(TRAIN))) or warns(daemon, "shed"))
        go.set()
        wait_for(lambda: counters.samples_in == counters.samples_processed + counters.samples_shed)
        wait_for(lambda: not warns(daemon, "shed"))
        shed, last = counters.samples_shed, next(numbers)
        feed(as_chunk(TRAIN, last * len(TRAIN)))
    every = records(capfd.readouterr().out)
    assert 0 < shed == counters.samples_shed
    assert counters.samples_processed + shed == counters.samples_in == (last + 1) * len(TRAIN)
    assert len(pulses_in(every)) == 20 * counters.samples_processed // len(TRAIN)
    assert {round(each["sample"] % len(TRAIN) % 5000, -2) for each in pulses_in(every)} == {3000}
    assert events(every, "overload")[-1] == "the daemon is keeping up again"


def test_a_late_source_is_reported_and_so_is_its_return(monkeypatch, capfd):
    monkeypatch.setattr(intake, "_MISSING_S", 0.5)
    numbers = itertools.count()
    with live_daemon(monkeypatch) as (daemon, _, feed):
        wait_for(lambda: warns(daemon, "nothing has come"))
        wait_for(lambda: feed(as_chunk(TRAIN[:1000], 1000 * next(numbers))) or not warns(daemon, "nothing has come"))
    told = events(records(capfd.readouterr().out), "input")
    assert told[:2] == ["nothing has come from the aerial yet", "samples are coming from the aerial"]


def test_a_stage_that_hangs_is_named_and_starves_the_watchdog(monkeypatch):
    monkeypatch.setattr(daemon_module, "_STUCK_S", 0.3)
    fed = []
    with live_daemon(monkeypatch, lambda: fed.append(1)) as (daemon, _, feed):
        wait_for(lambda: fed)
        go = held_up(daemon)
        feed(as_chunk(TRAIN))
        wait_for(lambda: warns(daemon, "the judge stage has hung"))
        before = len(fed)
        time.sleep(0.35)
        assert len(fed) <= before + 1
        go.set()
        wait_for(lambda: len(fed) > before + 1)


@pytest.mark.parametrize("stage", ["cutter.locator.locate", "cutter.prepare", "infer", "judge"])
def test_a_stage_that_dies_ends_the_daemon_with_its_error(stage):
    def broken(batch):
        raise RuntimeError("it failed")

    daemon, _ = wired(itertools.repeat(as_chunk(TRAIN)), live=False)
    *path, name = stage.split(".")
    setattr(functools.reduce(getattr, path, daemon.recogniser), name, broken)
    with pytest.raises(RuntimeError, match="it failed"):
        daemon.run(10)


def test_samples_and_times_stay_exact_past_two_to_the_32(capfd):
    first, time_ns = (1 << 32) - 50_000, 1_800_000_000_123_456_789
    for origin in (0, first):
        chunk = Chunk(TRAIN.view(np.float32), COMPLEX_FLOAT, origin, 50e6, time_ns=time_ns)
        wired(iter([chunk]), live=False)[0].run(10)
    near, far = np.split(np.array(pulses_in(records(capfd.readouterr().out))), 2)
    assert [each["sample"] - first for each in far] == [each["sample"] for each in near]
    assert [np.datetime64(each["time"][:-1]).astype(int) - time_ns for each in far] == [
        20 * each["sample"] for each in near
    ]


@given(st.lists(st.integers(1, len(TRAIN) - 1), max_size=6, unique=True), st.integers(0, 6))
def test_merging_chunks_changes_no_pulse_and_bridges_no_gap(places, lost):
    starts = [0, *sorted(places)]
    chunks = [as_chunk(part, at) for at, part in zip(starts, np.split(TRAIN, starts[1:]), strict=True)]
    chunks = chunks[:lost] + chunks[lost + 1 :]
    assert len(list(merged(chunks))) == bool(chunks) + (0 < lost < len(chunks))
    np.testing.assert_array_equal(cut(merged(chunks))[0], cut(chunks)[0])


def test_merging_cut_pulses_changes_none():
    places = annotated_places(np.array([3000, 8000]), np.array([600, 600]), 0, 10_000, 1.0)
    batches = [
        CutPulses(TRAIN[at : at + 10_000 + at // 1000].view(np.float32), COMPLEX_FLOAT, places)
        for at in (0, 5000, 15_000)
    ]
    (one,) = merged(batches)
    np.testing.assert_array_equal(cut([one])[0], cut(batches)[0])


@pytest.mark.parametrize("name", ["ci16_be", "cu8", "cf32_le"])
def test_health_gives_the_rate_the_clipping_and_the_latency(name):
    vitals, kind, now = Vitals(), sample_format(name), time.monotonic()
    chunk = Chunk(kind.from_float(np.tile(np.complex64([1 - 1j, 0.9, 0.9j, 0]), 250)), kind, 0, 1.0)
    for ago_s in range(100, -1, -1):
        vitals.note_input(chunk, chunk.count, now - ago_s / 12.5)
    for count, late_s in ((990, 1), (9, 2), (1, 50)):
        vitals.note_reports(count, time.monotonic() - late_s)
    health = vitals.health()
    assert health.input_rate == pytest.approx(12_500, rel=0.1)
    assert (health.clipped_share, round(health.latency_ms / 1000)) == (0.25, 1)


def test_state_format_1_opens():
    thresholds = State(FIXTURES / "state").thresholds(2)
    assert (thresholds.version, thresholds.rates(["LFM", "Rect"])) == (2, [0.05, 0.1])
