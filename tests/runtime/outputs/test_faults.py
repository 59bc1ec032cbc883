"""An output that fails ends a run on a file. On a live input it names its trouble, counts, and recovers."""

import contextlib
import errno
import json
import os
import resource
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import daemon, drain, records, serial_port, udp_port, wait_for
from reports import delivering, event, pulse, reporting, settle

from edgeosr.errors import InputError
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import open_sink


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for name in ("holdover._QUIET_S", "holdover._PROBE_S", "trouble.UNSURE_S", "trouble._STALLED_S", "output._IDLE_S"):
        monkeypatch.setattr(f"edgeosr.runtime.outputs.{name}", 0.1)


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.frames", "out.sigmf-meta"])
def test_a_disk_that_fills_in_the_middle_of_a_record_leaves_the_file_whole(name):
    with reporting(name) as output:
        # The limit is on all of this process's files, so it is set far above the size of any other.
        settle(output, [pulse(5, label="a" * 2_000_000, nearest="a" * 2_000_000)])
        before = Path(name).read_bytes()
        with files_limited_to(len(before) + 50):
            settle(output, [pulse(4), pulse(6)])
        assert (Path(name).read_bytes() == before, output.status().left_out) == (True, {"pulse": 2})
        assert output.trouble == f"cannot write to {name}: File too large"
        settle(output, [pulse(7)])
        wait_for(lambda: not output.trouble, 10)
    assert output.status().sent == 2


def test_events_wait_for_a_full_disk_and_a_run_on_a_file_fails_aloud():
    Path("out.jsonl").symlink_to("/dev/full")
    with pytest.raises(InputError, match="No space left"), reporting("out.jsonl", live=False) as output:
        output.offer([pulse(0)])
    with reporting("out.jsonl") as output:
        settle(output, [pulse(0), event(1)])
        assert "No space left" in output.trouble
        Path("out.jsonl").unlink()
        wait_for(lambda: output.status().sent and not output.trouble, 10)
    assert ([each["seq"] for each in records(Path("out.jsonl").read_text())], output.status().dropped) == ([1], 1)


def test_a_disk_that_turns_read_only(monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with reporting("out.jsonl") as output:
        for name in ("os.ftruncate", "edgeosr.runtime.outputs.report_file.write_all"):
            monkeypatch.setattr(name, read_only)
        monkeypatch.setattr("edgeosr.runtime.outputs.holdover.write_atomically", read_only)
        settle(output, [pulse(0), event(1)])
    assert output.trouble == "cannot write to out.jsonl: Read-only file system"
    assert (output.status().sent, output.status().dropped, output.status().held) == (0, 1, 1)


def test_a_serial_port_that_is_unplugged_and_plugged_in_again():
    def plug(address):
        Path("port").unlink(missing_ok=True)
        Path("port").symlink_to(parse_address(address).place)

    with serial_port() as (second, second_address), contextlib.ExitStack() as plugged:
        plug(plugged.enter_context(serial_port())[1])
        with reporting(f"serial://{Path('port').absolute()}?baud=921600") as output:
            Path("port").unlink()
            plugged.close()
            settle(output, [pulse(0), event(1)])
            assert output.trouble.startswith("cannot write to serial://")
            plug(second_address)
            wait_for(lambda: output.status().sent and not output.trouble, 10)
        assert ([each["seq"] for each in records(drain(second, 0.05))], output.status().dropped) == ([1], 1)


@pytest.mark.parametrize("live", [True, False])
def test_an_absent_listener_is_trouble_until_one_comes(live):
    with udp_port() as (own, url):
        where = own.getsockname()
    with reporting(url, live) as output, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as ear:
        output.offer([pulse(0)])
        assert wait_for(lambda: output.trouble, 10) == f"cannot write to {url}: nobody is listening there"
        ear.bind(where)
        output.offer([pulse(1)])
        wait_for(lambda: not output.trouble, 10)
    assert (output.status().sent, output.status().dropped) == (1, 1)


def test_a_pipe_that_stalls_and_then_closes_is_trouble_where_there_are_other_outputs(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        with delivering(Output(address := parse_address("-"), open_sink(address, None, None), False)) as output:
            try:
                output.offer([*map(pulse, range(1000)), event(1000)])
                assert wait_for(lambda: output.trouble, 10).startswith("standard output has taken nothing for")
            finally:
                os.close(reader)
    assert (output.trouble, output.status().dropped) == ("cannot write to standard output: Broken pipe", 1001)


def test_what_a_stalled_output_has_in_hand_at_the_end_is_held_or_counted(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(writer, "w") as pipe, os.fdopen(reader) as far_end:
        monkeypatch.setattr(sys, "stdout", pipe)
        with reporting("-") as output:
            output.offer([*map(pulse, range(3000)), event(3000)])
            wait_for(lambda: output.trouble, 10)
            output.abandon()
            for _ in range(2048):
                far_end.readline()
    assert (output.status().sent, output.status().left_out, output.status().held) == (0, {"pulse": 3000}, 1)


def test_a_daemon_whose_only_output_is_a_closed_pipe_ends():
    options = "--input", "udp://127.0.0.1:0", "--precision", "fp32", "--config", "config.toml"
    Path("config.toml").write_text("heartbeat_s = 0.1")
    with daemon(*options, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        first = next(each for each in map(json.loads, running.process.stdout) if each["type"] == "heartbeat")
        running.process.stdout.close()
        assert running.process.wait(60) == 2
        assert b"standard output was closed" in running.process.stderr.read()
    assert {"input_rate", "noise_dbfs", "clipped_share", "counters", "latency_ms", "left_out"} <= set(first)
