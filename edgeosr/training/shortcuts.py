"""Whether something trivial tells the classes apart, so that a high score on such data would prove little."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.scene import Scene
from edgeosr.training.choose_view import measured_pulses

# A trait is named if it gets this share of the way from chance to perfect, and chance is this many deviations off.
_TELLING, _DEVIATIONS = 0.6, 3
# Differences under these are ignored: a share of the length, a share of the bandwidth, and decibels.
_LENGTH_BLUR, _CARRIER_BLUR, _NOISE_BLUR_DB = 0.01, 0.1, 0.3


class Shortcut(NamedTuple):
    trait: str
    accuracy: float
    chance: float

    def __str__(self) -> str:
        shares = f"it names {self.accuracy:.0%} rightly, where chance gives {self.chance:.0%}"
        return f"{self.trait} alone separates the classes: {shares}"


def nearest_neighbour_accuracy(values: np.ndarray, classes: np.ndarray) -> float:
    """How often the nearest other value is of the same class, as a mean over the classes."""
    order = np.argsort(values)
    classes, steps = classes[order], np.diff(values[order], prepend=-np.inf, append=np.inf)
    right = classes[np.arange(len(classes)) + np.where(steps[:-1] < steps[1:], -1, 1)] == classes
    return float(np.mean([right[classes == each].mean() for each in np.unique(classes)]))


def shortcuts(scenes: Iterable[Scene]) -> Iterator[Shortcut]:
    """Each scene holds one pulse."""
    surveyed, pulses = zip(*measured_pulses(scenes), strict=True)
    pulse, rng = np.concatenate(pulses), np.random.default_rng(0)
    classes = np.unique([scene.labels[0] for scene in surveyed], return_inverse=True)[1]
    # With no margin, the noise is judged from the pulse's own spectrum, and so depends on its class.
    has_margin = np.array([len(scene.samples) - scene.counts[0] >= MARGIN // 8 for scene in surveyed])
    traits = {
        "length": (np.log(pulse["width_s"]), _LENGTH_BLUR),
        "carrier": (pulse["frequency_hz"], _CARRIER_BLUR * pulse["bandwidth_hz"]),
        "noise floor": (np.where(has_margin, pulse["power_dbfs"] - pulse["snr_db"], np.nan), _NOISE_BLUR_DB),
        "sample rate": (np.log([scene.rate for scene in surveyed]), _LENGTH_BLUR),
    }
    for trait, (values, blur) in traits.items():
        blurred, usable = values + blur * rng.standard_normal(len(values)), np.isfinite(values)
        if (count := len(np.unique(classes[usable]))) > 1:
            accuracy, chance = nearest_neighbour_accuracy(blurred[usable], classes[usable]), 1 / count
            deviation = np.sqrt(chance * (1 - chance) / usable.sum())
            if accuracy - chance > max(_TELLING * (1 - chance), _DEVIATIONS * deviation):
                yield Shortcut(trait, accuracy, chance)
