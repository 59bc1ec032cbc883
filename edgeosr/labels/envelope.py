"""Pulses by their envelope alone, for files with too little noise in them for the detector to learn its floor."""

import numpy as np

from edgeosr.dsp.formats import LARGEST_VALUE

_SHORTEST = 16
# An edge is believed if it is likelier than none by this many nats, and the power rises this many times across it.
_PLAINLY, _RISE = 12, 1.7
# Zeros that pad a snippet are no quieter than its noise, which is taken to be at least this share of the mean power.
_QUIETEST = 0.01
_SMOOTHING = 12
# Marks are plain if their amplitude is this many times the spaces'.
_CONTRAST = 2.2
# The mean square of the power over its squared mean is 1 for a steady envelope, and 2 for noise.
_STEADY = 1.6


def _amplitude(samples: np.ndarray) -> np.ndarray:
    amplitude = np.abs(samples).astype(np.float64)
    return np.where(amplitude < LARGEST_VALUE, amplitude, 0)


def _rise(sums: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the power most likely steps up before each row's end, and whether it plainly does."""
    rows, before = np.arange(len(sums)), np.arange(1, sums.shape[1] + 1, dtype=np.float32)
    after, total = ends[:, None].astype(np.float32) - before, sums[rows, ends - 1][:, None]
    mean = total / ends[:, None].astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        quiet, loud = sums / before / mean, (total - sums) / after / mean
        nats = -before * np.log(quiet) - after * np.log(loud)
        nats = np.where((after >= _SHORTEST) & (loud > quiet), nats, 0)
        best = nats.argmax(axis=1)
        plain = (nats[rows, best] > _PLAINLY) & (loud[rows, best] > _RISE * quiet[rows, best])
    return np.where(nats[rows, best] > 0, best + 1, 0), plain


def pulse_bounds(snippets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of the pulse in each row of samples. A side with no plain edge stays where it is."""
    length, power = snippets.shape[1], _amplitude(snippets) ** 2
    power = np.maximum(power / (power.mean(axis=1, keepdims=True) + 1e-300), _QUIETEST)
    forwards, backwards = (np.cumsum(each, axis=1).astype(np.float32) for each in (power, power[:, ::-1]))
    trailing = np.zeros(len(power), np.int64)
    for _ in range(2):
        leading, starts_plainly = _rise(forwards, length - trailing)
        trailing, ends_plainly = _rise(backwards, length - leading)
    return leading * starts_plainly, length - trailing * ends_plainly


def is_steady(samples: np.ndarray) -> bool:
    power = _amplitude(samples) ** 2
    # A real tone has 1.5, and real noise 3.
    return bool(np.mean(power**2) < _STEADY * (1 if np.iscomplexobj(samples) else 1.5) * power.mean() ** 2)


def loud_spans(samples: np.ndarray) -> np.ndarray:
    """The start and end of each stretch that passes half amplitude; none unless they stand plainly above the rest."""
    amplitude = np.convolve(_amplitude(samples), np.ones(_SMOOTHING) / _SMOOTHING, "same")
    low, high = np.quantile(amplitude, [0.05, 0.995])
    loud = amplitude > (low + high) / 2
    if not loud.any() or loud.all() or amplitude[loud].mean() < _CONTRAST * amplitude[~loud].mean():
        return np.zeros((0, 2), np.int64)
    # A stretch ends only well below that, or noise would chop a pulse of half the amplitude into marks.
    spans = np.flatnonzero(np.diff(amplitude > 0.7 * low + 0.3 * high, prepend=False, append=False)).reshape(-1, 2)
    return spans[np.diff(np.append(0, np.cumsum(loud))[spans])[:, 0] >= _SMOOTHING]
