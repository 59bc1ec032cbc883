"""The receiver's DC offset. Left in the samples, it would hide every weak pulse near the centre of the band."""

from collections.abc import Iterator

import numpy as np

from edgeosr.dsp.compiled import compiled, compiled_briefly
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.ring import Samples, as_samples, unpack

# The offset is the median of the means of this many short runs of samples, which no pulse can move far.
_RUNS, _RUN = 64, 256
_RUNS_PER_LOOK = 16


@compiled
def _share_of_mean(samples: Samples, first: int, last: int) -> complex:
    values = np.empty(2 * (last - first), np.float32)
    unpack(samples, first, values)
    real = imag = 0.0
    for i in range(last - first):
        real, imag = real + values[2 * i], imag + values[2 * i + 1]
    return complex(real, imag) / _RUN


@compiled
def _median(values: np.ndarray) -> float:
    for value in values:
        below = equal = 0
        for i in range(len(values)):
            below, equal = below + (values[i] < value), equal + (values[i] == value)
        if below <= len(values) // 2 < below + equal:
            break
    return value


@compiled
def _estimate(means: np.ndarray, in_use: complex) -> complex:
    """The offset in use, unless the median has plainly left it."""
    parts = np.empty((3, _RUNS))
    for run in range(_RUNS):
        parts[0, run], parts[1, run] = means[run].real, means[run].imag
    middle = complex(_median(parts[0]), _median(parts[1]))
    for run in range(_RUNS):
        parts[2, run] = abs(means[run] - middle)
    return middle if abs(middle - in_use) > _median(parts[2]) / 2 else in_use


@compiled_briefly
def _follow(
    samples: Samples, at: int, end: int, spacing: int, means: np.ndarray, in_use: complex
) -> tuple[int, complex]:
    """Put runs in the ring of `means` until the offset changes. Each ends at a multiple of `spacing`."""
    while at < end:
        run = at // spacing
        run_end = (run + 1) * spacing
        first, at = max(at, run_end - _RUN), min(end, run_end)
        if first < at:
            earlier = means[run % _RUNS] if first > run_end - _RUN else 0j
            means[run % _RUNS] = earlier + _share_of_mean(samples, first, at)
        if at == run_end and (run + 1) % _RUNS_PER_LOOK == 0:
            offset = _estimate(means, in_use)
            if offset != in_use:
                return at, offset
    return end, in_use


class OffsetTracker:
    """It looks back over four of the longest pulses, so a pulse at the very centre is never taken for the offset.

    It changes seldom, and at samples that do not depend on how the stream is cut.
    """

    def __init__(self, sample_format: SampleFormat, longest_pulse: int) -> None:
        self._format, self._spacing = sample_format, max(4 * longest_pulse // _RUNS, _RUN)
        self._offset, self._means = 0j, np.zeros(0, np.complex128)
        self._before_estimate, self._counted = np.zeros(0, sample_format.dtype), 0

    def pieces(self, values: np.ndarray, ending: bool) -> Iterator[tuple[np.ndarray, complex, bool]]:
        """The values in turn, with their offset and whether they end the stream. The first wait for an estimate."""
        if not len(self._means):
            values, self._before_estimate = np.append(self._before_estimate, values), values[:0]
            if len(values) < 2 * _RUNS * _RUN:
                if ending:
                    yield values, self._offset, True
                else:
                    self._before_estimate = values
                return
            samples = as_samples(values, self._format)
            self._means = np.array([_share_of_mean(samples, at, at + _RUN) for at in range(0, _RUNS * _RUN, _RUN)])
            self._offset = _estimate(self._means, self._offset)
        first = done = self._counted
        self._counted += len(values) // 2
        samples = as_samples(values, self._format, first)
        while True:
            at, offset = _follow(samples, done, self._counted, self._spacing, self._means, self._offset)
            if offset == self._offset:
                break
            yield values[2 * (done - first) : 2 * (at - first)], self._offset, False
            done, self._offset = at, offset
        yield values[2 * (done - first) :], self._offset, ending
