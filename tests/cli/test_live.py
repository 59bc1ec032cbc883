import os
import resource
import signal
import stat
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
from helpers import (
    COMMAND,
    chirp_train,
    daemon,
    drain,
    edgeosr,
    json_of,
    pulses_in,
    records,
    refusal,
    serial_port,
    udp_port,
    wait_for,
)

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk
from edgeosr.wire.frames import Splitter, stuff, unstuff
from edgeosr.wire.record_frames import from_frame
from edgeosr.wire.samples import SampleFramer

ANY_PORT = "udp://127.0.0.1:0"
BARE = ("--format", "ci16_le", "--rate", "1e6")
CI16 = sample_format("ci16_le")
STARTS = range(3000, 103_000, 5000)


def saved():
    return pulses_in(records(Path("out.jsonl").read_text()))


def simulate(url, pulses):
    edgeosr("simulate", "radar", "--pre-cut", "--snr", 10, "--pulses", pulses, "--speed", 0.2, "--out", url)


def test_bare_udp_samples_are_reported_over_udp_and_serial_at_once():
    with (
        udp_port() as (own, url),
        serial_port() as (line, port),
        daemon("--input", ANY_PORT, *BARE, "--output", url, "--output", port) as running,
    ):
        data = CI16.from_float(chirp_train()).tobytes()
        for first in range(0, len(data), 1471):  # An odd size splits samples between datagrams.
            own.sendto(data[first : first + 1471], running.address)
            time.sleep(0.001)
        running.wait_for_pulses(20)
        over_udp, over_serial = records(drain(own.fileno())), records(drain(line))
        running.stop()
    assert over_udp[:23] == over_serial[:23]  # A last summary may come at any moment.
    assert [each["seq"] for each in over_udp] == list(range(len(over_udp)))
    assert over_udp[0]["type"] == "heartbeat"
    pulses = pulses_in(over_udp)
    np.testing.assert_allclose([each["sample"] for each in pulses], STARTS, atol=3)
    heard = datetime.fromisoformat(pulses[0]["time"][:19]).replace(tzinfo=timezone.utc)
    assert abs((datetime.now(timezone.utc) - heard).total_seconds()) < 60


def test_one_serial_port_carries_frames_in_and_reports_out():
    with serial_port() as (line, port), daemon("--input", port, "--output", f"{port}&encoding=frames") as running:
        frames = SampleFramer(1000).frames(Chunk(CI16.from_float(chirp_train(3)), CI16, 2**40, 1e6))
        os.write(line, b"noise on the line")
        for frame in frames:
            os.write(line, stuff([frame]))
        running.wait_for_pulses(3)
        reports = pulses_in([from_frame(unstuff(piece)) for piece in Splitter(b"\0").split(drain(line))])
        assert running.status().counters["frames_bad"] == 1
        assert "another program holds it" in refusal("listen", port)
    np.testing.assert_allclose([each["sample"] - 2**40 for each in reports], STARTS[:3], atol=3)


def test_thresholds_change_a_running_daemon_and_outlive_it():
    state = Path("deep" * 30, "state")  # Longer than a socket's path may be.
    with daemon("--input", ANY_PORT, "--output", "out.jsonl", state=state) as running:
        assert stat.S_IMODE((state / "control.sock").stat().st_mode) == 0o600
        simulate(running.input, 150)
        running.wait_for_pulses(150)
        assert b"the daemon is using it" in edgeosr("thresholds", "set", "--false-reject", 0.5, "--state", state).stdout
        simulate(running.input, 150)
        running.wait_for_pulses(300)
        assert json_of("status", "--state", state)["thresholds"] == 1
        running.stop()
    before, after = saved()[:150], saved()[150:]
    for reports, version, rate in ((before, 0, 0.01), (after, 1, 0.5)):
        assert {each["thresholds"] for each in reports} == {version}
        assert all((each["verdict"] == "unknown") == (each["p_value"] <= rate) for each in reports)
    assert 50 < sum(each["verdict"] == "unknown" for each in after) < 100
    edgeosr("thresholds", "set", "--false-reject", 0.1, "--label", "P3", "--state", state)
    shown = json_of("thresholds", "show", "--state", state)
    assert (shown["version"], shown["false_reject"], shown["by_label"]) == (2, 0.5, {"P3": 0.1})
    assert json_of("status", "--state", state)["running"] is False


def test_a_stalled_output_drops_and_counts_and_holds_up_nothing():
    with (
        serial_port() as (_, port),
        daemon("--input", ANY_PORT, "--output", port.replace("921600", "9600"), "--output", "out.jsonl") as running,
    ):
        simulate(running.input, 600)
        running.wait_for_pulses(600)
        running.stop()
    stalled, file = json_of("status", "--state", "state")["outputs"]
    assert len(saved()) == 600
    assert stalled["dropped"] > 300
    assert (stalled["sent"] + stalled["dropped"], file["dropped"]) == (file["sent"], 0)


def test_datagrams_that_the_kernel_drops_are_counted_and_shift_nothing():
    with udp_port() as (own, _), daemon("--input", ANY_PORT, *BARE, "--output", "out.jsonl") as running:
        data = CI16.from_float(chirp_train(2)).tobytes()
        running.process.send_signal(signal.SIGSTOP)
        for _ in range(2000):  # 104 MB: more than any socket buffer that the daemon asks for.
            own.sendto(data, running.address)
        running.process.send_signal(signal.SIGCONT)
        wait_for(lambda: running.status().counters["samples_in"])
        time.sleep(1)
        own.sendto(data, running.address)
        wait_for(lambda: running.status().counters["samples_lost"])
        running.stop()
    counters = json_of("status", "--state", "state")["counters"]
    assert counters["samples_in"] + counters["samples_lost"] == 2001 * 13_000
    assert abs(saved()[-1]["sample"] - (2000 * 13_000 + 8000)) <= 3


def test_a_busy_port_or_state_is_refused_but_a_file_still_runs():
    with udp_port() as (_, url):
        assert "already in use" in refusal("run", "--input", url)
        assert "already in use" in refusal("listen", url)
    with daemon("--input", ANY_PORT) as running:
        assert "its own --state" in refusal("run", "--input", ANY_PORT, "--state", "state")
        done = edgeosr("run", "--input", "-", *BARE, "--state", "state", stdin=CI16.from_float(chirp_train()).tobytes())
        assert len(pulses_in(records(done.stdout))) == 20
        assert running.status().pid == running.process.pid


def test_a_daemon_that_was_killed_is_not_taken_for_running_and_can_be_replaced():
    with daemon("--input", "udp://:0") as first:
        assert first.input.startswith("udp://127.0.0.1:")
    assert json_of("status", "--state", "state") == {"running": False}
    with daemon("--input", ANY_PORT) as second:
        assert second.status().boot == 2


def test_listen_decodes_frames_from_udp():
    with udp_port() as (_, url):
        pass
    with subprocess.Popen([*COMMAND, "listen", url, "--count", "5", "--seconds", "100"], stdout=subprocess.PIPE) as ear:
        data = CI16.from_float(chirp_train()).tobytes()
        while ear.poll() is None:
            edgeosr("run", "--input", "-", *BARE, "--output", f"{url}?encoding=frames&reports=pulses", stdin=data)
        assert [each["nearest"] for each in records(ear.stdout.read())] == ["LFM"] * 5


def test_the_demo_scores_itself_well():
    lines = edgeosr("demo", "--seconds", 2).stdout.decode().splitlines()
    _, pulses, found, accuracy, named, _, rejected, *_ = next(line for line in lines if "All" in line).split()
    assert int(pulses) > 400
    assert min(float(share.rstrip("%")) for share in (found, accuracy, named, rejected)) > 85


def test_bench_gets_a_report_for_every_pulse():
    results = json_of("bench", "--seconds", 0.2)["results"]
    assert len(results) == 5
    for each in results:
        assert each["pulses"] <= each["reports"] <= 1.02 * each["pulses"]


def test_reports_go_on_when_the_state_can_no_longer_be_written():
    with (
        udp_port() as (own, url),
        daemon("--input", ANY_PORT, *BARE, "--output", url, stderr=subprocess.PIPE) as running,
    ):
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        data = CI16.from_float(chirp_train()).tobytes()
        for first in range(0, len(data), 8000):
            own.sendto(data[first : first + 8000], running.address)
            time.sleep(0.005)
        running.wait_for_pulses(20)
        assert "File too large" in refusal("thresholds", "set", "--false-reject", 0.05, "--state", "state")
        subprocess.run([*COMMAND, "pulses", "list", "--state", "state"], capture_output=True)  # It asks for a save.
        status = running.status()
        assert (status.thresholds, status.counters["pulses_unkept"]) == (0, 20)
        assert any("no pulses can be kept" in each for each in status.warnings)
        assert len(pulses_in(records(drain(own.fileno())))) == 20
        running.stop()
