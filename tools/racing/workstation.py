"""The other commands: how they grow with their input, and how soon training gets there."""

from argparse import Namespace

import numpy as np
from helpers import chirp, json_of, noise, save_sigmf, traffic, with_pulses
from qualifying.tables import table

from edgeosr.benchmark.timing import time_command

_SPACING, _COUNT, _CHIPS = 5000, 600, 30


def _timed(*arguments: object) -> str:
    return "{:.1f} s, {:,.0f} MB".format(*time_command(list(map(str, arguments))))


def _coded(name: str, classes: int, per_class: int) -> str:
    """A recording in which each class is a random code of four phases."""
    rng = np.random.default_rng(0)
    codes = np.repeat(1j ** rng.integers(4, size=(classes, _CHIPS)), _COUNT // _CHIPS, 1)
    numbers = np.tile(np.arange(classes), per_class)
    starts = 20_000 + _SPACING * np.arange(len(numbers))
    pulses = (codes[each] * chirp(_COUNT, rng.uniform(-0.3, 0.3), rng.uniform(3, 20), sweep=0) for each in numbers)
    samples = with_pulses(noise(starts[-1] + _SPACING), *zip(starts, pulses, strict=True))
    return save_sigmf(name, samples, [(int(at), _COUNT, f"c{each}") for at, each in zip(starts, numbers, strict=True)])


def growth(arguments: Namespace) -> str:
    columns = []
    for name, classes, per_class in (("usual", 10, 100), ("tenfold", 10, 1000), ("many", 100, 100)):
        data, times, bundle = _coded(name, classes, per_class), per_class // 100, f"{name}.eosr"
        new = save_sigmf(f"{name}-new", *traffic(["wobble"] * 20 * times))
        simulated = _timed("simulate", "radar", f"--pulses={2500 * times}", f"--out={name}-simulated")
        columns.append(
            {
                "`simulate`, 2,500 pulses in 50 million samples": simulated if classes == 10 else "",
                "`inspect`": _timed("inspect", data),
                "`train --minutes 0.5`": _timed("train", data, "--minutes=0.5", f"--out={name}-run"),
                "`export`": _timed("export", f"{name}-run", "--target=jetson-orin", f"--out={bundle}"),
                "`evaluate`": _timed("evaluate", bundle, data),
                "`evaluate --detect`": _timed("evaluate", bundle, data, "--detect"),
                "`install`": _timed("install", bundle, f"--state={name}-state"),
                "`run`": _timed("run", f"--input={data}", f"--output={name}.jsonl", f"--state={name}-state"),
                "`enroll`, 20 pulses": _timed("enroll", "new", new, "--anyway", f"--state={name}-state"),
            }
        )
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return table("Growth", ["Command", "10 classes of 100 pulses", "Ten times as much", "100 classes of 100"], rows)


def training(arguments: Namespace) -> str:
    taken = _timed("train", "lpi11-d1", f"--minutes={4.9 * arguments.scale}", "--out=run")
    accuracy = json_of("evaluate", "run", "lpi11-d1", "--snr=-6", "--pulses=11000")["overall"]["accuracy"]
    return f"Training on lpi11-d1: {taken}. Accuracy at -6 dB: {accuracy}\n"
