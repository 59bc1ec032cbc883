"""Scoring kept pulses with one bundle, in the ways that calibration and prototypes need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeosr.bundle.file import Arrays
from edgeosr.errors import InputError
from edgeosr.openset.prototype import fit_prototype, least_score
from edgeosr.recognition.keeping import judge_kept, with_given_bounds, with_more_noise
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recordings.kept import KeptPulse

# A prototype also learns its pulses this much weaker, so that it knows them when they fade.
_FADES_DB = (5, 10)
# Below this E/N0, unlike waveforms begin to look alike.
_FAINTEST_EN0_DB, _LEAST_FADE_DB = 25, 1


class Scored(NamedTuple):
    """The arguments of `Policy.decide`."""

    pulses: np.ndarray
    nearest: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray


def score(recogniser: Recogniser, pulses: Sequence[KeptPulse]) -> Scored:
    """The recogniser has been taught nothing, so `nearest` is the network's."""
    batches = [[getattr(each, name) for name in Scored._fields] for each in judge_kept(recogniser, pulses)]
    return Scored(*map(np.concatenate, zip(*batches, strict=True)))


def _versions(pulses: Sequence[KeptPulse]) -> tuple[list[KeptPulse], np.ndarray]:
    """Each pulse with given bounds, and then as detected if it was; and which pulse each is."""
    detected = [row for row, each in enumerate(pulses) if each.cut.slack]
    versions = [*map(with_given_bounds, pulses), *(pulses[row] for row in detected)]
    return versions, np.array([*range(len(pulses)), *detected], int)


def for_calibration(recogniser: Recogniser, pulses: Sequence[KeptPulse]) -> Arrays:
    """`labels` indexes the bundle's, and is -1 for a class that it lacks."""
    numbers: dict[str | None, int] = {label: row for row, label in enumerate(recogniser.bundle.manifest.labels)}
    versions, sources = _versions(pulses)
    parts = [
        (each.nearest, each.scores, each.pulses["en0_db"], each.pulses["detected"])
        for each in judge_kept(recogniser, versions)
    ]
    columns = zip(("nearest", "scores", "en0_db", "detected"), zip(*parts, strict=True), strict=True)
    labels = np.array([numbers.get(each.label, -1) for each in pulses])[sources]
    return {name: np.concatenate(values) for name, values in columns} | {"labels": labels}


def for_prototype(recogniser: Recogniser, pulses: Sequence[KeptPulse]) -> Arrays:
    """The fields of the prototype that they give."""
    versions, sources = _versions(pulses)
    own, rng = score(recogniser, versions), np.random.default_rng(0)
    faintest = max(_FAINTEST_EN0_DB, recogniser.bundle.manifest.ranges.min_en0_db)
    usable = np.isfinite(own.scores)
    faded: list[tuple[int, KeptPulse]] = []
    for row, measured in enumerate(own.pulses[: len(pulses)]):
        noise = 10 ** ((measured["power_dbfs"] - measured["snr_db"]) / 10)
        for fade_db in np.unique(np.minimum(_FADES_DB, max(measured["en0_db"] - faintest, _LEAST_FADE_DB))):
            faded += [(row, with_more_noise(pulses[row], noise, 10 ** (fade_db / 10), rng))] if usable[row] else []
    every = [own, score(recogniser, [copy for _, copy in faded])] if faded else [own]
    usable = np.isfinite(np.concatenate([each.scores for each in every]))
    if usable.sum() < 2:
        raise InputError("the pulses hold no signal")
    prototype = fit_prototype(
        np.concatenate([each.embeddings for each in every])[usable],
        np.concatenate([each.pulses["en0_db"] for each in every])[usable],
        np.append(sources, [row for row, _ in faded])[usable],
    )
    least, passing = least_score(own.scores[np.isfinite(own.scores)]), recogniser.policy.decide(*own).known.mean()
    return prototype._replace(least_score=least, passing=passing).as_arrays()
