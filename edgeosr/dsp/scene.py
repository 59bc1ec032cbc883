"""Labelled samples in memory, whether simulated or recorded."""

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
