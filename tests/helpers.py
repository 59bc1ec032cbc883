"""Signals written from their formulae, apart from the simulator, and ways to run the real command."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import time
import tty
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from edgeosr.cli.main import app
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.inputs import Chunk
from edgeosr.dsp.settings import Detection, FrontEnd, PulseView
from edgeosr.errors import InputError
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import DESCRIPTION, Cutter
from edgeosr.runtime.config import Config
from edgeosr.runtime.control.local import daemon_status
from edgeosr.runtime.serving import serve

FIXTURES = Path(__file__).with_name("fixtures")
SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
COMMAND = [sys.executable, "-m", "edgeosr"]
NOISE = 0.003


def noise(count, seed=0):
    values = np.random.default_rng(seed).standard_normal(2 * count) * NOISE / np.sqrt(2)
    return values.astype(np.float32).view(np.complex64)


def chirp(count, carrier, snr_db, sweep=30):
    n = np.arange(count)
    return NOISE * 10 ** (snr_db / 20) * np.exp(1j * np.pi * (sweep * (n / count - 0.5) ** 2 + 2 * carrier * n))


def with_pulses(samples, *placed):
    for start, pulse in placed:
        samples[start : start + len(pulse)] += pulse
    return samples


def chirp_train(count=20):
    """Chirps of 600 samples, 15 dB above the noise, one every 5,000 samples from sample 3,000."""
    pulses = ((3000 + 5000 * index, chirp(600, 0.1, 15, sweep=60)) for index in range(count))
    return with_pulses(noise(5000 * count + 3000), *pulses)


def as_chunk(samples, sample=0, **more):
    return Chunk(samples.astype(np.complex64).view(np.float32), COMPLEX_FLOAT, sample, 1.0, **more)


def likeness(tile, other):
    """Correlation at the best phase."""
    one, another = (each[0] + 1j * each[1] for each in (tile, other))
    return abs(np.vdot(one, another)) / np.linalg.norm(one) / np.linalg.norm(another)


def cut(inputs, detection=None, view=None, expected=None):
    """The descriptions and the tiles of every pulse. Frequencies are in cycles per sample."""
    settings = FrontEnd(view or PulseView(128), detection or Detection(), expected)
    inputs = [as_chunk(inputs)] if isinstance(inputs, np.ndarray) else inputs
    batches = list(Cutter(settings, CpuFrontEnd(settings)).cut_all(inputs))
    pulses = np.concatenate([np.zeros(0, DESCRIPTION), *(batch.pulses for batch in batches)])
    return pulses, np.concatenate([batch.tiles.values for batch in batches] or [np.zeros(0)])


def save_sigmf(path, samples, annotations=(), rate=1e6, captures=None):
    """`annotations` are (start, count, label)."""
    samples.astype(np.complex64).tofile(f"{path}.sigmf-data")
    marks = [{"core:sample_start": s, "core:sample_count": n, "core:label": label} for s, n, label in annotations]
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": rate, "core:version": "1.2.0"},
        "captures": captures or [{"core:sample_start": 0}],
        "annotations": marks,
    }
    Path(f"{path}.sigmf-meta").write_text(json.dumps(meta))
    return f"{path}.sigmf-meta"


def edgeosr(*arguments, stdin=b"", code=0, seconds=300):
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=seconds)
    assert done.returncode == code, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return done


def json_of(*arguments):
    return json.loads(edgeosr(*arguments, "--json").stdout)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def pulses_in(every):
    return [record for record in every if record["type"] == "pulse"]


def refusal(*arguments, stdin=b""):
    """The line with which the command refuses."""
    return edgeosr(*arguments, stdin=stdin, code=2).stderr.decode().splitlines()[-1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class RunningDaemon:
    def __init__(self, process, state):
        self.process, self.state = process, state
        self.input = wait_for(lambda: process.poll() is not None or daemon_status(state)).input

    @property
    def address(self):
        return "127.0.0.1", int(self.input.rpartition(":")[2])

    def status(self):
        return daemon_status(self.state)

    def wait_for_pulses(self, count):
        wait_for(lambda: sum(self.status().counters[name] for name in ("known", "unknown")) >= count)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0


@contextlib.contextmanager
def daemon(*arguments, state="state", **popen):
    process = subprocess.Popen([*COMMAND, "run", "--state", str(state), *map(str, arguments)], **popen)
    try:
        yield RunningDaemon(process, Path(state))
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def udp_port():
    """A socket of our own on loopback, and its address as edgeosr takes it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        yield own, f"udp://127.0.0.1:{own.getsockname()[1]}"


@contextlib.contextmanager
def serial_port():
    """Our end of a pseudo-terminal, and the address of the other."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    try:
        yield ours, f"serial://{os.ttyname(theirs)}?baud=921600"
    finally:
        os.close(ours)
        os.close(theirs)


def drain(descriptor, quiet_s=0.3):
    data = b""
    while select.select([descriptor], [], [], quiet_s)[0]:
        data += os.read(descriptor, 1 << 16)
    return data


def wobble(count, carrier, snr_db, turns=3, depth=8):
    """Sinusoidal FM, which no shipped bundle knows."""
    return chirp(count, carrier, snr_db, sweep=0) * np.exp(
        1j * depth * np.sin(2 * np.pi * turns * np.arange(count) / count)
    )


def hops(count, carrier, snr_db):
    """Two tones in turn, which no shipped bundle knows either."""
    turns = np.cumsum(np.where(np.arange(count) * 9 // count % 2, 12, -12)) / count
    return chirp(count, carrier, snr_db, sweep=0) * np.exp(2j * np.pi * turns)


WAVEFORMS = {"LFM": lambda *shape: chirp(*shape, sweep=60), "wobble": wobble, "hops": hops}


def traffic(labels, seed=0):
    """A pulse of each of these waveforms in turn, every 4,000 samples from sample 20,000; and their annotations."""
    rng, starts = np.random.default_rng(seed), 20_000 + 4000 * np.arange(len(labels))
    pulses = [WAVEFORMS[label](600, rng.uniform(-0.3, 0.3), rng.uniform(6, 9)) for label in labels]
    samples = with_pulses(noise(starts[-1] + 4000, seed), *zip(starts, pulses, strict=True))
    return samples, [(int(start), 600, label) for start, label in zip(starts, labels, strict=True)]


def run_here(samples, **settings):
    """The records of a daemon that runs in this process, which is quicker than starting one."""
    Path("here.jsonl").unlink(missing_ok=True)
    serve(Config(save_sigmf("here", samples), "here.jsonl", **{"state": "state", "precision": "fp32"} | settings))
    return records(Path("here.jsonl").read_text())


def command_here(*arguments):
    """What a command prints, when it runs in this process. A refusal is raised."""
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False, standalone_mode=False).stdout


def refusal_here(*arguments):
    """As `refusal`, in this process, for commands that would spend seconds importing torch."""
    with pytest.raises(InputError) as refused:
        command_here(*arguments)
    return str(refused.value)
