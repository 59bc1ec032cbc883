"""Real sockets and ports, read through the same addresses as the daemon's."""

import _thread
import os
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
import zmq
from helpers import chirp_train, command_here, daemon, pulses_in, records, run_here, serial_port, wait_for
from receivers import CI8, START_S, RtlServer, difi_context, difi_data, numbered, packed, tagged

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.config import Config
from edgeosr.runtime.control.local import daemon_status
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.serving import serve
from edgeosr.runtime.sources.opening import open_source
from edgeosr.wire.samples import SampleFramer

BYTES = {"format": "cu8", "rate": 1e6}
# Eight bits, so that every format holds them exactly.
LEVELS = np.rint(chirp_train(6)[:32_000].view(np.float32) * 2000).astype(np.int16)
SAMPLES = (LEVELS / np.float32(128)).astype(np.float32).view(np.complex64)
CU8 = (LEVELS + 128).astype(np.uint8).tobytes()


class Reading:
    """A source, read in a thread as the daemon would."""

    def __init__(self, url, stack, **stated):
        self.counters, self.chunks, links, done = Counters(), [], SerialLinks(), threading.Event()
        stack.callback(links.close)
        self.source = open_source(parse_address(url), Stated(**stated), False, self.counters, links, print, stack)

        def read():
            for item in self.source.inputs:
                self.chunks += [item] if item else []
                if done.is_set():
                    return

        reading = stack.enter_context(ThreadPoolExecutor(1)).submit(read)
        stack.callback(lambda: (done.set(), reading.result()))

    def samples(self, count):
        wait_for(lambda: sum(each.count for each in self.chunks) >= count, 30)
        return np.concatenate([each.format.to_float(each.values) for each in self.chunks])


@pytest.fixture
def stack():
    with ExitStack() as own:
        yield own


def port_of(name):
    return int(name.rpartition(":")[2])


def send(name, datagrams):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
        for each in datagrams:
            own.sendto(each, ("127.0.0.1", port_of(name)))
            time.sleep(0.0005)


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def counted(name):
    return daemon_status(Path("state")).counters[name]


def served(url, act, **settings):
    """The pulses that a daemon in this process reports while `act` is given its input's name."""
    ended = threading.Event()

    def operate():
        if (status := wait_for(lambda: ended.is_set() or daemon_status(Path("state")))) is not True:
            try:
                act(status.input)
            finally:
                wait_for(lambda: Path("live.jsonl").stat().st_size)  # Its first heartbeat: signals now stop it.
                _thread.interrupt_main()

    Path("live.jsonl").unlink(missing_ok=True)
    with ThreadPoolExecutor(1) as pool:
        operating = pool.submit(operate)
        try:
            serve(Config(url, "live.jsonl", state="state", precision="fp32", keep_mb=0, **settings))
        finally:
            ended.set()
        operating.result()
    return pulses_in(records(Path("live.jsonl").read_text()))


def publisher(stack, port="*"):
    """This kind of socket hears of subscriptions, so a test can wait for one."""
    stack.callback((context := zmq.Context()).destroy, linger=0)
    own = context.socket(zmq.XPUB)
    own.rcvtimeo = 60_000
    own.bind(f"tcp://127.0.0.1:{port}")
    return own, f"zmq://127.0.0.1:{port_of(own.last_endpoint.decode())}"


def over_udp(url, datagrams, **settings):
    return lambda _: (url, lambda name: send(name, datagrams), settings)


def over_zeromq(stack):
    own, url = publisher(stack)
    messages = [tagged(index * 500, each) for index, each in enumerate(pieces(SAMPLES.tobytes(), 4000))]
    return url, lambda _: (own.recv(), *map(own.send, messages)), {"format": "cf32_le", "rate": 1e6}


def over_rtl_tcp(stack):
    server = stack.enter_context(closing(RtlServer()))
    return server.url, lambda _: (server.accept(), server.client.sendall(CU8)), {"rate": 1e6}


SWAPPED = LEVELS.reshape(-1, 2)[:, ::-1].ravel()
FRAMES = list(SampleFramer(1400).frames(Chunk(SWAPPED.astype("i1"), sample_format("ci8"), 0, 1e6)))
WAYS = {
    "big-endian": over_udp("udp://:0", pieces((LEVELS << 8).astype(">i2").tobytes(), 1471), format="ci16_be", rate=1e6),
    "inverted frames": over_udp("udp://:0", FRAMES, inverted=True),
    "12-bit difi": over_udp(
        "difi://:0", [*difi_data(packed(LEVELS << 4, 12), 1200, 400), difi_context(payload=0xA00002CB)]
    ),
    "inverted difi": over_udp(
        "vita49://:0", [difi_context(1e6, 0, CI8, 0x04004000), *difi_data(packed(SWAPPED, 8), 800, 400)]
    ),
    "gr-difi": over_udp(
        "difi://:0", [difi_context(), *difi_data((LEVELS << 8).tobytes(), 1600, 400)], format="ci16_le"
    ),
    "gnu radio": over_udp("udp://:0?header=seq+size", numbered(CU8, 1455, 16), **BYTES),
    "zeromq": over_zeromq,
    "rtl_tcp": over_rtl_tcp,
}


def test_the_same_samples_give_the_same_reports_through_every_input(stack):
    def essence(pulses):
        return [
            {name: value for name, value in each.items() if name not in ("time", "boot", "seq", "emitter")}
            for each in pulses
        ]

    assert len(expected := essence(pulses_in(run_here(SAMPLES, keep_mb=0)))) == 6
    for way, prepare in WAYS.items():
        url, play, settings = prepare(stack)
        pulses = served(
            url, lambda name, play=play: (play(name), wait_for(lambda: counted("samples_in") == 32_000)), **settings
        )
        assert essence(pulses) == expected, way


def test_a_real_flow_graph_is_read_through_each_of_its_sinks(stack):
    python = Path("/usr/bin/python3")
    if not Path("/usr/lib/python3/dist-packages/gnuradio").is_dir():
        pytest.skip("GNU Radio is not installed")
    SAMPLES.tofile("samples.cf32")
    stated = {"format": "cf32_le", "rate": 1e6}
    # With its third header, the UDP sink of GNU Radio 3.10.5 crashes its own process.
    readings = [Reading(f"udp://:0?header={header}", stack, **stated) for header in ("none", "seq")]
    command = [python, "-I", Path(__file__).parents[1] / "flow_graph.py", "samples.cf32"]
    command += [str(port_of(each.source.name)) for each in readings]
    graph = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env={"HOME": Path.cwd()}
    )
    stack.enter_context(graph)
    stack.callback(graph.kill)
    plain, keyed = graph.stdout.readline().decode().split()
    readings += [Reading(f"zmq://127.0.0.1:{where}", stack, **stated) for where in (plain, f"{keyed}?key=iq")]
    for each in readings:
        samples = each.samples(70_000)[:70_000]
        phases = np.flatnonzero(samples[0] == SAMPLES)  # A subscriber joins when it can.
        (phase,) = (at for at in phases if np.array_equal(samples, np.resize(np.roll(SAMPLES, -at), 70_000)))
        assert (each.counters.samples_lost, each.counters.packets_bad, each.source.trouble()) == (0, 0, None)
    since_tags = [each for each in readings[-1].chunks if each.sample + phase >= 32_000]
    assert {each.frequency for each in since_tags} == {1e9, 2e9}
    for each in since_tags:
        item = (each.sample + phase) % 32_000
        assert each.time_ns == START_S * 10**9 + 250_000_000 + 1000 * item
        assert each.frequency == (1e9 if item + each.count <= 30_000 else 2e9)


def test_a_publisher_may_be_late_and_may_come_back(stack):
    with ExitStack() as earlier:
        _, url = publisher(earlier)
    reading = Reading(f"{url}?key=iq", stack, **BYTES)
    for turn in (1, 2):
        assert "no ZeroMQ publisher" in wait_for(reading.source.trouble)
        with ExitStack() as running:
            own, _ = publisher(running, port_of(url))
            own.recv()
            for key in (b"iq2", b"iq"):
                own.send_multipart([key, CU8[:200]])
            assert len(reading.samples(100 * turn)) == 100 * turn
            wait_for(lambda: not reading.source.trouble())
    assert [(each.sample, each.gap) for each in reading.chunks] == [(0, True), (100, True)]
    assert reading.counters.packets_skipped == 2


def test_rtl_tcp_is_awaited_tuned_and_tuned_again_when_it_returns(stack):
    server = stack.enter_context(closing(RtlServer()))
    reading = Reading(f"{server.url}?gain=28.5&ppm=-3", stack, rate=1e6, frequency=433.92e6)
    settings = [(3, 1), (4, 285), (5, 2**32 - 3)]
    assert "refused" in wait_for(reading.source.trouble)
    server.accept()
    assert server.commands(5) == [(2, 1_000_000), (1, 433_920_000), *settings]
    server.client.sendall(CU8[:201])
    reading.samples(100)
    wait_for(lambda: not reading.source.trouble())
    reading.source.dial.turn(frequency=868e6)
    assert server.commands(1) == [(1, 868_000_000)]
    server.client.close()
    server.accept()
    assert server.commands(5) == [(2, 1_000_000), (1, 868_000_000), *settings]
    server.client.sendall(CU8[200:400])
    np.testing.assert_array_equal(reading.samples(200), SAMPLES[:200])
    assert [(each.gap, each.frequency) for each in reading.chunks] == [(True, 433.92e6), (True, 868e6)]
    assert reading.counters == Counters(bytes_skipped=1, input_errors=2)


def test_a_serial_port_may_be_plugged_in_late_and_again(stack):
    link = Path("ttyUSB0").absolute()
    reading = Reading(f"serial://{link}", stack, **BYTES)
    for turn in (1, 2):
        assert "ttyUSB0 cannot be read" in wait_for(reading.source.trouble)
        with serial_port() as (line, url):
            link.symlink_to(parse_address(url).place)
            wait_for(lambda: not reading.source.trouble())
            os.write(line, CU8[:201])
            reading.samples(100 * turn)
            link.unlink()
    np.testing.assert_array_equal(reading.samples(200), np.tile(SAMPLES[:100], 2))
    assert [each.gap for each in reading.chunks] == [True, True]


@pytest.mark.parametrize(
    ("url", "stated", "datagrams", "advice"),
    [
        ("udp://:0", BYTES, difi_data(CU8[:1200], 400, 100), "write --input difi://127.0.0.1:"),
        ("udp://:0", {}, [difi_context()], "write --input difi://"),
        ("udp://:0", BYTES, FRAMES[:3], "with no --format"),
        ("udp://:0", BYTES, numbered(CU8[:1200], 400), "?header=seq,"),
        ("udp://:0?header=seq", BYTES, numbered(CU8[:1200], 400, 16), "?header=seq-size"),
        ("udp://:0?header=seq", BYTES, pieces(CU8[:1200], 400), "header=none"),
        ("difi://:0", {}, pieces(CU8[:1200], 400), "not one whole VITA 49 packet"),
    ],
    ids=range(7),
)
def test_datagrams_of_another_kind_are_kept_out_and_named(stack, url, stated, datagrams, advice):
    reading = Reading(url, stack, **stated)
    send(reading.source.name, datagrams)
    assert advice in wait_for(reading.source.trouble, 30)
    assert sum(each.count for each in reading.chunks) <= 204  # One numbered datagram alone looks like samples.


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"output": "difi://:5000"}, "do not go by difi"),
        ({"output": "udp://:5000?header=seq"}, "can only be an input"),
        ({"control": "zmq://:5000"}, "can only be an input"),
        ({"input": "zmq://:5000"}, "give --format"),
        ({"input": "udp://:0?header=chdr"}, "none, seq or seq-size"),
        ({"input": "difi://:0?clok=host"}, "use clock"),
        ({"input": "difi://127.0.0.1"}, "write difi://HOST:PORT"),
        ({"input": "rtl_tcp://"}, "give --rate"),
        ({"input": "rtl_tcp://?gain=loud", "rate": 1e6}, "gain is auto"),
        ({"input": "rtl_tcp://", "rate": 1e6, "frequency": 9e9}, "4.29e9"),
        ({"channel": 2}, "leave that option out"),
    ],
)
def test_a_wrong_address_is_refused_by_name(settings, named):
    with pytest.raises(InputError, match=named):
        serve(Config(**{"input": "udp://:0", "state": "state"} | settings))


def test_a_retune_holds_until_it_is_reset_or_its_option_changes():
    def tune(*options):
        return command_here("tune", "--state", "state", *options)

    def centres(*turns, frequency=1e9):
        """In GHz, of one pulse that is sent after each turn."""

        def act(name):
            for done, turn in enumerate(turns, 1):
                assert "The daemon is tuned to" in tune(*turn)
                send(name, pieces(CU8[:12_000], 1000))
                wait_for(lambda done=done: counted("samples_in") == 6000 * done)

        return [round(each["frequency_hz"] / 1e9) for each in served("udp://:0", act, frequency=frequency, **BYTES)]

    assert "will start from 2,000,000,000 Hz" in tune("--frequency", 2e9)
    assert centres((), ("--frequency", 3e9)) == [2, 3]
    assert centres((), ("--reset",), ("--frequency", 4e9)) == [3, 1, 4]
    assert centres((), frequency=5e9) == [5]
    with pytest.raises(InputError, match="not a sample rate"):
        tune("--rate", 0)


def test_the_simulator_stands_in_for_a_difi_receiver():
    with daemon("--input", "difi://:0", "--output", "out.jsonl") as running:
        command_here("simulate", "radar", "--snr", 10, "--pulses", 10, "--speed", 0.02, "--out", running.input)
        wait_for(lambda: running.status().counters["samples_in"])
        running.stop()
    command_here("simulate", "radar", "--snr", 10, "--pulses", 10, "--out", "same")
    serve(Config("same.sigmf-meta", "same.jsonl", state="state"))
    live, saved = (pulses_in(records(Path(name).read_text())) for name in ("out.jsonl", "same.jsonl"))
    assert len(saved) == 10
    for name in ("sample", "frequency_hz"):
        assert [each[name] for each in live] == pytest.approx([each[name] for each in saved], abs=0.5)
