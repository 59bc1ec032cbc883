"""The facts about a recording that `inspect` gives."""

import math

import numpy as np
from msgspec import Struct

from edgeosr.dsp.formats import LARGEST_VALUE
from edgeosr.recordings.recording import CHUNK_SAMPLES, Recording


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
        samples = sample_format.to_float(values)
        if spoilt := sample_format.count_invalid(values):
            samples, invalid = samples[np.abs(samples) < LARGEST_VALUE], invalid + spoilt
        energy += float(np.square(samples.view(np.float32)).sum())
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
