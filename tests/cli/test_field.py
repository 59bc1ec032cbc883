"""A real daemon, changed while it runs: through its socket, over UDP and over a serial line."""

import json
import threading
import time
from pathlib import Path

import pytest
from helpers import FIXTURES, command_here, daemon, pulses_in, records, traffic, udp_port, wait_for
from slow_line import SlowLine

from edgeosr.field.commands import SetRate
from edgeosr.field.keys import public_path, usual_key_path
from edgeosr.field.state import State
from edgeosr.recordings.opening import open_recording
from edgeosr.runtime.control.local import ask_daemon

LIVE = ("--input", "udp://127.0.0.1:0", "--format", "cf32_le", "--rate", 1e6, "--sensor", "mast", "--precision", "fp32")


class Feeder:
    """Sends six pulses at a time, until it is stopped or 3,000 have gone."""

    def __init__(self, address):
        self.pulses, self._address, self._stop = 0, address, threading.Event()
        self._thread = threading.Thread(target=self._feed)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _feed(self):
        with udp_port() as (own, _):
            while not self._stop.is_set() and self.pulses < 3000:
                data = traffic(["LFM", "wobble"] * 3, self.pulses)[0].tobytes()
                for first in range(0, len(data), 16_000):
                    own.sendto(data[first : first + 16_000], self._address)
                    time.sleep(0.002)
                self.pulses += 6


@pytest.fixture
def keyed():
    command_here("keys", "create")
    command_here("keys", "install", public_path(usual_key_path()), "--state", "state")
    command_here("sign", FIXTURES / "format-1.eosr", "--out", "signed.eosr")


def test_a_daemon_is_retuned_and_taught_between_batches_and_loses_nothing(keyed):
    with daemon(*LIVE, "--output", "out.jsonl", "--control", "udp://:0") as running, udp_port() as (own, _):
        (control,) = running.status().control
        remote = "--to", control, "--sensor", "mast"
        with Feeder(running.address) as feeder:
            running.wait_for_pulses(30)
            for version in range(1, 41):
                assert ask_daemon(running.state, SetRate(0.9999 if version % 2 else 0.0005)).applied
                time.sleep(0.02)
            group = json.loads(command_here("pulses", "list", "--json", *remote))["groups"][0]
            assert "the daemon is using it" in command_here("enroll", "new", f"g{group['id']}", *remote)
            running.wait_for_pulses(feeder.pulses + 12)
        own.sendto(b"set the rate to 1", ("127.0.0.1", int(control.rpartition(":")[2])))
        running.wait_for_pulses(feeder.pulses)
        wait_for(lambda: json.loads(command_here("status", "--json", *remote))["counters"]["commands_damaged"])
        running.stop()
    every = records(Path("out.jsonl").read_text())
    reports, rates = pulses_in(every), [State("state").thresholds(each).false_reject for each in range(42)]
    assert (len(reports), control.startswith("udp://127.0.0.1:")) == (feeder.pulses, True)
    assert [each["seq"] for each in every] == list(range(len(every)))
    assert sum(each.get("event") == "thresholds" for each in every) == 41
    assert all((each["verdict"] == "known") == (each["p_value"] > rates[each["thresholds"]]) for each in reports)
    versions = [each["thresholds"] for each in reports]
    assert versions == sorted(versions)
    assert len(set(versions)) > 5
    assert [each["label"] for each in reports[-2:]] == ["LFM", "new"]


@pytest.mark.parametrize("encoding", ["json", "frames"])
def test_a_change_a_pull_and_a_push_cross_a_lossy_line_while_reports_flow(keyed, encoding):
    with (
        SlowLine(921_600, 0.03) as line,
        daemon(*LIVE, "--output", f"{line.sensor}&encoding={encoding}") as running,
        Feeder(running.address),
    ):
        remote = "--to", line.operator, "--sensor", "mast", "--reports", "meanwhile.jsonl"
        running.wait_for_pulses(12)
        assert "version 1" in command_here("thresholds", "set", "--false-reject", 0.05, *remote)
        command_here("pull", "1-6", "--out", "pulled", *remote)
        assert "the daemon is using it" in command_here("push", "signed.eosr", *remote)
        assert running.status().bundle.startswith("format-1@")
    assert len(open_recording(Path("pulled")).pulses) == 6
    assert len(pulses_in(records(Path("meanwhile.jsonl").read_text()))) > 30


def test_commands_share_the_port_that_brings_the_samples(keyed):
    with (
        SlowLine(921_600, 0) as line,
        daemon("--input", line.sensor, "--sensor", "mast", "--output", "o.jsonl") as running,
    ):
        command_here("mute", "--band", "1e6:2e6", "--to", line.operator, "--sensor", "mast")
        assert (running.status().thresholds, running.status().counters["frames_bad"]) == (1, 0)
