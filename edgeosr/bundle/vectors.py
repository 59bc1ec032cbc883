"""What a bundle's test vectors must be. They go straight to compiled code, which trusts their bounds."""

import numpy as np

from edgeosr.bundle.manifest import Manifest

MAX_VECTOR_PULSES, MAX_VECTOR_SAMPLES = 64, 1 << 22
_MAX_DETECTED = 4096
# Their rate is the view's own, which may lie beyond any input's.
_RATES = 1e-6, 1e15
_ANSWERS = {"scores": "f4", "snr_db": "f8", "verdicts": "i8"}


def vectors_fit(vectors: dict[str, np.ndarray], manifest: Manifest) -> bool:
    samples, starts, counts, detected = (vectors[name] for name in ("samples", "starts", "counts", "detected_starts"))
    pulses, length, precisions = starts.size, samples.size // 2, ("fp32", *manifest.precisions)
    layout = {"samples": ("i2", 2 * length), "rate": ("f8", 1), "detected_starts": ("i8", detected.size)}
    layout |= dict.fromkeys(("starts", "counts"), ("i8", pulses))
    layout |= {f"{each}/{name}": (kind, pulses) for each in precisions for name, kind in _ANSWERS.items()}
    if any((vectors[name].dtype, vectors[name].shape) != (kind, (size,)) for name, (kind, size) in layout.items()):
        return False
    sized = 2 <= pulses <= MAX_VECTOR_PULSES and length <= MAX_VECTOR_SAMPLES and detected.size <= _MAX_DETECTED
    in_order = sized and starts.min() >= 0 and counts.min() > 0 and (counts <= np.diff(starts, append=length)).all()
    rate, tile_s = float(vectors["rate"][0]), manifest.front_end.view.tile_s
    return bool(
        in_order and _RATES[0] <= rate <= _RATES[1] and (not tile_s or 1 <= tile_s * rate <= MAX_VECTOR_SAMPLES)
    )
