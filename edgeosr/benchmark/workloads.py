"""The benchmark's inputs: a short simulation, repeated to the length wanted."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import CutPulses
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.runtime.stand_in import send
from edgeosr.signals.recipe import load_recipe, with_snr

_FORMAT = sample_format("ci16_le")
_UNIQUE_S = 0.1
_UNIQUE_PULSES = 1024
# Strong enough that every pulse is found, and so costs its full time.
_SNR_DB = 6


class Workload(NamedTuple):
    name: str
    path: Path
    options: list[str]
    pulses: int
    signal_s: float | None


def pre_cut(folder: Path, pulses: int) -> Workload:
    """Pulse frames of 300 samples."""
    simulation = Simulation(
        with_snr(load_recipe("lpi11"), _SNR_DB), _FORMAT, seed=1, pulses=min(pulses, _UNIQUE_PULSES)
    )
    unique = [batch for batch, _ in simulation.cut_pulses()]

    def repeated() -> Iterator[CutPulses]:
        left = pulses
        while left:
            for batch in unique:
                if left:
                    yield dataclasses.replace(batch, places=batch.places[:left])
                    left -= min(left, len(batch.places))

    path = folder / "pulses.frames"
    send(repeated(), parse_address(str(path)), framed=True, speed=1)
    return Workload("Pre-cut 300-sample pulses", path, [], pulses, None)


def stream(folder: Path, recipe_name: str, seconds: float) -> Workload:
    """A continuous 50 MS/s file with 2,500 pulses a second."""
    recipe = with_snr(load_recipe(recipe_name), _SNR_DB)
    recipe = msgspec.structs.replace(recipe, pulse=msgspec.structs.replace(recipe.pulse, per_second=2500))
    pieces = list(Simulation(recipe, _FORMAT, seed=1, samples=round(_UNIQUE_S * recipe.sample_rate)).chunks())
    repeats = max(1, round(seconds / _UNIQUE_S))
    path = folder / "stream.ci16"
    with path.open("wb") as file:
        for _ in range(repeats):
            file.writelines(chunk.values.data for chunk, _ in pieces)
    shortest, longest = recipe.pulse.samples
    return Workload(
        f"50 MS/s file, {shortest if shortest == longest else f'{shortest} to {longest:,}'}-sample pulses",
        path,
        ["--format", _FORMAT.name, "--rate", str(recipe.sample_rate)],
        repeats * sum(len(placed) for _, placed in pieces),
        repeats * _UNIQUE_S,
    )
