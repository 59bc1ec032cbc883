import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.evaluation.measures import auroc, measure, share
from edgeosr.evaluation.outcomes import REPORTED, Truth, compare

SCORES = st.lists(st.integers(0, 9), min_size=1, max_size=30)


@given(SCORES, SCORES)
def test_auroc_is_the_mann_whitney_statistic(known, unknown):
    wins = sum((strange > usual) + (strange == usual) / 2 for strange in unknown for usual in known)
    assert auroc(np.array(known), np.array(unknown)) == pytest.approx(wins / len(known) / len(unknown))


def test_intervals_are_wilsons():
    expected = scipy.stats.binomtest(17, 20).proportion_ci(method="wilson")
    assert share(np.arange(20) < 17).interval == pytest.approx(expected, abs=2e-4)


def test_measures_of_a_case_worked_by_hand():
    labels = ["a", "a", "a", "b", "b", "new", "new", "a"]
    truth = Truth(np.arange(8) * 1000, np.full(8, 100), labels, np.zeros(8))
    reports = [
        (0, 100, 0, 1, True),
        (1005, 90, 0, 2, True),
        (2000, 100, 1, 3, True),  # The wrong name.
        (3000, 100, 1, 6, False),  # Falsely rejected.
        (4000, 80, 1, 1, True),
        (4085, 15, 1, 9, False),  # A fragment of the same pulse.
        (5000, 100, 0, 9, False),
        (6000, 100, 0, 5, True),  # An unknown, accepted. The last pulse is missed.
        (9000, 100, 0, 9, False),  # No pulse at all.
    ]
    outcomes = compare(truth, np.array([(*each[:4], 0.5, each[4]) for each in reports], REPORTED), ["a", "b"])
    found = measure(outcomes.rows, 2)
    assert outcomes.false_pulses == 1
    shares = (found.found_once, found.named_rightly, found.accuracy, found.false_reject, found.rejection)
    assert [(each.count, each.total) for each in shares] == [(6, 8), (3, 6), (4, 5), (1, 5), (1, 2)]
    assert (found.rejection_at_5.value, found.auroc) == (0.5, 0.9)
    assert (found.aks, found.aus, found.na, found.macro_f) == pytest.approx((0.8, 0.5, 5 / 7, 7 / 12))
