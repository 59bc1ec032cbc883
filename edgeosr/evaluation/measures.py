"""The measures of docs/results.md."""

import math

import numpy as np
from msgspec import Struct

from edgeosr.evaluation.outcomes import Outcomes

_Z = 1.96
_MOST_SNR_STEPS = 25
_EN0_STEP_DB = 5


class Share(Struct, frozen=True):
    """`count` of `total`, with its 95% Wilson interval."""

    value: float
    count: int
    total: int
    interval: tuple[float, float]


class Measures(Struct, frozen=True):
    """A measure is None where the pulses that it needs are absent. All but the first two are of pulses found."""

    found_once: Share | None
    named_rightly: Share | None
    accuracy: Share | None
    false_reject: Share | None
    rejection: Share | None
    rejection_at_5: Share | None
    auroc: float | None
    aks: float | None
    aus: float | None
    na: float | None
    macro_f: float | None


class Evaluation(Struct, frozen=True):
    bundle: str
    pulses: int
    false_pulses: int
    overall: Measures
    by_class: dict[str, Measures]
    by_snr_db: dict[str, Measures]
    by_en0_db: dict[str, Measures]


def share(successes: np.ndarray) -> Share | None:
    count, total = int(successes.sum()), len(successes)
    if not total:
        return None
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return Share(count / total, count, total, (round(max(centre - spread, 0), 4), round(min(centre + spread, 1), 4)))


def auroc(known: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that an unknown pulse scores higher than a known one. Ties count as half."""
    ordered = np.sort(known)
    below = np.searchsorted(ordered, unknown, "left") + np.searchsorted(ordered, unknown, "right")
    return float(below.sum() / (2 * len(known) * len(unknown)))


def _paper_measures(rows: np.ndarray, classes: int) -> tuple[float | None, float | None, float | None, float | None]:
    """AKS, AUS, NA and macro F: equations 18, 19, 22 and 23 of the CIR paper."""
    known = rows["truth"] >= 0
    if not known.any():
        return None, None, None, None
    # Each mistake is one false negative and one false positive among the `classes` yes-or-no questions.
    aks = float(1 - 2 * (rows["nearest"] != rows["truth"])[known].mean() / classes)
    aus = float((~known)[~rows["known"]].mean()) if not (known.all() or rows["known"].all()) else None
    called = np.where(rows["known"], rows["nearest"], -1)
    present = np.unique(rows["truth"][known])
    right = np.bincount(called[known & (called == rows["truth"])], minlength=classes)[present]
    precision = (right / np.maximum(np.bincount(called[called >= 0], minlength=classes)[present], 1)).mean()
    recall = (right / np.bincount(rows["truth"][known], minlength=classes)[present]).mean()
    na = None if aus is None else float(known.mean() * aks + (1 - known.mean()) * aus)
    return aks, aus, na, float(2 * precision * recall / max(precision + recall, 1e-12))


def measure(rows: np.ndarray, classes: int) -> Measures:
    found = rows[rows["found"]]
    known, unknown = found[found["truth"] >= 0], found[found["truth"] < 0]
    known_scores, unknown_scores = (np.nan_to_num(each["score"], nan=1e30) for each in (known, unknown))
    both = len(known) > 0 and len(unknown) > 0
    return Measures(
        share(rows["found"] & (rows["reports"] == 1)),
        share((rows["found"] & rows["known"] & (rows["nearest"] == rows["truth"]))[rows["truth"] >= 0]),
        share(known["nearest"] == known["truth"]),
        share(~known["known"]),
        share(~unknown["known"]),
        share(unknown_scores > np.quantile(known_scores, 0.95)) if both else None,
        auroc(known_scores, unknown_scores) if both else None,
        *_paper_measures(found, classes),
    )


def evaluate(outcomes: Outcomes, bundle: str, classes: int) -> Evaluation:
    """Grouped by SNR if the true values come in a few steps, else by E/N0; by neither if they are not known."""
    rows, labels = outcomes.rows, np.array(outcomes.labels)
    snr_db, en0_db = rows["snr_db"].round(1), rows["en0_db"] // _EN0_STEP_DB * _EN0_STEP_DB
    steps = np.unique(snr_db[np.isfinite(snr_db)])
    by_snr, by_en0 = {}, {}
    if len(steps) <= _MOST_SNR_STEPS:
        by_snr = {f"{step:g}": measure(rows[snr_db == step], classes) for step in steps}
    else:
        lows = np.unique(en0_db[np.isfinite(en0_db)])
        by_en0 = {f"{low:g} to {low + _EN0_STEP_DB:g}": measure(rows[en0_db == low], classes) for low in lows}
    by_class = {label: measure(rows[labels == label], classes) for label in sorted(set(outcomes.labels))}
    return Evaluation(bundle, len(rows), outcomes.false_pulses, measure(rows, classes), by_class, by_snr, by_en0)
