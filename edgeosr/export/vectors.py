"""Test vectors. They are synthetic, so that a bundle never carries the user's recordings."""

import numpy as np

from edgeosr.bundle.file import Arrays, Bundle
from edgeosr.dsp.settings import FrontEnd
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import SAMPLE_FORMAT, answers, found_starts
from edgeosr.signals.pulses import phasor
from edgeosr.signals.receiver import white_noise

_PULSES = 18


def vector_samples(front_end: FrontEnd) -> Arrays:
    """Chirps, tones and phase codes in noise, keyed on and off if the view expects that.

    Some are short enough for a GPU to work on in shared memory, and some are not.
    """
    rng = np.random.default_rng(0)
    view = front_end.view
    rate = view.points / view.tile_s if view.tile_s else 1e6
    longest = view.points * 3 // 2 if view.tile_s else 3000
    counts = np.geomspace(longest / 12, longest, _PULSES).astype(np.int64)
    quiet = 700 + min(int(1.5 * front_end.detection.max_gap_s * rate), 20_000)
    starts = np.cumsum(counts + quiet) - counts
    samples = white_noise(int(starts[-1] + counts[-1]) + 1000, 1e-4, rng)
    for index, (start, count) in enumerate(zip(starts, counts, strict=True)):
        u = np.arange(count) / count
        code = rng.integers(2, size=13)[(u * 13).astype(int)]
        cycles = (rng.uniform(15, 30) / 2 * (u - 0.5) ** 2, 0, code / 2)[index % 3] + rng.uniform(-0.3, 0.3) * count * u
        marks = (u * 21).astype(int) % 2 == 0 if view.tile_s else 1
        samples[start : start + count] += rng.uniform(0.04, 0.2) * phasor(2 * np.pi * cycles) * marks
    return {"samples": SAMPLE_FORMAT.from_float(samples), "rate": np.array([rate]), "starts": starts, "counts": counts}


def with_answers(bundle: Bundle) -> Arrays:
    vectors = dict(bundle.vectors)
    for precision in bundle.manifest.precisions:
        recogniser = Recogniser(bundle, backend=cpu_backend(bundle, precision))
        vectors |= {f"{precision}/{name}": values for name, values in answers(recogniser).items()}
    return vectors | {"detected_starts": found_starts(recogniser)}
