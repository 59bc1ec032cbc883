"""Adding a weak emitter's pulses in phase, and judging their sum.

No average of verdicts can show a difference that is lost in each pulse's noise. A radar sends the same waveform every
time, so twenty pulses added in phase are one pulse 13 dB stronger.
"""

from dataclasses import dataclass

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.dsp.fft import transform_size
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.openset.policy import Policy
from edgeosr.recognition.keeping import judge_kept, keep
from edgeosr.recognition.recogniser import Recogniser, Verdicts, cpu_recogniser
from edgeosr.recordings.kept import KeptCut, KeptPulse

# Stronger pulses are judged well enough alone.
_WEAK_EN0_DB = 25.0
_FEWEST, _MOST, _MOST_AT_ONCE, _MOST_SAMPLES = 6, 20, 32, 1 << 13
# A sum that gains this much less than it should is of pulses that differ, and says nothing.
_LOSS_DB = 3.0
_ROUNDS, _AFRESH_EVERY = 3, 4096


def stacked(pulses: list[KeptPulse]) -> KeptPulse:
    """Each is turned, and moved if its edges were only estimated, to match the sum of the others."""
    count, slack = int(np.median([each.count for each in pulses])), max(each.cut.slack for each in pulses)
    lead, tail = min(each.start for each in pulses), max(min(each.length - each.start for each in pulses), 1)
    rows = np.array([each.as_floats()[each.start - lead : each.start + tail] for each in pulses])
    count, reach = min(count, tail), min(count // 8, lead, tail - min(count, tail)) if slack else 0
    rows = np.nan_to_num(rows - rows.mean(axis=1, keepdims=True) * (lead > count), posinf=0, neginf=0)
    size = transform_size(count + 2 * reach)
    spectra = np.fft.fft(rows[:, lead - reach : lead + count + reach], size)
    placed, shifts = np.zeros_like(rows), np.zeros(len(rows), int)
    placed[0], total = rows[0], rows[0].copy()
    for row in np.tile(np.roll(np.arange(len(rows)), -1), _ROUNDS):
        total -= placed[row]
        others = np.fft.fft(total[lead : lead + count], size)
        matches = np.fft.ifft(spectra[row] * others.conj())[: 2 * reach + 1]
        shifts[row] = reach - (best := np.abs(matches).argmax())
        placed[row] = np.roll(rows[row], shifts[row]) * np.exp(-1j * np.angle(matches[best]))
        total += placed[row]
    start, first = lead + int(np.median(shifts)), pulses[0]
    samples = (total / len(rows)).astype(np.complex64).tobytes()
    return KeptPulse(
        samples, COMPLEX_FLOAT.name, first.rate, first.frequency, start, count, KeptCut(start, count, slack)
    )


@dataclass
class _Sum:
    """Of so many pulses. `verdict` is by the policy that it names."""

    pulse: KeptPulse
    added: int
    verdict: Verdicts | None = None


class Stacker:
    """It has a recogniser of its own, on the CPU, since a sum must not break the daemon's stream."""

    def __init__(self) -> None:
        self._gathered: dict[int, list[KeptPulse]] = {}
        self._sums: dict[int, _Sum] = {}
        self._begun_at: dict[int, int] = {}
        self._recogniser: Recogniser | None = None

    def gather(self, verdicts: Verdicts, emitters: np.ndarray, rows: slice) -> None:
        if not self._gathered:
            return
        wanted = np.isin(emitters[rows], list(self._gathered)) & (verdicts.pulses["samples"][rows] < _MOST_SAMPLES)
        chosen = rows.start + np.flatnonzero(wanted)
        for number, pulse in zip(
            emitters[chosen].tolist(), keep(verdicts.source, verdicts.pulses, chosen), strict=True
        ):
            if (held := self._gathered.get(number)) is not None:
                held[:] = [
                    *(each for each in held if (each.rate, each.frequency) == (pulse.rate, pulse.frequency)),
                    pulse,
                ]
                if len(held) == _MOST:
                    self._add_up(number, self._gathered.pop(number))

    def verdict(self, number: int, count: int, en0_db: float, bundle: Bundle, policy: Policy) -> Verdicts | None:
        """On the sum of an emitter's pulses, if it has one that is worth having. Asking begins one."""
        if en0_db > _WEAK_EN0_DB or bundle.manifest.front_end.view.tile_s:
            self.forget(number)
            return None
        if number in self._gathered:
            self._add_up(number, self._gathered[number])
        elif count - self._begun_at.get(number, -_AFRESH_EVERY) >= _AFRESH_EVERY:
            self._begin(number, count)
        if not (total := self._sums.get(number)):
            return None
        if not (total.verdict and total.verdict.policy is policy):
            if not self._recogniser or self._recogniser.bundle is not bundle:
                self._recogniser = cpu_recogniser(bundle)
            self._recogniser.policy = policy
            (total.verdict,) = judge_kept(self._recogniser, [total.pulse])
        gain_db = total.verdict.pulses["en0_db"][0] - en0_db
        return total.verdict if gain_db > 10 * np.log10(total.added) - _LOSS_DB else None

    def forget(self, number: int) -> None:
        self._gathered.pop(number, None)
        self._sums.pop(number, None)
        self._begun_at.pop(number, None)

    def _begin(self, number: int, count: int) -> None:
        if len(self._gathered) == _MOST_AT_ONCE:  # The one that has been at it longest has most likely gone.
            self._add_up(oldest := next(iter(self._gathered)), self._gathered.pop(oldest))
            if oldest not in self._sums:
                del self._begun_at[oldest]
        self._gathered[number], self._begun_at[number] = [], count

    def _add_up(self, number: int, pulses: list[KeptPulse]) -> None:
        earlier = self._sums[number].added if number in self._sums else 0
        if len(pulses) >= max(_FEWEST, min(earlier + 1, _MOST)):
            self._sums[number] = _Sum(stacked(pulses), len(pulses))
