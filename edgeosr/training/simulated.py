"""Training data made on the fly from a recipe."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import Expected, FrontEnd
from edgeosr.signals.pulses import Pulse, draw_pulse
from edgeosr.signals.recipe import Impairments, Recipe
from edgeosr.signals.scenes import random_pulses, scenes
from edgeosr.signals.waveforms import Rng
from edgeosr.training.corpus import DISTORTED_SHARE
from edgeosr.training.distortions import DISTORTED, PULSE_DISTORTIONS, distort
from edgeosr.training.hardships import with_hardships

# Some pulses are made stronger than the recipe says, so that a clean pulse is never a strange one.
_BOOSTED_SHARE = 0.1
_BOOST_DB = 35
# More are made as weak as it allows, since those teach the most.
_WEAKENED_SHARE = 0.3


class SimulatedCorpus:
    def __init__(self, recipe: Recipe, excluded: list[str]) -> None:
        self.labels = [label for label in recipe.known if label not in excluded]
        self.recipe = replace(recipe, known=tuple(self.labels), unknown=())
        pulse, rate = recipe.pulse, recipe.sample_rate
        carriers = (pulse.carrier[0] * rate, pulse.carrier[1] * rate)
        self.expected = Expected(pulse.samples[0] / rate, carriers) if pulse.vouched else None
        # Real pulses do not start on a sample.
        self._drawn = replace(self.recipe, impairments=replace(recipe.impairments, timing=1))
        self.digest = hashlib.sha256(msgspec.json.encode(self.recipe)).hexdigest()

    def counts(self) -> None:
        return None

    def _known(self, rng: Rng) -> Iterator[Pulse]:
        for pulse in random_pulses(self._drawn, rng):
            boost = rng.uniform(0, _BOOST_DB) if rng.random() < _BOOSTED_SHARE else 0
            yield dataclasses.replace(pulse, snr_db=pulse.snr_db + boost)

    def _weak_snr_db(self, count: int, rng: Rng) -> float:
        ranges = self.recipe.pulse
        low, high = ranges.snr_db or np.subtract(ranges.en0_db or 0, 10 * np.log10(count))
        return float(low + (high - low) * rng.uniform(-0.03, 0.25))

    def _known_and_distorted(self, rng: Rng) -> Iterator[Pulse]:
        previous = draw_pulse(self.recipe, self.labels[0], rng)
        for pulse in self._known(rng):
            if rng.random() < _WEAKENED_SHARE:
                pulse = dataclasses.replace(pulse, snr_db=self._weak_snr_db(len(pulse.baseband), rng))
            if rng.random() < DISTORTED_SHARE:
                en0_db = pulse.snr_db + 10 * np.log10(len(pulse.baseband))
                spoilt = distort(pulse.baseband, previous.baseband, PULSE_DISTORTIONS, rng, en0_db)
                yield dataclasses.replace(pulse, label=DISTORTED, baseband=spoilt)
            else:
                yield pulse
            previous = pulse

    def survey(self, rng: Rng) -> Iterator[Scene]:
        """Without impairments or much noise, since these pulses also start the model's windows."""
        clean = replace(self.recipe, impairments=Impairments())
        if self.expected:  # The windows are searched each way from the middle.
            middle = sum(clean.pulse.carrier) / 2
            clean = replace(clean, pulse=replace(clean.pulse, carrier=(middle, middle)))
        strong = (dataclasses.replace(pulse, snr_db=30) for pulse in random_pulses(clean, rng))
        return scenes(clean, itertools.islice(strong, 1500), rng)

    def training_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        pulses, limits = self._known_and_distorted(rng), self.recipe.impairments
        # A flawless pulse is rare within the limits, and would come to look strange.
        milder = Impairments(), replace(limits, echo_db=None), replace(limits, rise=0, droop_db=0)
        sources = [scenes(replace(self.recipe, impairments=each), pulses, rng) for each in (*milder, *[limits] * 6)]
        while True:
            plain = next(sources[kind := rng.integers(len(sources))])
            scene = with_hardships(plain, rng)
            yield dataclasses.replace(scene, flawless=scene is plain and not kind and limits != Impairments())

    def trial_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        return scenes(self.recipe, self._known_and_distorted(rng), rng)

    def calibration_scenes(self, front_end: FrontEnd, rng: Rng, per_class: int) -> Iterator[tuple[Scene, float]]:
        pulses = itertools.islice(self._known(rng), per_class * len(self.labels))
        return ((scene, 1.0) for scene in scenes(self.recipe, pulses, rng, spaced=True))
