"""A bundle's test vectors: raw samples, and the scores that export got from them."""

import numpy as np

from edgeosr.bundle.file import Arrays
from edgeosr.dsp.scene import Scene
from edgeosr.errors import InputError
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.scenes import scene_input

_TOLERANCE = 0.05


def score_vectors(recogniser: Recogniser, vectors: Arrays, detect: bool) -> tuple[np.ndarray, np.ndarray]:
    """The start and the score of each pulse in the vectors' samples."""
    samples = vectors["samples"].astype(np.float32).view(np.complex64)
    scene = Scene(samples, float(vectors["rate"][0]), vectors["starts"], vectors["counts"], [], np.zeros(0))
    batches = list(recogniser.recognise([scene_input(scene, detect)]))
    starts = np.concatenate([np.zeros(0, np.int64), *(batch.pulses["sample"] for batch in batches)])
    return starts, np.concatenate([np.zeros(0, np.float32), *(batch.scores for batch in batches)])


def self_test(recogniser: Recogniser) -> None:
    """Check this machine against the one that exported the bundle. It also loads all the compiled code."""
    bundle = recogniser.bundle
    expected = bundle.vectors[f"{recogniser.backend.precision}/scores"]
    scores = score_vectors(recogniser, bundle.vectors, detect=False)[1]
    found = score_vectors(recogniser, bundle.vectors, detect=True)[0]
    # A pulse on the edge of detection may fall either way on another processor.
    missed = abs(len(found) - len(bundle.vectors["detected_starts"]))
    if missed > 1 or not np.allclose(scores, expected, rtol=_TOLERANCE / 5, atol=_TOLERANCE):
        raise InputError(f"{bundle.id} fails its own test vectors on this machine; export it again with this edgeosr")
