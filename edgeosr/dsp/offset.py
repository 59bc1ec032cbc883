"""The receiver's DC offset. Left in the samples, it would hide every weak pulse near the centre of the band."""

from collections.abc import Iterator

import numpy as np

from edgeosr.dsp.compiled import compiled
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.ring import Samples, as_samples, unpack

# The offset is the median of the means of this many short runs of samples, which no pulse can move far.
_RUNS, _RUN = 64, 256
_RUNS_PER_LOOK = 16


@compiled
def _run_means(samples: Samples, means: np.ndarray) -> None:
    values = np.empty(2 * _RUN, np.float32)
    for run in range(len(means)):
        unpack(samples, run * _RUN, values)
        real = imag = 0.0
        for i in range(_RUN):
            real, imag = real + values[2 * i], imag + values[2 * i + 1]
        means[run] = complex(real, imag) / _RUN


@compiled
def _median(values: np.ndarray) -> float:
    for value in values:
        below = equal = 0
        for other in values:
            below, equal = below + (other < value), equal + (other == value)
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


class OffsetTracker:
    """It looks back over four of the longest pulses, so a pulse at the very centre is never taken for the offset.

    It changes seldom, and at samples that do not depend on how the stream is cut.
    """

    def __init__(self, sample_format: SampleFormat, longest_pulse: int) -> None:
        self._format, self._spacing = sample_format, max(4 * longest_pulse // _RUNS, _RUN)
        self._offset, self._means = 0j, np.zeros(0, np.complex128)
        # Values that wait for the first estimate; after it, those of a run that is not yet whole.
        self._held = np.zeros(0, sample_format.dtype)
        self._counted = 0

    def pieces(self, values: np.ndarray, ending: bool) -> Iterator[tuple[np.ndarray, complex, bool]]:
        """The values in turn, with their offset and whether they end the stream. The first wait for an estimate."""
        if not len(self._means):
            values, self._held = np.append(self._held, values), self._held[:0]
            if len(values) < 2 * _RUNS * _RUN:
                if ending:
                    yield values, self._offset, True
                else:
                    self._held = values
                return
            self._means = self._means_of(values[: 2 * _RUNS * _RUN])
            self._offset = _estimate(self._means, self._offset)
        first, before = self._counted, self._counted // self._spacing
        self._counted += len(values) // 2
        after, done = self._counted // self._spacing, 0
        # Each run is the last samples before a multiple of the spacing.
        ends = range(2 * ((before + 1) * self._spacing - first), len(values) + 2 * _RUN, 2 * self._spacing)
        runs = np.concatenate([self._held, *(values[max(end - 2 * _RUN, 0) : end] for end in ends)])
        whole = 2 * _RUN * (after - before)
        means, self._held = np.append(self._means, self._means_of(runs[:whole])), runs[whole:]
        for run in range(before + _RUNS_PER_LOOK - before % _RUNS_PER_LOOK, after + 1, _RUNS_PER_LOOK):
            if (offset := _estimate(means[run - before :], self._offset)) != self._offset:
                yield values[done : (done := ends[run - before - 1])], self._offset, False
                self._offset = offset
        self._means = means[-_RUNS:]
        yield values[done:], self._offset, ending

    def _means_of(self, runs: np.ndarray) -> np.ndarray:
        means = np.empty(len(runs) // (2 * _RUN), np.complex128)
        _run_means(as_samples(runs, self._format), means)
        return means
