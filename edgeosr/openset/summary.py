"""The rate asked beside the rate that the calibration data can support."""

import numpy as np
from msgspec import Struct

from edgeosr.openset.decision import support
from edgeosr.openset.thresholds import Thresholds


class ClassSupport(Struct, frozen=True):
    """The worst case over E/N0 and over detected and given bounds."""

    label: str
    asked: float
    supported: float
    n: int
    pooled: bool


class Calibrated(Struct, frozen=True):
    """The sizes of a bundle's tables: all that is needed to judge a rate without opening the bundle."""

    bundle: str
    labels: list[str]
    counts: list[list[list[int]]]

    def summary(self, thresholds: Thresholds) -> list[ClassSupport]:
        rates = thresholds.rates(self.labels)
        tables = [support(np.array(counts), rates) for counts in self.counts]
        return [
            ClassSupport(
                label,
                rates[row],
                supported=max(float(table.rates[row].max()) for table in tables),
                n=min(int(table.counts[row].min()) for table in tables),
                pooled=any(bool((table.rows[row] != row).any()) for table in tables),
            )
            for row, label in enumerate(self.labels)
        ]
