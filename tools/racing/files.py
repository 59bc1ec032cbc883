"""Whole commands on files, beside the baselines on the same files."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
from helpers import COMMAND, edgeosr, pulses_in, records
from qualifying.tables import table

from edgeosr.benchmark import workloads
from edgeosr.benchmark.timing import time_command
from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.merging import merged
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.signals.recipe import load_recipe, with_snr

from . import stock

_ROUNDS, _LEAD, _COUNT = 3, 128, 300


def run_once(path: Path, *options: object) -> tuple[float, float]:
    """Seconds and peak megabytes. Each run begins with no kept pulses, which is when keeping costs most."""
    os.sync()  # Or the kernel would be writing the input to disk meanwhile.
    for stale in (*Path("state").glob("pulses.sqlite*"), *Path().glob("ours.jsonl")):
        stale.unlink()
    return time_command(["run", f"--input={path}", "--output=ours.jsonl", "--state=state", *map(str, options)])


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _agreement() -> tuple[int, float]:
    """Our reports, and the share of them that Stock has too, with the same class, which shows that it works."""
    ours, theirs = (pulses_in(records(Path(name).read_text())) for name in ("ours.jsonl", "stock.jsonl"))
    named = {(each["sample"] // 64 + near, each["nearest"]) for each in theirs for near in (-1, 0, 1)}
    return len(ours), np.mean([(each["sample"] // 64, each["nearest"]) in named for each in ours])


def _race(workload: workloads.Workload) -> tuple[list[object], float]:
    """A row of the table, and our pulses a second."""
    rival = [sys.executable, stock.__file__, open_bundle("radar").path, workload.path, "stock.jsonl"]
    rival += workload.options[-1:]
    rounds = [
        (*run_once(workload.path, *workload.options), timed(lambda: subprocess.run(rival, check=True)))
        for _ in range(_ROUNDS)
    ]
    (seconds, peak_mb, stock_s), (count, agreement) = np.median(rounds, 0), _agreement()
    assert count >= 0.99 * workload.pulses, f"only {count} of {workload.pulses} pulses were reported"
    spread = "{:.2f} to {:.2f}".format(*np.sort(rounds, 0)[[0, -1], 0])
    pace = f"{workload.signal_s / seconds:.2f}" if workload.signal_s else ""
    row = [workload.name, f"{count:,}", f"{seconds:.2f} ({spread})", f"{count / seconds:,.0f}", pace, f"{peak_mb:.0f}"]
    return [*row, f"{stock_s:.2f}", f"{stock_s / seconds:.2f}", f"{agreement:.0%}"], count / seconds


def _front_ends(batch) -> tuple[float, float]:
    """Microseconds a pulse on one core, from stored values to tiles and measurements: ours, and Stock's."""
    settings, count = open_bundle("radar").manifest.front_end, len(batch.places)
    cutter, rows = Cutter(settings, CpuFrontEnd(settings)), batch.values.reshape(count, -1)
    works = lambda: list(cutter.cut_all([batch])), lambda: stock.front_end(rows, _LEAD, _COUNT, settings.view.length)
    return 1e6 * np.median([[timed(work) for work in works] for _ in range(200)], 0) / count


def baselines(arguments: Namespace) -> str:
    from . import paper

    here, scale = Path(), arguments.scale
    races = [_race(workloads.pre_cut(here, round(scale * count))) for count in (30_000, 300_000)]
    for recipe, seconds in (("lpi11", 2), ("lpi11", 20), ("radar", 10)):
        races.append(_race(workloads.stream(here, recipe, scale * seconds)))
    simulation = Simulation(with_snr(load_recipe("lpi11"), 6), sample_format("ci16_le"), seed=2, pulses=stock.BATCH)
    (batch,) = merged([each for each, _ in simulation.cut_pulses()])
    ours_us, stock_us = _front_ends(batch)
    pulses = stock.as_complex(batch.values.reshape(stock.BATCH, -1))[:, _LEAD:-_LEAD]
    papers = paper.pulses_per_s(pulses, seconds=15 * scale)
    header = ["Input", "Pulses", "Seconds", "Pulses/s", "Times real time", "Peak MB"]
    return table(
        f"Front end: {ours_us:.1f} µs a pulse, and Stock's {stock_us:.1f}, which is {stock_us / ours_us:.2f} times.\n"
        f"Paper: {papers:.1f} pulses/s. Ours is {races[1][1] / papers:,.0f} times that.",
        [*header, "Stock, seconds", "Times Stock", "Stock agrees"],
        [row for row, _ in races],
    )


def bursts(arguments: Namespace) -> str:
    """The test bursts end to end, which leaves almost no silence."""
    if not (arguments.ism and arguments.ism_bundle):
        return "Real bursts: not run; give --ism and --ism-bundle.\n"
    data, rows = b"".join(each.read_bytes() for each in sorted(arguments.ism.glob("test/*.sigmf-data"))), []
    for repeats in (3, 30):
        Path("bursts.cu8").write_bytes(data * repeats)
        options = "--format=cu8", "--rate=250e3", f"--bundle={arguments.ism_bundle}"
        seconds, peak_mb = np.median([run_once(Path("bursts.cu8"), *options) for _ in range(_ROUNDS)], 0)
        signal_s, count = repeats * len(data) / 2 / 250e3, len(pulses_in(records(Path("ours.jsonl").read_text())))
        rows.append([f"{signal_s:,.0f}", f"{count:,}", f"{seconds:.2f}", f"{signal_s / seconds:.0f}", f"{peak_mb:.0f}"])
    return table("Real bursts", ["Seconds of `cu8`", "Bursts", "Seconds", "Times real time", "Peak MB"], rows)


def start(arguments: Namespace) -> str:
    workload = workloads.stream(Path(), "lpi11", 0.1)
    command = [*COMMAND, "run", f"--input={workload.path}", *workload.options]

    def first_report_s(state: str) -> float:
        started = time.perf_counter()
        with subprocess.Popen([*command, f"--state={state}"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            next(line for line in run.stdout if json.loads(line)["type"] == "pulse")
            taken_s = time.perf_counter() - started
            run.stdout.read()
        return taken_s

    times = {
        "To the first report": [first_report_s("state") for _ in range(7)],
        "The same, with a new state folder": [first_report_s(f"new-{number}") for number in range(3)],
        "`--help`": [timed(lambda: edgeosr("--help")) for _ in range(7)],
    }
    return table("Start", ["", "Seconds"], [[name, f"{np.median(each):.2f}"] for name, each in times.items()])
