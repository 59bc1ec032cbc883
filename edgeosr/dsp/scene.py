"""Labelled samples in memory, whether simulated or recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scene:
    """Complex64 samples and, for each pulse in them, its bounds, label and true SNR (NaN if not known)."""

    samples: np.ndarray
    rate: float
    starts: np.ndarray
    counts: np.ndarray
    labels: list[str]
    snr_db: np.ndarray
    # What lay under the noise that was added, as (start, samples). With none, the samples are as clean as any known.
    signals: Sequence[tuple[int, np.ndarray]] = ()
    # Each pulse's carrier, in cycles per sample, if pulses that are not listed sound with them.
    carriers: np.ndarray | None = None
    # Its pulses have noise, and no other impairment.
    flawless: bool = False

    def clean(self) -> np.ndarray:
        if not self.signals:
            return self.samples
        clean = np.zeros_like(self.samples)
        for start, signal in self.signals:
            clean[start : start + len(signal)] += signal[: len(clean) - start]
        return clean
