"""The facts about a recording that `inspect` gives."""

import math

import numpy as np
from msgspec import Struct

from edgeosr.recordings.recording import CHUNK_SAMPLES, Recording

# Few enough values to stay in the cache, and for their sum in float32 to be right to seven places.
_PIECE = 1 << 16


class Overview(Struct, frozen=True):
    """`rms` is over the valid samples, with full scale at 1."""

    format: str
    kind: str
    sample_rate: float | None
    center_frequency: float | None
    sample_count: int
    duration_s: float | None
    rms: float | None
    invalid_samples: int
    captures: int
    annotations: int
    labels: dict[str, int]


def overview(recording: Recording) -> Overview:
    sample_format, count = recording.format, recording.sample_count
    energy, invalid = 0.0, 0
    for start in range(0, count, CHUNK_SAMPLES):
        values = recording.read(start, min(start + CHUNK_SAMPLES, count))
        for piece in np.split(values, range(_PIECE, len(values), _PIECE)):
            invalid += sample_format.count_invalid(piece)
            floats = sample_format.to_valid_float(piece).view(np.float32)
            energy += float(np.square(floats, out=floats).sum())
    numbers = recording.pulses["label"]
    per_label = np.bincount(numbers[numbers >= 0], minlength=len(recording.labels)).tolist()
    return Overview(
        format=sample_format.name,
        kind="complex" if sample_format.is_complex else "real",
        sample_rate=recording.rate,
        center_frequency=recording.captures[0].frequency,
        sample_count=count,
        duration_s=count / recording.rate if recording.rate else None,
        rms=math.sqrt(energy / (count - invalid)) if count > invalid else None,
        invalid_samples=invalid,
        captures=len(recording.captures),
        annotations=len(recording.pulses),
        labels=dict(zip(recording.labels, per_label, strict=True)),
    )
