"""Test vectors. They are synthetic, so that a bundle never carries the user's recordings."""

import numpy as np

from edgeosr.bundle.file import Arrays
from edgeosr.dsp.settings import FrontEnd, KeyingView
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import score_vectors
from edgeosr.signals.pulses import phasor
from edgeosr.signals.receiver import white_noise

_PULSES = 6


def vector_samples(front_end: FrontEnd) -> Arrays:
    """Chirps in noise, keyed on and off if the view expects that."""
    rng = np.random.default_rng(0)
    view = front_end.view
    rate = view.points_per_step / view.step_s if isinstance(view, KeyingView) else 1e6
    longest = view.length * view.points_per_step * 3 // 2 if isinstance(view, KeyingView) else 1200
    counts = np.geomspace(longest / 6, longest, _PULSES).astype(np.int64)
    quiet = 1000 + min(int(1.5 * front_end.detection.max_gap_s * rate), 20_000)
    starts = np.cumsum(counts + quiet) - counts
    samples = white_noise(int(starts[-1] + counts[-1]) + 1000, 1e-4, rng)
    for start, count in zip(starts, counts, strict=True):
        u = np.arange(count) / count
        pulse = 0.1 * phasor(np.pi * rng.uniform(0, 30) * u**2 + 2 * np.pi * rng.uniform(-0.3, 0.3) * count * u)
        samples[start : start + count] += pulse * ((u * 21).astype(int) % 2 == 0 if isinstance(view, KeyingView) else 1)
    return {
        "samples": samples.view(np.float32).astype(np.float16),
        "rate": np.array([rate]),
        "starts": starts,
        "counts": counts,
    }


def with_answers(vectors: Arrays, recogniser: Recogniser) -> Arrays:
    return vectors | {
        f"{recogniser.backend.precision}/scores": score_vectors(recogniser, vectors, detect=False)[1],
        "detected_starts": score_vectors(recogniser, vectors, detect=True)[0],
    }
