"""Trying a recogniser on whatever data the user names."""

import itertools
from collections.abc import Iterator

import numpy as np

from edgeosr.evaluation.outcomes import Outcomes, try_recording, try_scenes
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recordings.opening import find_recordings, open_recording
from edgeosr.signals.recipe import is_recipe, load_recipe, with_snr
from edgeosr.signals.scenes import random_pulses, scenes

# Keeps test pulses apart from those of training and calibration, whatever the seed.
_TEST_STREAM = 100


def try_data(
    recogniser: Recogniser, names: list[str], detect: bool, pulses: int, snr_db: float | None, seed: int
) -> Iterator[Outcomes]:
    """`pulses`, `snr_db` and `seed` apply to recipes."""
    recipes = [with_snr(load_recipe(name), snr_db) for name in names if is_recipe(name)]
    for path in find_recordings([name for name in names if not is_recipe(name)]):
        yield try_recording(recogniser, open_recording(path), detect)
    rng = np.random.default_rng([seed, _TEST_STREAM])
    for recipe in recipes:
        drawn = itertools.islice(random_pulses(recipe, rng), pulses)
        yield from try_scenes(recogniser, scenes(recipe, drawn, rng, spaced=detect), detect)
