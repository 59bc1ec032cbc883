"""The arrays that pass between the stages: where pulses lie, and what was measured of them."""

import enum

import numpy as np

# Noise is measured over this many samples on each side of a pulse.
MARGIN = 512


class Flag(enum.IntFlag):
    """Why a verdict deserves less trust."""

    CLIPPED = 1
    TRUNCATED = 2
    OVERLAPPED = 4
    OUT_OF_RANGE = 8


# Frequencies are in cycles per sample. Positions count samples in the ring's numbering.
CUT = np.dtype(
    [
        ("start", "i8"),
        ("count", "i8"),
        ("slack", "i8"),  # How far outside the bounds the true edges may lie; 0 if they are exact.
        ("usual_count", "i8"),  # The width that the model expects, or 0.
        ("first", "i8"),  # The unbroken samples that may be read run from first to last.
        ("last", "i8"),
        ("band_centre", "f8"),
        ("band_width", "f8"),
        ("clear_centre", "f8"),  # The band round the pulse that holds no other signal.
        ("clear_width", "f8"),
        ("noise", "f8"),  # Power per sample; NaN to have it measured.
        ("rate", "f8"),
        ("flags", "i8"),
    ]
)

MEASUREMENT = np.dtype(
    [
        ("start", "i8"),
        ("count", "i8"),
        ("carrier", "f8"),
        ("bandwidth", "f8"),
        ("power", "f8"),
        ("noise", "f8"),
        ("in_margins", "f8"),  # The power beside the pulse, which is more than the noise if a signal is there.
        ("dc", "c16"),
        ("flags", "i8"),
    ]
)


def reach(cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples that measuring each cut may read."""
    around = cuts["slack"] + MARGIN
    starts, ends = cuts["start"] - around, cuts["start"] + cuts["count"] + around
    return np.maximum(starts, cuts["first"]), np.minimum(ends, cuts["last"])


def make_cuts(starts: np.ndarray, counts: np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    """Cuts with exact bounds, anywhere in the band. The caller sets `first` and `last`."""
    cuts = np.zeros(len(starts), CUT)
    cuts["start"], cuts["count"], cuts["rate"] = starts, counts, rate
    cuts["band_width"] = cuts["clear_width"] = 1
    cuts["noise"] = np.nan
    return cuts
