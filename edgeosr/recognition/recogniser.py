"""The one recogniser behind export, evaluation and the daemon."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.inputs import Input
from edgeosr.openset.decision import nearest_and_score
from edgeosr.openset.policy import Policy
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.backends.interface import Backend, Outputs
from edgeosr.recognition.cutter import Cutter, Prepared
from edgeosr.recognition.locator import Located

# How far past the calibrated ranges a pulse may lie before it is flagged.
_WIDTH_FACTOR = 1.5
_EN0_MARGIN_DB = 2


class Verdicts(NamedTuple):
    """One row per pulse, all decided by one policy. The middle fields are those of its `Decisions`."""

    pulses: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray
    nearest: np.ndarray
    p_values: np.ndarray
    known: np.ndarray
    taught: np.ndarray
    muted_by: np.ndarray
    reasons: np.ndarray
    policy: Policy
    source: Located

    def unmuted(self) -> "Verdicts":
        if not self.muted_by.any():
            return self
        shown = self.muted_by == 0
        source = self.source._replace(**{name: getattr(self.source, name)[shown] for name in Located._fields[2:-1]})
        return Verdicts._make([*(column[shown] for column in self[:-2]), self.policy, source])


class Inferred(NamedTuple):
    pulses: np.ndarray
    outputs: Outputs
    source: Located


class Recogniser:
    """`cutter`, `infer` and `judge` share no state, so each may have a thread of its own.

    Any thread may set `policy`, which decides from the next batch on. At first it has only the rates of `thresholds`.
    """

    def __init__(self, bundle: Bundle, thresholds: Thresholds | None = None, backend: Backend | None = None) -> None:
        self.bundle = bundle
        self.backend = backend or cpu_backend(bundle)
        self.cutter = Cutter(bundle.manifest.front_end, self.backend.front_end)
        self.policy = Policy(bundle.known(self.backend.precision), thresholds or Thresholds())

    def infer(self, batch: Prepared) -> Inferred:
        return Inferred(batch.pulses, self.backend.network.infer(batch.tiles), batch.source)

    def judge(self, batch: Inferred) -> Verdicts:
        outputs = batch.outputs
        nearest, scores = nearest_and_score(outputs.evidence, outputs.strangeness)
        pulses, policy = batch.pulses, self.policy
        pulses["flags"] |= np.where(self._in_range(pulses), 0, Flag.OUT_OF_RANGE)
        decisions = policy.decide(pulses, nearest, scores, outputs.embedding)
        return Verdicts(pulses, scores, outputs.embedding, *decisions, policy, batch.source)

    def recognise(self, inputs: Iterable[Input]) -> Iterator[Verdicts]:
        """Every pulse in a whole stream."""
        return map(self.judge, map(self.infer, self.cutter.cut_all(inputs)))

    def _in_range(self, pulses: np.ndarray) -> np.ndarray:
        manifest = self.bundle.manifest
        strong_enough = pulses["en0_db"] >= manifest.ranges.min_en0_db - _EN0_MARGIN_DB
        if manifest.front_end.view.tile_s is None:  # The view stretches time, so only too few samples matter.
            return strong_enough & (pulses["samples"] >= manifest.ranges.samples[0] / _WIDTH_FACTOR)
        widths, (low, high) = pulses["width_s"], manifest.ranges.width_s
        return strong_enough & (widths >= low / _WIDTH_FACTOR) & (widths <= high * _WIDTH_FACTOR)


def cpu_recogniser(bundle: Bundle) -> Recogniser:
    """For scoring kept pulses, at the first precision that the bundle has."""
    return Recogniser(bundle, backend=cpu_backend(bundle, bundle.manifest.precisions[0]))
