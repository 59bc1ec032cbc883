"""One verdict for all of an emitter's pulses.

As normal deviates, the p-values of a class's pulses have a variance of 1. Part of that lies between its emitters, and
the rest between one emitter's pulses. Only the rest averages out: deep in noise that is nearly all, and for a strong
emitter on a steady path it is next to none.
"""

import math
from statistics import NormalDist

import numpy as np

# At this E/N0, half of the variance is put down to the emitter. Simulated known emitters show less at every E/N0.
_HALF_AT_DB = 27.0
# An emitter is held to a rate this many times lower than its pulses are. So is its sum, by more, since
# adding blurs a known pulse a little and leaves a stranger far out.
_SURER, _SUM_SURER = 2, 16


def combined_verdict(p_values: np.ndarray, en0_db: float, rate: float) -> tuple[float, bool]:
    """The emitter's p-value, and whether it is known."""
    deviates = map(NormalDist().inv_cdf, np.clip(p_values.astype(np.float64), 1e-5, 0.999).tolist())
    between = (1 + math.tanh((en0_db - _HALF_AT_DB) * math.log(10) / 20)) / 2
    spread = math.sqrt(between + (1 - between) / len(p_values))
    p_value = math.erfc(-sum(deviates) / len(p_values) / spread / math.sqrt(2)) / 2
    # Few calibration pulses give no small p-values, so an emitter whose pulses are mostly unknown is unknown too.
    return p_value, p_value > rate / _SURER and bool(2 * (p_values > rate).sum() > len(p_values))


def sum_is_known(p_value: float, rate: float, lowest_rate: float) -> bool:
    """Of the pulses added in phase. With too few calibration pulses for any p-value to be that low, it always is."""
    return bool(p_value > np.clip(lowest_rate, rate / _SUM_SURER, rate / _SURER))
