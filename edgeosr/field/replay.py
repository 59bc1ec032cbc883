"""What a change would do to the pulses that were heard lately."""

from collections import defaultdict

import numpy as np

from edgeosr.field.commands import Replay, Shift
from edgeosr.field.fitting import Fitter
from edgeosr.field.sampling import SAMPLE_PULSES
from edgeosr.field.state import State
from edgeosr.field.store import opened
from edgeosr.openset.policy import Policy

_IDS_SHOWN = 8


def _outcomes(policy: Policy, *scored: np.ndarray) -> list[str]:
    made = policy.decide(*scored)
    rows = zip(made.nearest.tolist(), made.known.tolist(), made.muted_by.tolist(), strict=True)
    return ["muted" if muted else policy.labels[nearest] if known else "unknown" for nearest, known, muted in rows]


def replay(state: State, fitter: Fitter, proposed: Policy) -> Replay:
    """On the random sample, so that the shares are those of the site's traffic."""
    with opened(state) as store:
        entries = store.entries("WHERE sampled")[-SAMPLE_PULSES:]
        pulses = store.pulses(entries)
    shifts = defaultdict(list)
    if pulses:
        scored = fitter.score(pulses)
        outcomes = (_outcomes(policy, *scored) for policy in (fitter.followed(state.thresholds()), proposed))
        for entry, before, after in zip(entries, *outcomes, strict=True):
            if before != after:
                shifts[before, after].append(entry.id)
    ordered = sorted(shifts.items(), key=lambda each: -len(each[1]))
    return Replay(len(pulses), [Shift(*pair, len(ids), ids[-_IDS_SHOWN:]) for pair, ids in ordered])
