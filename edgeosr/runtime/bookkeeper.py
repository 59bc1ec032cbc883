"""Counting verdicts, and watching them for drift."""

from collections import Counter

from edgeosr.openset.drift import DriftWatch
from edgeosr.openset.policy import Policy
from edgeosr.recognition.recogniser import Verdicts
from edgeosr.runtime.counters import Counters


class Bookkeeper:
    """One thread calls `count`, and any may read. `muted` is by the version that brought each mute."""

    def __init__(self, counters: Counters) -> None:
        self._counters, self.muted = counters, Counter[int]()
        self._drift: DriftWatch | None = None

    def drift_under(self, policy: Policy) -> str | None:
        return drift.warning if (drift := self._drift) and drift.policy is policy else None

    def count(self, verdicts: Verdicts) -> str | None:
        """Returns a warning if these pulses show that the site has drifted."""
        known = int(verdicts.known.sum())
        self._counters.known += known
        self._counters.unknown += len(verdicts.known) - known
        if muted := verdicts.muted_by[verdicts.muted_by > 0].tolist():
            self._counters.pulses_muted += len(muted)
            self.muted = self.muted + Counter(muted)
        if not self._drift or self._drift.policy is not verdicts.policy:
            self._drift = DriftWatch(verdicts.policy)
        by_tables = ~verdicts.taught & (verdicts.muted_by == 0)
        began = self._drift.observe(verdicts.nearest[by_tables], verdicts.p_values[by_tables])
        return self._drift.warning if began else None
