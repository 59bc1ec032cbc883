"""The benchmark: each workload, small and large, through `edgeosr run`, beside what bounds it."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct

from edgeosr.benchmark import workloads
from edgeosr.benchmark.timing import time_command
from edgeosr.benchmark.workloads import Workload
from edgeosr.bundle.file import Bundle
from edgeosr.dsp.views import Tiles
from edgeosr.field.state import State
from edgeosr.recognition.backends.onnx_network import OnnxNetwork, batch_size

_PULSES_PER_SECOND_OF_SIZE = 20_000
_SMALL = 0.1


class Result(Struct, frozen=True):
    """`read_s` is the time to read the input and do nothing with it."""

    workload: str
    pulses: int
    reports: int
    seconds: float
    read_s: float
    pulses_per_s: float
    times_real_time: float | None
    peak_mb: float


def network_alone(bundle: Bundle) -> float:
    """Tiles per second through ONNX Runtime in FP32, with no front end."""
    network = OnnxNetwork(bundle.graphs["fp32"])
    view = bundle.manifest.front_end.view
    values = np.random.default_rng(0).standard_normal((64 * batch_size(view), *view.shape), np.float32)
    started = time.perf_counter()
    network.infer(Tiles(values, np.ones(len(values), np.int64)))
    return len(values) / (time.perf_counter() - started)


def _time(workload: Workload, options: list[str]) -> Result:
    started = time.perf_counter()
    with workload.path.open("rb", buffering=0) as file:
        while file.read(1 << 21):
            pass
    read_s = time.perf_counter() - started
    folder = workload.path.parent
    reports = folder / "reports.jsonl"
    arguments = [*options, "--input", str(workload.path), "--output", str(reports), "--state", str(folder)]
    seconds, peak_mb = time_command(["run", *arguments, *workload.options])
    with reports.open("rb") as lines:
        count = sum(line.startswith(b'{"type":"pulse"') for line in lines)
    reports.unlink()
    workload.path.unlink()
    pace = workload.signal_s / seconds if workload.signal_s else None
    return Result(workload.name, workload.pulses, count, seconds, read_s, count / seconds, pace, peak_mb)


def run_suite(options: list[str], seconds: float, state: State) -> Iterator[Result]:
    """`options` go to every run, and `state` lends its engines."""
    with tempfile.TemporaryDirectory() as name:
        state.lend_cache(folder := Path(name))
        for size in (_SMALL * seconds, seconds):
            yield _time(workloads.pre_cut(folder, round(size * _PULSES_PER_SECOND_OF_SIZE)), options)
        for recipe, size in (("lpi11", _SMALL * seconds), ("lpi11", seconds), ("radar", seconds)):
            yield _time(workloads.stream(folder, recipe, size), options)
