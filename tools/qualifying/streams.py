"""Test streams. The known waveforms are the simulator's, but their channel is written apart from the one trained on:
its edges are raised cosines, and its echoes are stronger on the whole."""

import dataclasses
import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.signals.pulses import Pulse, draw_pulse, shift_frequency
from edgeosr.signals.receiver import Receiver
from edgeosr.signals.recipe import Recipe

from .strangers import NEWCOMERS, STRANGERS

WARM_UP, GAPS = 20_000, (1500, 5000)
# Pulses that one receiver hears. Each scene is a capture of its own.
_SCENE_PULSES = 500


def _pulse(recipe: Recipe, label: str, rng) -> Pulse:
    if not (maker := (STRANGERS | NEWCOMERS).get(label)):
        return draw_pulse(recipe, label, rng)
    plain = draw_pulse(recipe, "Rect", rng)
    count = len(plain.baseband)
    baseband, cycles = maker(rng, (np.arange(count) + 0.5) / count)
    carrier, half = rng.uniform(-1, 1) * (0.4 - cycles / count / 2), cycles / count / 2
    return Pulse(label, baseband.astype(np.complex64), carrier, plain.snr_db, (carrier - half, carrier + half))


def pulses_of(recipe: Recipe, labels, count: int, rng) -> list[Pulse]:
    return [_pulse(recipe, label, rng) for label in itertools.islice(itertools.cycle(labels), count)]


def _arriving(recipe: Recipe, pulse: Pulse, rng) -> tuple[np.ndarray, list[float]]:
    """The samples, and how far inside each end the direct path is at half amplitude."""
    limits, count = recipe.impairments, len(pulse.baseband)
    envelope = 10 ** (rng.uniform(0, limits.droop_db) * np.linspace(0.5, -0.5, count, dtype=np.float32) / 20)
    ramps = [round(rng.uniform(0, limits.rise) * count) for _ in range(2)]
    for edge, ramp in zip((envelope, envelope[::-1]), ramps, strict=True):
        edge[:ramp] *= np.sin(np.pi / 2 * (np.arange(ramp) + 0.5) / max(ramp, 1)) ** 2
    amplitude = 10 ** ((recipe.noise_dbfs + pulse.snr_db) / 20)
    samples = shift_frequency(pulse.baseband * envelope, pulse.carrier, rng.uniform(0, 7)) * np.float32(amplitude)
    if limits.echo_db is not None:
        delay = int(rng.integers(1, limits.echo_delay * count + 1))
        echo = 10 ** (rng.uniform(limits.echo_db - 15, limits.echo_db) / 20) * np.exp(2j * np.pi * rng.random())
        samples = np.pad(samples, (0, delay)) + np.pad(samples, (delay, 0)) * np.complex64(echo)
    return samples, [ramp / 2 for ramp in ramps]


@dataclasses.dataclass(frozen=True)
class Stream(Scene):
    """`insets` is [pulses, 2]: from each end to the half-amplitude point. `bands` is [pulses, 2] too."""

    insets: np.ndarray = None
    bands: np.ndarray = None
    noise_power: float = 0
    # Gives the samples that other signals would make, in the same receiver and the same noise.
    digitised: Callable = None


def _digitised(recipe: Recipe, seed: int, count: int, signals: list) -> np.ndarray:
    return Receiver(recipe, np.random.default_rng(seed)).digitise(count, signals)


def streams(recipe: Recipe, labels, count: int, seed: int, gaps=GAPS):
    rng = np.random.default_rng([seed, 300])
    for first in range(0, count, _SCENE_PULSES):
        pulses = pulses_of(recipe, rng.permutation(labels).tolist(), min(_SCENE_PULSES, count - first), rng)
        counts = np.array([len(each.baseband) for each in pulses])
        starts = WARM_UP + np.cumsum(counts + rng.integers(*gaps, len(pulses))) - counts
        signals, insets = zip(*(_arriving(recipe, each, rng) for each in pulses), strict=True)
        placed = list(zip(starts.tolist(), signals, strict=True))
        digitised = partial(_digitised, recipe, rng.integers(1 << 32), starts[-1] + counts[-1] + gaps[1])
        truth = [each.label for each in pulses], np.array([each.snr_db for each in pulses]), placed
        more = {"insets": np.array(insets), "bands": np.array([each.band for each in pulses]), "digitised": digitised}
        noise_power = 10 ** (recipe.noise_dbfs / 10)
        yield Stream(digitised(placed), recipe.sample_rate, starts, counts, *truth, noise_power=noise_power, **more)
