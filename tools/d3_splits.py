"""Train the compact model on each D3-like split, and try its bundle through the daemon's detector.

    python tools/d3_splits.py WORK

A bundle that is already in WORK is not made again.
"""

import argparse
import subprocess
from pathlib import Path

from qualifying.hearing import DETECTED, EDGEOSR, hear, outcomes
from qualifying.streams import streams
from qualifying.tables import table
from reproduction.grid import Split, d3_splits, saved_recipe

from edgeosr.evaluation.measures import measure

PER_CLASS = 1000


def figures(split: Split, work: Path, minutes: float) -> list[str]:
    run, bundle, recipe = work / split.name, work / f"{split.name}.eosr", split.source
    train = ["train", saved_recipe(split, work), f"--minutes={minutes}", f"--out={run}"]
    export = ["export", run, "--target=cpu", "--calibration-pulses=3000", f"--out={bundle}"]
    for command in () if bundle.exists() else (train, export):
        subprocess.run([*EDGEOSR, *command], check=True, stdout=subprocess.DEVNULL)
    labels = [*recipe.known, *recipe.unknown]
    (heard,) = hear(str(bundle), streams(recipe, labels, PER_CLASS * len(labels), 1), DETECTED)
    found = measure(outcomes(str(bundle), heard), len(recipe.known))
    shares = found.accuracy.value, found.false_reject.value, found.rejection.value, found.aus or 0
    return [", ".join(recipe.unknown), *(f"{100 * each:.1f}" for each in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=3)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = [figures(split, arguments.work, arguments.minutes) for split in d3_splits()]
    print(
        table(f"{PER_CLASS:,} pulses of each class.", ["Unknown", "Accuracy", "False reject", "Rejection", "AUS"], rows)
    )


if __name__ == "__main__":
    main()
