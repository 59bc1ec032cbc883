"""What real receivers and triggers do to a scene. Training meets these now and then, so that verdicts survive them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft

from edgeosr.dsp.scene import Scene
from edgeosr.signals.pulses import phasor
from edgeosr.signals.waveforms import Rng


def _through(scene: Scene, change: Callable[[np.ndarray], np.ndarray], factor: int = 1) -> Scene:
    """`change` takes a spectrum, and gives one `factor` times as wide."""

    def heard(samples: np.ndarray) -> np.ndarray:
        spectrum = scipy.fft.fft(samples, scipy.fft.next_fast_len(len(samples)))
        return scipy.fft.ifft(change(spectrum), overwrite_x=True)[: factor * len(samples)]

    scaled = {name: factor * getattr(scene, name) for name in ("starts", "counts", "rate")}
    return replace(scene, samples=heard(scene.samples), signals=[(0, heard(scene.clean()))], **scaled)


def _filtered(scene: Scene, rng: Rng) -> Scene:
    """A gain that slopes across the band, and falls away at its ends."""
    slope_db, edge = rng.uniform(-12, 12), rng.uniform(0.39, 0.52)

    def change(spectrum: np.ndarray) -> np.ndarray:
        frequencies = np.fft.fftfreq(len(spectrum)).astype(np.float32)
        gains = np.exp(np.float32(slope_db / 8.686) * frequencies)
        return spectrum * gains * np.clip(0.5 + (edge - np.abs(frequencies)) / 0.06, 0.03, 1)

    return _through(scene, change)


def _reflected(scene: Scene, rng: Rng) -> Scene:
    """One or two echoes stronger than a recipe's, and short beside most pulses."""
    longest = max(2, min(int(np.median(scene.counts)) // 32, 24))
    echoes = [(rng.uniform(1, longest), rng.uniform(-14, -4 - 3 * order)) for order in range(rng.integers(1, 3))]
    phases = np.exp(2j * np.pi * rng.random(len(echoes)))

    def change(spectrum: np.ndarray) -> np.ndarray:
        turns = -2 * np.pi * np.fft.fftfreq(len(spectrum))
        paths = (
            np.complex64(phase * 10 ** (db / 20)) * phasor(turns * delay)
            for (delay, db), phase in zip(echoes, phases, strict=True)
        )
        return spectrum * sum(paths, np.complex64(1))

    return _through(scene, change)


def _oversampled(scene: Scene, rng: Rng) -> Scene:
    return _through(scene, lambda spectrum: np.insert(2 * spectrum, len(spectrum) // 2, 0 * spectrum), 2)


def _beside_a_carrier(scene: Scene, rng: Rng) -> Scene:
    """The front end filters it out, and takes some of each pulse's skirts with it."""
    size = np.abs(scene.samples[:256]).mean() * 10 ** rng.uniform(0.3, 1.5)
    carrier = phasor(2 * np.pi * rng.random() * np.arange(len(scene.samples)))
    return replace(scene, samples=scene.samples + np.float32(size) * carrier)


def _beside_other_pulses(scene: Scene, rng: Rng) -> Scene:
    """A sweep over part of each pulse, well away from its carrier."""
    samples, clean, carriers = scene.samples.copy(), scene.clean(), np.empty(len(scene.starts))
    for row, (start, count) in enumerate(zip(scene.starts, scene.counts, strict=True)):
        pulse, times = clean[start : start + count], np.arange(count)
        carriers[row] = np.angle(np.vdot(pulse[:-1], pulse[1:])) / (2 * np.pi)
        frequency = carriers[row] + rng.uniform(0.22, 0.78) + rng.uniform(-0.04, 0.04) * (times / count - 1)
        second = phasor(2 * np.pi * frequency * times) * np.float32(np.abs(pulse).mean() * 10 ** rng.uniform(-0.4, 0.4))
        under = samples[max(0, start + int(rng.uniform(-0.6, 0.6) * min(count, 400))) :][:count]
        under += second[: len(under)]
    return replace(scene, samples=samples, carriers=carriers)


def _loosely_cut(scene: Scene, rng: Rng) -> Scene:
    """Only pulses above the noise, since a trigger finds no others."""
    early, late = (rng.uniform(-0.02, most, len(scene.counts)) * (scene.snr_db > -1) for most in (0.03, 0.06))
    early, late = (np.minimum(each * scene.counts, 200).astype(np.int64) for each in (early, late))
    return replace(scene, starts=scene.starts - early, counts=scene.counts + early + late)


# Each with the share of the scenes that it befalls.
_HARDSHIPS = (
    (_reflected, 0.15),
    (_filtered, 0.12),
    (_oversampled, 0.05),
    (_beside_a_carrier, 0.12),
    (_loosely_cut, 0.1),
)
_CROWDED_SHARE = 0.12


def with_hardships(scene: Scene, rng: Rng) -> Scene:
    # Only the detector can part two pulses, and it needs a long scene to learn its floor from.
    if len(scene.starts) > 1 and rng.random() < _CROWDED_SHARE:
        return _beside_other_pulses(scene, rng)
    for hardship, share in _HARDSHIPS:
        if rng.random() < share:
            scene = hardship(scene, rng)
    return scene
