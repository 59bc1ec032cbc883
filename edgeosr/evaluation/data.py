"""Trying a recogniser on whatever data the user names."""

import itertools
import logging
from collections.abc import Iterator

import numpy as np

from edgeosr.evaluation.outcomes import Outcomes, try_recording, try_scenes
from edgeosr.labels.data import open_data
from edgeosr.labels.reading import Reading
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.signals.recipe import is_recipe, load_recipe, with_snr
from edgeosr.signals.scenes import random_pulses, scenes

log = logging.getLogger(__name__)

# Keeps test pulses apart from those of training and calibration, whatever the seed.
_TEST_STREAM = 100


def try_data(
    recogniser: Recogniser,
    names: list[str],
    detect: bool,
    pulses: int,
    snr_db: float | None,
    seed: int,
    reading: Reading | None = None,
) -> Iterator[Outcomes]:
    """`pulses`, `snr_db` and `seed` apply to recipes."""
    recipes = [with_snr(load_recipe(name), snr_db) for name in names if is_recipe(name)]
    recordings = open_data([name for name in names if not is_recipe(name)], reading).values()
    if unlabelled := [each.path for each in recordings if not len(each.annotations)]:
        log.warning("%d recordings have no labelled pulse, such as %s", len(unlabelled), unlabelled[0])
    for recording in recordings:
        yield try_recording(recogniser, recording, detect)
    rng = np.random.default_rng([seed, _TEST_STREAM])
    for recipe in recipes:
        drawn = itertools.islice(random_pulses(recipe, rng), pulses)
        yield from try_scenes(recogniser, scenes(recipe, drawn, rng, spaced=detect), detect)
