"""A class learnt from a few pulses: their cloud, and how far from it others of their kind should fall."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgeosr.openset.cloud import Cloud, fit_cloud, held_out_distances
from edgeosr.openset.decision import pulses_to_calibrate

FEWEST_PULSES = 3
# The deviation of log distances that is assumed, and the number of pulses that this is worth.
_USUAL_SPREAD, _USUAL_WEIGHT = 0.2, 2
# A fitted tail is trusted this many times as far out as the pulses themselves reach.
_TAIL_REACH = 10


def _growth(en0_db: np.ndarray, knee_db: float | np.ndarray) -> np.ndarray:
    """Noise adds to a squared distance in step with its power, and doubles it at the knee."""
    return np.log1p(10 ** ((knee_db - en0_db) / 10))


def _student_cdf() -> Callable[[int, np.ndarray], np.ndarray]:
    """Importing it takes longer than opening a bundle, and most commands meet no prototype."""
    from scipy.special import stdtr

    return stdtr


class Prototype(NamedTuple):
    """`levels` are its own pulses' log distances when held out, less the part that noise adds, in order.

    The network should score none of their kind under `least_score`, and calls the share `passing` of them known.
    It takes no known pulse of the classes `spared`, which depend on the rule and are not stored.
    """

    cloud: Cloud
    levels: np.ndarray
    spread: float
    knee_db: float
    en0_range: tuple[float, float]
    least_score: float = -np.inf
    passing: float = 0.0
    spared: tuple[int, ...] = ()

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Prototype":
        _student_cdf()  # Now, so that no pulse waits for it.
        spread, knee_db, weakest, strongest, *scoring = arrays["numbers"].tolist()
        cloud = Cloud(arrays["centre"], arrays["directions"])
        return cls(cloud, arrays["levels"], spread, knee_db, (weakest, strongest), *scoring)

    def as_arrays(self) -> dict[str, np.ndarray]:
        numbers = np.array([self.spread, self.knee_db, *self.en0_range, self.least_score, self.passing])
        return self.cloud._asdict() | {"levels": self.levels, "numbers": numbers}

    @property
    def pulses(self) -> int:
        return len(self.levels)

    @property
    def lowest_rate(self) -> float:
        return 1 / (_TAIL_REACH * (self.pulses + 1))

    def p_values(self, distances: np.ndarray, en0_db: np.ndarray) -> np.ndarray:
        """By Student's t, which allows for how few the pulses were; or by counting those as far out, if that is more.

        A family may have a rare form, which the count allows for and a bell curve does not.
        """
        levels = np.log(distances) - _growth(np.clip(en0_db, *self.en0_range), self.knee_db)
        deviations = (levels - self.levels.mean()) / (self.spread * np.sqrt(1 + 1 / self.pulses))
        as_far = self.pulses - np.searchsorted(self.levels, levels)
        return np.maximum(_student_cdf()(self.pulses - 1 + _USUAL_WEIGHT, -deviations), as_far / (self.pulses + 1))


def least_score(scores: np.ndarray) -> float:
    """A little under the lowest, by as much as the lowest few are apart."""
    lowest = np.sort(scores)[:5]
    return float(lowest[0] - (lowest[-1] - lowest[0]) / 2)


def pulses_to_enrol(rate: float) -> int:
    return pulses_to_calibrate(_TAIL_REACH * rate)


def fit_prototype(embeddings: np.ndarray, en0_db: np.ndarray, sources: np.ndarray) -> Prototype:
    """Rows with one `source` are versions of one pulse, such as copies with more noise. There must be two rows."""
    pulses = np.unique(sources, return_inverse=True)[1]
    count = int(pulses.max()) + 1
    # Of one or two pulses, only their own noisy copies can say how far their like would fall.
    logs = np.log(held_out_distances(embeddings, pulses if count >= FEWEST_PULSES else np.arange(len(pulses))))
    knees = np.linspace(en0_db.min() - 20, en0_db.max() + 10, 40)
    knee_db = float(knees[(logs - _growth(en0_db, knees[:, None])).var(axis=1).argmin()])
    logs -= _growth(en0_db, knee_db)
    spread = np.sqrt((count * logs.var() + _USUAL_WEIGHT * _USUAL_SPREAD**2) / (count - 1 + _USUAL_WEIGHT))
    by_pulse = np.sort(np.bincount(pulses, logs) / np.bincount(pulses))
    return Prototype(fit_cloud(embeddings), by_pulse, float(spread), knee_db, (en0_db.min(), en0_db.max()))
