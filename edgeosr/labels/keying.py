"""Whether detected pulses are the marks of keyed bursts, or a train of pulses that each stand alone.

Marks are plain tones on one carrier, close together. They carry data, so their timing takes a few values in no
repeating order. A radar's is steady, jittered, staggered or random.
"""

import numpy as np

_FEWEST_GAPS, _MOST_GAPS = 24, 2000
_PLAIN_CYCLES = 8
_LEAST_DUTY, _KEYED_DUTY = 0.07, 0.5
_LONGEST_STAGGER = 8
# A burst's longest silence, such as that after its preamble, may be this many times its usual long ones.
_LONGEST_SILENCE = 4.2


def _takes_few_values(gaps: np.ndarray) -> bool:
    alike, covered = np.abs(gaps[:, None] - gaps) <= 0.03 * gaps, np.zeros(len(gaps), bool)
    for _ in range(3):
        covered |= alike[(alike & ~covered).sum(axis=1).argmax()]
    return bool(covered.mean() > 0.7)


def _repeats(marks: np.ndarray, gaps: np.ndarray) -> bool:
    timing = np.log([marks, gaps])
    lags = range(1, _LONGEST_STAGGER + 1)
    return any((np.abs(timing[:, lag:] - timing[:, :-lag]) < 0.25).all(axis=0).mean() > 0.9 for lag in lags)


def longest_silence(found: list[np.ndarray]) -> float:
    """In seconds, with some to spare; 0 if they are not keyed. Each array is one recording's pulses, in order."""
    pulses, following = (np.concatenate([each[part] for each in found]) for part in (slice(-1), slice(1, None)))
    gaps = ((following["sample"] - pulses["sample"]) / pulses["samples"] - 1) * pulses["width_s"]
    if (gaps > 0).sum() < _FEWEST_GAPS:
        return 0
    inside = np.flatnonzero((gaps > 0) & (gaps < _LONGEST_SILENCE * np.quantile(gaps[gaps > 0], 0.75)))
    longest = float(np.quantile(gaps[inside], 0.995))
    pulses, following, gaps = (each[inside[:_MOST_GAPS]] for each in (pulses, following, gaps))
    marks = pulses["width_s"]
    apart = np.abs(following["frequency_hz"] - pulses["frequency_hz"]) * np.minimum(marks, following["width_s"])
    if np.median(marks * pulses["bandwidth_hz"]) > _PLAIN_CYCLES or np.median(apart) > 1 or _repeats(marks, gaps):
        return 0
    duty = marks.sum() / (marks + gaps).sum()
    return 1.5 * longest if duty > _KEYED_DUTY or (duty > _LEAST_DUTY and _takes_few_values(gaps)) else 0
