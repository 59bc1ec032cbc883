"""All that the judging thread does for the page: it counts each batch, and leaves it where a request will find it."""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from edgeosr.recognition.recogniser import Verdicts

LATEST_PULSES, SAMPLED_PULSES = 10, 24
_MARKED_PULSES, _HELD_BYTES = 4096, 8 << 20


class Heard(NamedTuple):
    """Verdicts without their samples and embeddings, which are large."""

    pulses: np.ndarray
    nearest: np.ndarray
    known: np.ndarray
    p_values: np.ndarray
    muted_by: np.ndarray
    labels: list[str]


class Haul:
    """The first verdicts from now on, and the first few with their samples. Once it is full it costs nothing."""

    def __init__(self, wanted: bool = True) -> None:
        self.heard: list[Heard] = []
        self.sampled: list[Verdicts] = []
        self._pulses, self._bytes = 0 if wanted else _MARKED_PULSES, 0

    def add(self, heard: Heard, verdicts: Verdicts) -> None:
        if self._pulses >= _MARKED_PULSES:
            return
        if self._pulses < SAMPLED_PULSES and self._bytes < _HELD_BYTES:
            self.sampled.append(verdicts)
            self._bytes += sum(values.nbytes for _, values in verdicts.source.raw.pieces)
        self.heard.append(heard)
        self._pulses += len(heard.pulses)


class Watch:
    """One thread calls `see`. It shares no lock with the others, which copy what they read."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._latest: deque[Heard] = deque(maxlen=LATEST_PULSES)
        self._haul = Haul(wanted=False)

    def see(self, verdicts: Verdicts) -> None:
        labels, nearest, known = verdicts.policy.labels, verdicts.nearest, verdicts.known
        self._counts.update(zip(map(labels.__getitem__, nearest.tolist()), known.tolist(), strict=True))
        if not verdicts.muted_by.all():
            self._latest.append(
                heard := Heard(verdicts.pulses, nearest, known, verdicts.p_values, verdicts.muted_by, labels)
            )
            self._haul.add(heard, verdicts)

    def counts(self, labels: list[str]) -> dict[str, tuple[int, int]]:
        """Known and unknown pulses by their nearest class, for these classes and any that earlier bundles had."""
        counts = self._counts.copy()
        return {label: (counts[label, True], counts[label, False]) for label in (*labels, *(key[0] for key in counts))}

    def latest(self) -> deque[Heard]:
        return self._latest.copy()

    def take(self) -> Haul:
        """What has come since the last call."""
        taken, self._haul = self._haul, Haul()
        return taken
