"""Training data made on the fly from a recipe."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterator

import msgspec

from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import FrontEnd
from edgeosr.signals.pulses import Pulse, draw_pulse
from edgeosr.signals.recipe import Recipe
from edgeosr.signals.scenes import random_pulses, scenes
from edgeosr.signals.waveforms import Rng
from edgeosr.training.corpus import DISTORTED_SHARE
from edgeosr.training.distortions import DISTORTED, PULSE_DISTORTIONS, distort

# Some pulses are made stronger than the recipe says, so that a clean pulse is never a strange one.
_BOOSTED_SHARE = 0.1
_BOOST_DB = 35


class SimulatedCorpus:
    def __init__(self, recipe: Recipe, excluded: list[str]) -> None:
        self.labels = [label for label in recipe.known if label not in excluded]
        self.recipe = msgspec.structs.replace(recipe, known=tuple(self.labels), unknown=())
        self.digest = hashlib.sha256(msgspec.json.encode(self.recipe)).hexdigest()

    def counts(self) -> None:
        return None

    def _known(self, rng: Rng) -> Iterator[Pulse]:
        for pulse in random_pulses(self.recipe, rng):
            boost = rng.uniform(0, _BOOST_DB) if rng.random() < _BOOSTED_SHARE else 0
            yield dataclasses.replace(pulse, snr_db=pulse.snr_db + boost)

    def _known_and_distorted(self, rng: Rng) -> Iterator[Pulse]:
        previous = draw_pulse(self.recipe, self.labels[0], rng)
        for pulse in self._known(rng):
            if rng.random() < DISTORTED_SHARE:
                spoilt = distort(pulse.baseband, previous.baseband, PULSE_DISTORTIONS, rng)
                yield dataclasses.replace(pulse, label=DISTORTED, baseband=spoilt)
            else:
                yield pulse
            previous = pulse

    def survey(self, rng: Rng) -> Iterator[Scene]:
        """Without impairments or much noise, since these pulses also start the model's windows."""
        clean = msgspec.structs.replace(self.recipe, impairments=type(self.recipe.impairments)())
        strong = (dataclasses.replace(pulse, snr_db=30) for pulse in random_pulses(self.recipe, rng))
        return scenes(clean, itertools.islice(strong, 1500), rng)

    def training_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        return scenes(self.recipe, self._known_and_distorted(rng), rng)

    trial_scenes = training_scenes

    def calibration_scenes(self, front_end: FrontEnd, rng: Rng, per_class: int) -> Iterator[tuple[Scene, float]]:
        pulses = itertools.islice(self._known(rng), per_class * len(self.labels))
        return ((scene, 1.0) for scene in scenes(self.recipe, pulses, rng, spaced=True))
