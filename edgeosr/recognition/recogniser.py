"""The one recogniser behind export, evaluation and the daemon."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import BOUNDS
from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.inputs import Input
from edgeosr.openset.decision import Decider, nearest_and_score
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.backends.interface import Backend
from edgeosr.recognition.cutter import Cutter, Prepared

# How far past the calibrated ranges a pulse may lie before it is flagged.
_WIDTH_FACTOR = 1.5
_EN0_MARGIN_DB = 2


class Verdicts(NamedTuple):
    """One row per pulse, all decided by one version of the thresholds."""

    pulses: np.ndarray
    nearest: np.ndarray
    scores: np.ndarray
    p_values: np.ndarray
    known: np.ndarray
    embeddings: np.ndarray
    thresholds: int


class Recogniser:
    """`cutter` and `judge` share no state, so one thread may cut while another judges."""

    def __init__(self, bundle: Bundle, thresholds: Thresholds | None = None, backend: Backend | None = None) -> None:
        self.bundle = bundle
        self.backend = backend or cpu_backend(bundle)
        self.cutter = Cutter(bundle.manifest.front_end, self.backend.front_end)
        self.use(thresholds or Thresholds())

    def use(self, thresholds: Thresholds) -> None:
        """Decide by these from the next batch on. Any thread may call this."""
        tables, rates = (
            self.bundle.tables[self.backend.precision],
            thresholds.rates(self.bundle.manifest.labels),
        )
        self._deciding = thresholds, [Decider(tables[bounds], rates) for bounds in BOUNDS]

    @property
    def thresholds(self) -> Thresholds:
        return self._deciding[0]

    def judge(self, batch: Prepared) -> Verdicts:
        outputs = self.backend.network.infer(batch.tiles)
        nearest, scores = nearest_and_score(outputs.evidence, outputs.strangeness)
        pulses = batch.pulses
        thresholds, deciders = self._deciding
        p_values, known = np.empty(len(pulses)), np.empty(len(pulses), bool)
        for rows, decider in zip((~pulses["detected"], pulses["detected"]), deciders, strict=True):
            if rows.any():
                p_values[rows], known[rows] = decider.decide(nearest[rows], scores[rows], pulses["en0_db"][rows])
        pulses["flags"] |= np.where(self._in_range(pulses), 0, Flag.OUT_OF_RANGE)
        return Verdicts(pulses, nearest, scores, p_values, known, outputs.embedding, thresholds.version)

    def recognise(self, inputs: Iterable[Input]) -> Iterator[Verdicts]:
        """Every pulse in a whole stream."""
        return map(self.judge, self.cutter.cut_all(inputs))

    def _in_range(self, pulses: np.ndarray) -> np.ndarray:
        manifest = self.bundle.manifest
        strong_enough = pulses["en0_db"] >= manifest.ranges.min_en0_db - _EN0_MARGIN_DB
        if manifest.front_end.view.tile_s is None:  # The view stretches time, so only too few samples matter.
            return strong_enough & (pulses["samples"] >= manifest.ranges.samples[0] / _WIDTH_FACTOR)
        widths, (low, high) = pulses["width_s"], manifest.ranges.width_s
        return strong_enough & (widths >= low / _WIDTH_FACTOR) & (widths <= high * _WIDTH_FACTOR)
