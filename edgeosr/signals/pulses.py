"""Single noise-free pulses, drawn from a recipe."""

from dataclasses import dataclass

import numpy as np

from edgeosr.errors import InputError
from edgeosr.signals.recipe import Impairments, Recipe
from edgeosr.signals.waveforms import MAKERS, Rng, Shape

DRAWS_PER_LENGTH = 20


@dataclass(frozen=True)
class Pulse:
    """A pulse at baseband with unit power. Frequencies are shares of the sample rate."""

    label: str
    baseband: np.ndarray
    carrier: float
    snr_db: float
    band: tuple[float, float]


def phasor(phase: np.ndarray) -> np.ndarray:
    """exp(j phase) as complex64; several times faster than a complex `np.exp`."""
    cycles = phase / (2 * np.pi)
    wrapped = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    result = np.empty(len(phase), np.complex64)
    result.real, result.imag = np.cos(wrapped), np.sin(wrapped)
    return result


def shift_frequency(samples: np.ndarray, frequency: float, phase: float = 0) -> np.ndarray:
    return samples * phasor(2 * np.pi * frequency * np.arange(len(samples)) + phase)


def draw_shape(recipe: Recipe, label: str, lengths: tuple[int, int], rng: Rng) -> Shape:
    for _ in range(DRAWS_PER_LENGTH):
        count = round(np.exp(rng.uniform(np.log(lengths[0]), np.log(lengths[1]))))
        lag = max(0, rng.uniform(-1, 1) * recipe.impairments.timing) if recipe.impairments.timing else 0
        u = (np.arange(count) + lag * (1 - 1e-6)) / count + 1e-12  # The nudge keeps a chip boundary on its own sample.
        for _ in range(DRAWS_PER_LENGTH):
            if shape := MAKERS[label](rng, u, recipe.waveforms):
                return shape
    raise InputError(f"{label} does not fit in {lengths[1]} samples; lengthen the pulse or relax [waveforms]")


def pulse_from_shape(label: str, shape: Shape, carrier: float, snr_db: float) -> Pulse:
    count = len(shape.phase)
    band = (carrier + shape.low / count, carrier + shape.high / count)
    return Pulse(label, phasor(shape.phase), carrier, snr_db, band)


def draw_pulse(recipe: Recipe, label: str, rng: Rng) -> Pulse:
    ranges = recipe.pulse
    shape = draw_shape(recipe, label, ranges.samples, rng)
    count = len(shape.phase)
    low, high = ranges.carrier
    if ranges.keep_in_band:
        low, high = low - shape.low / count, high - shape.high / count
    if ranges.snr_db is None:
        assert ranges.en0_db
        snr_db = rng.uniform(*ranges.en0_db) - 10 * np.log10(count)
    elif ranges.snr_step_db:
        steps = int((ranges.snr_db[1] - ranges.snr_db[0]) / ranges.snr_step_db)
        snr_db = ranges.snr_db[0] + ranges.snr_step_db * rng.integers(steps + 1)
    else:
        snr_db = rng.uniform(*ranges.snr_db)
    return pulse_from_shape(label, shape, low + (high - low) * rng.random(), float(snr_db))


def transmit(pulse: Pulse, limits: Impairments, rng: Rng) -> np.ndarray:
    """The pulse on its carrier, with a random phase, edges, droop and echo. An echo lengthens it."""
    count = len(pulse.baseband)
    samples = shift_frequency(pulse.baseband, pulse.carrier, rng.uniform(0, 2 * np.pi))
    if limits.droop_db:
        tilt = 10 ** (rng.uniform(0, limits.droop_db) / 40)
        samples *= tilt + np.arange(count, dtype=np.float32) * np.float32((1 / tilt - tilt) / count)
    for edge in (samples, samples[::-1]):
        if ramp := int(rng.uniform(0, limits.rise) * count):
            rising = (np.arange(ramp) + 0.5) / ramp
            edge[:ramp] *= rising if rng.random() < 0.5 else np.sin(np.pi / 2 * rising) ** 2
    if limits.echo_db is None:
        return samples
    delay = 1 + int(rng.uniform(0, limits.echo_delay) * count)
    strength = 10 ** ((limits.echo_db - 20 * rng.random() ** 1.5) / 20)
    echoed = np.concatenate([samples, np.zeros(delay, np.complex64)])
    echoed[delay:] += samples * np.complex64(strength * np.exp(2j * np.pi * rng.random()))
    return echoed
