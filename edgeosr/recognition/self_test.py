"""A bundle's test vectors: raw samples, and the scores and verdicts that export got from them."""

import numpy as np

from edgeosr.bundle.file import Arrays
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.errors import InputError
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.recogniser import Recogniser

SAMPLE_FORMAT = sample_format("ci16_le")
NOT_FINITE = "its scores are not finite"
# Real FP16 and TF32 arithmetic move scores by a few thousandths of their size.
_SCORE_SHARE, _SCORE_FLOOR = 0.01, 0.02
_SNR_DB, _EDGE_SAMPLES = 0.2, 2
# A pulse at a tie, in measurement or in detection, may fall either way on another processor.
_EXCUSED = 1


class SelfTestFailure(InputError):
    def __init__(self, recogniser: Recogniser, cause: str) -> None:
        backend = recogniser.backend
        super().__init__(
            f"{recogniser.bundle.id} fails its test vectors on {backend.name} {backend.precision}: {cause}; "
            "export it again with this edgeosr"
        )
        self.cause = cause


def vector_pulses(vectors: Arrays, copies: int = 1) -> CutPulses:
    size = len(vectors["samples"]) // 2
    starts = (np.arange(copies)[:, None] * size + vectors["starts"]).ravel()
    places = annotated_places(starts, np.tile(vectors["counts"], copies), 0, copies * size, float(vectors["rate"][0]))
    return CutPulses(np.tile(vectors["samples"], copies), SAMPLE_FORMAT, places)


def answers(recogniser: Recogniser) -> Arrays:
    """With the true bounds, at the default thresholds. A verdict is a class's number, or -1 for unknown."""
    default = Recogniser(recogniser.bundle, Thresholds(), recogniser.backend)
    batches = list(default.recognise([vector_pulses(recogniser.bundle.vectors)]))
    return {
        "scores": np.concatenate([batch.scores for batch in batches]),
        "snr_db": np.concatenate([batch.pulses["snr_db"] for batch in batches]),
        "verdicts": np.concatenate([np.where(batch.known, batch.nearest, -1) for batch in batches]),
    }


def found_starts(recogniser: Recogniser) -> np.ndarray:
    vectors = recogniser.bundle.vectors
    batches = recogniser.recognise([Chunk(vectors["samples"], SAMPLE_FORMAT, 0, float(vectors["rate"][0]))])
    return np.concatenate([np.zeros(0, np.int64), *(batch.pulses["sample"] for batch in batches)])


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def _fault(recogniser: Recogniser) -> str | None:
    vectors, got = recogniser.bundle.vectors, answers(recogniser)
    expected = {name: vectors[f"{recogniser.backend.precision}/{name}"] for name in got}
    if not np.isfinite(got["scores"]).all():
        return NOT_FINITE
    if (~(np.abs(got["snr_db"] - expected["snr_db"]) < _SNR_DB)).sum() > _EXCUSED:
        return "it measures other SNRs"
    # Two right INT8 engines round differently, and differ about as much as either does from the float.
    allowed = (
        2 * _rms(expected["scores"] - vectors["fp32/scores"]) + _SCORE_SHARE * _rms(expected["scores"]) + _SCORE_FLOOR
    )
    if (error := _rms(np.sort(np.abs(got["scores"] - expected["scores"]))[:-_EXCUSED])) > allowed:
        return f"its scores are off by {error:.3g}, where {allowed:.3g} is allowed"
    # Some vectors lie at a threshold, so a few verdicts may change with the scores.
    if (changed := (got["verdicts"] != expected["verdicts"]).sum()) > len(got["verdicts"]) // 6:
        return f"{changed} of its {len(got['verdicts'])} verdicts differ"
    starts, wanted = found_starts(recogniser), vectors["detected_starts"]
    matched = (np.abs(starts[:, None] - wanted) <= _EDGE_SAMPLES).any(axis=0).sum()
    return "it detects other pulses" if max(len(starts), len(wanted)) - matched > _EXCUSED else None


def self_test(recogniser: Recogniser) -> None:
    """Check this machine against the one that exported the bundle. It also loads all the compiled code."""
    if cause := _fault(recogniser):
        raise SelfTestFailure(recogniser, cause)
