"""Run every kernel through PyCUDA against the CPU's front end, and time it beside torch and CuPy.

    python tools/gpu_check.py [--out FILE.json]

It needs edgeosr, PyCUDA and NVRTC. Where TensorRT is installed, it also builds, tests and times the engines of the
shipped bundles. The results are saved as they come. The exit code is 1 if any check fails; slowness is only reported.
"""

import argparse
import contextlib
import importlib.util
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from array_front_end import ArrayFrontEnd
from msgspec.structs import asdict

from edgeosr.benchmark.agreement import cases, compare
from edgeosr.board.host import read_host
from edgeosr.bundle.file import open_bundle, shipped_bundles
from edgeosr.dsp.cuts import make_cuts
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.kernels.cubins import cubin_for
from edgeosr.dsp.settings import FrontEnd, PulseView
from edgeosr.errors import InputError
from edgeosr.files import write_json
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.gpu.identity import NoGpu, find_device, tensorrt_version
from edgeosr.selection.chooser import Chooser
from edgeosr.signals.recipe import load_recipe, with_snr
from edgeosr.signals.scenes import random_pulses, scenes

FORMAT, SETTINGS = sample_format("ci16_le"), FrontEnd(PulseView(384))
COUNT, MARGIN, UNIQUE = 300, 64, 256
STREAM_SAMPLES = (1 << 14, 1 << 20)


def median_us(work: Callable[[], object], seconds: float) -> float:
    """Each `work` waits for its own results. The first call, which may compile, is not timed."""
    work()
    times = []
    while sum(times) < seconds:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return round(1e6 * float(np.median(times)), 1)


def pulse_batch(pulses: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of int16 values, each a pulse with its margins; and their cuts."""
    recipe, rng = with_snr(load_recipe("lpi11"), 6), np.random.default_rng(0)
    drawn = scenes(recipe, itertools.islice(random_pulses(recipe, rng), UNIQUE), rng)
    rows = [scene.samples[start - MARGIN : start + COUNT + MARGIN] for scene in drawn for start in scene.starts]
    values = np.resize(FORMAT.from_float(np.array(rows)), (pulses, 2 * (COUNT + 2 * MARGIN)))
    cuts = make_cuts(np.arange(pulses) * (COUNT + 2 * MARGIN) + MARGIN, np.full(pulses, COUNT), 1.0)
    cuts["first"], cuts["last"] = cuts["start"] - MARGIN, cuts["start"] + COUNT + MARGIN
    return values, cuts


def baselines(most_pulses: int) -> Iterator[tuple[str, ArrayFrontEnd, Callable]]:
    """Each library that is installed, with its way of bringing an array to the host."""
    sizes = COUNT, MARGIN, SETTINGS.view.length, most_pulses
    if importlib.util.find_spec("torch"):
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        front_end = ArrayFrontEnd(torch, lambda array: torch.from_numpy(array).to(device), *sizes)
        yield "torch" if device == "cuda" else "torch on the CPU", front_end, lambda array: array.cpu().numpy()
    if importlib.util.find_spec("cupy"):
        import cupy

        yield "CuPy", ArrayFrontEnd(cupy, cupy.asarray, *sizes), cupy.asnumpy


def baseline_error(baseline: ArrayFrontEnd, to_host: Callable, pulses: int) -> float:
    """A baseline that computed something else would prove nothing. Tiles and band powers are both about 1."""
    values, cuts = pulse_batch(min(pulses, UNIQUE))
    reference = CpuFrontEnd(SETTINGS)
    tiles = reference.prepare(reference.hold(values.ravel(), FORMAT, 0), cuts)[1].values
    stream = np.resize(values, 2 * STREAM_SAMPLES[0])
    reference.restart(FORMAT)
    powers = reference.push(stream)
    tile_error = np.quantile(np.abs(to_host(baseline.pulses(values)[0]) - tiles).max(axis=(1, 2)), 0.9)
    return float(max(tile_error, np.abs(to_host(baseline.band_powers(stream)) - powers).max() / powers.mean()))


def time_ours(gpu, cubin: bytes, mapped: bool, batches: list[int], seconds: float) -> dict[str, float]:
    """From samples on the host to measurements on the host and tiles on the GPU, through the daemon's own calls."""
    from edgeosr.recognition.backends.gpu.front_end import CudaFrontEnd
    from edgeosr.recognition.backends.gpu.readback import Readback

    front_end = CudaFrontEnd(gpu, SETTINGS, cubin, mapped, max(batches))
    sink = gpu.make(lambda: Readback(front_end.viewing, max(batches), SETTINGS.view.shape))

    def pulses(values: np.ndarray, cuts: np.ndarray) -> None:
        gpu.run(sink.draw(front_end.prepare(front_end.hold(values.ravel(), FORMAT, 0), cuts)[1], fetch=False))

    times = {f"{size} pulses": median_us(partial(pulses, *pulse_batch(size)), seconds) for size in batches}
    front_end.restart(FORMAT)
    times |= time_streams(front_end.push, seconds)
    gpu.free(sink)
    front_end.close()
    return times


def time_streams(band_powers: Callable, seconds: float) -> dict[str, float]:
    values = pulse_batch(UNIQUE)[0]
    return {
        f"{size} samples": median_us(partial(band_powers, np.resize(values, 2 * size)), seconds)
        for size in STREAM_SAMPLES
    }


def time_baseline(baseline: ArrayFrontEnd, to_host: Callable, batches: list[int], seconds: float) -> dict[str, float]:
    def pulses(values: np.ndarray) -> None:
        to_host(baseline.pulses(values)[1])

    times = {f"{size} pulses": median_us(partial(pulses, pulse_batch(size)[0]), seconds) for size in batches}
    return times | time_streams(lambda values: to_host(baseline.band_powers(values)), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--pulses", type=int, default=3000, help="in each simulated case of the comparison")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 64, 4096])
    parser.add_argument("--seconds", type=float, default=1, help="for each timing")
    parser.add_argument("--bundles", nargs="*", default=shipped_bundles(), help="whose engines to try")
    arguments = parser.parse_args()
    device, failures = find_device(), []
    results: dict[str, dict] = {"machine": {"gpu": device, "host": read_host()}}

    def note(part: str, name: str, value: object, passed: bool = True) -> None:
        print(f"{'ok  ' if passed else 'FAIL'} {part}, {name}: {value}", flush=True)
        results.setdefault(part, {})[name] = value
        failures.extend([] if passed else [name])
        write_json(arguments.out, results)

    from edgeosr.recognition.backends.gpu.thread import GpuThread

    print(device)
    with tempfile.TemporaryDirectory() as folder:
        cubin = cubin_for(device.sm, device.cuda // 1000, Path(folder)).read_bytes()
        modes = {"mapped": True, "copied": False}
        with contextlib.closing(GpuThread()) as gpu:
            for mode, mapped in modes.items():
                for case in cases(arguments.pulses):
                    agreement = compare(case, gpu, cubin, mapped)
                    figures = {name: value for name, value in agreement._asdict().items() if name != "case"}
                    note("agreement", f"{case.name}, {mode}", figures, agreement.holds)
                note(
                    "microseconds",
                    f"edgeosr, {mode}",
                    time_ours(gpu, cubin, mapped, arguments.batches, arguments.seconds),
                )
        rivals = []
        for name, baseline, to_host in baselines(max(arguments.batches)):
            error = baseline_error(baseline, to_host, max(arguments.batches))
            note("baseline error", name, error, error < 0.05)
            rivals.append(time_baseline(baseline, to_host, arguments.batches, arguments.seconds))
            note("microseconds", name, rivals[-1])
        ours = results["microseconds"]["edgeosr, mapped" if device.shares_memory else "edgeosr, copied"]
        for work in ours if rivals else ():
            note("times the fastest baseline", work, round(min(each[work] for each in rivals) / ours[work], 2))
        try:
            note("tensorrt", "version", tensorrt_version())
        except NoGpu as absence:
            note("tensorrt", "not run", str(absence))
        else:
            with Chooser("tensorrt", None, Path(folder)) as chooser:
                for name in arguments.bundles:
                    for trial in chooser.choose(open_bundle(name)).trials:
                        note("tensorrt", f"{name} {trial.precision}", asdict(trial), trial.outcome == "passed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"gpu_check: {error}")
