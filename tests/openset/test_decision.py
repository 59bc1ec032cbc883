import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.openset.decision import Decider, nearest_and_score
from edgeosr.openset.policy import Known, Policy
from edgeosr.openset.table import fit_table
from edgeosr.openset.thresholds import Thresholds


def one_class(scores, weights=None):
    scores = np.asarray(scores, np.float32)
    zeros = np.zeros(len(scores), int)
    return fit_table(scores, zeros, zeros, np.ones(len(scores)) if weights is None else weights, 1)


def decide(table, rate, scores):
    zeros = np.zeros(len(scores), int)
    return Decider(table, [rate]).decide(zeros, np.asarray(scores, np.float32), zeros)


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=150), st.lists(st.integers(-25, 25), min_size=1))
def test_p_value_is_one_plus_k_over_one_plus_n(calibration, scores):
    expected = [(1 + sum(each >= score for each in calibration)) / (1 + len(calibration)) for score in scores]
    np.testing.assert_allclose(decide(one_class(calibration), 0.01, scores)[0], expected)


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_the_rate_holds_for_each_class_at_each_en0(rate):
    def draw(count, seed):
        rng = np.random.default_rng(seed)
        nearest, en0_db = rng.integers(2, size=count), rng.uniform(10, 50, count)
        return rng.standard_normal(count) * (1 + nearest) + 5 * nearest - en0_db / 10, nearest, en0_db

    table = fit_table(*draw(200_000, 0), np.ones(200_000), 2)
    scores, nearest, en0_db = draw(100_000, 1)
    known = Decider(table, [rate, 2 * rate]).decide(nearest, scores, en0_db)[1]
    for label in range(2):
        for low in (10, 30):
            chosen = (nearest == label) & (en0_db > low) & (en0_db < low + 20)
            assert 1 - known[chosen].mean() == pytest.approx(rate * (1 + label), rel=0.2)


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_the_rate_holds_at_each_true_snr_though_the_weakest_are_measured_badly(rate):
    def draw(count, seed):
        rng = np.random.default_rng(seed)
        true_db = rng.choice(np.arange(14.0, 36, 2), count)
        scores = rng.standard_normal(count) + 6 * np.exp((14 - true_db) / 4)
        return scores, np.zeros(count, int), true_db + rng.standard_normal(count) * 10 ** ((14 - true_db) / 20), true_db

    *fitted, true_db = draw(100_000, 0)
    table = fit_table(*fitted, np.ones(100_000), 1, true_db)
    scores, nearest, en0_db, true_db = draw(110_000, 1)
    known = Decider(table, [rate]).decide(nearest, scores, en0_db)[1]
    rates = [1 - known[true_db == each].mean() for each in np.unique(true_db)]
    assert rate / 1.5 < min(rates) <= max(rates) < rate * 1.5, rates


def test_a_small_data_set_uses_the_rate_it_supports_and_still_rejects():
    table = one_class(range(9))
    assert decide(table, 0.01, [3, 8, 8.5])[1].tolist() == [True, True, False]
    (summary,) = Policy(Known(["a"], [table], None), Thresholds()).summary()
    assert (summary.asked, summary.supported, summary.n) == (0.01, 0.1, 9)


def test_a_class_with_too_few_pulses_is_pooled_with_the_others():
    nearest = np.array([0] * 995 + [1] * 4)
    table = fit_table(np.arange(999.0), nearest, np.zeros(999), np.ones(999), 2)
    rich, poor = Policy(Known(["rich", "poor"], [table], None), Thresholds()).summary()
    assert (rich.n, rich.pooled, poor.n, poor.pooled, poor.supported) == (995, False, 999, True, 0.01)


def test_copies_widen_the_conditions_but_do_not_add_to_n():
    table = one_class(range(80), np.full(80, 1 / 8))
    assert table.counts[0, 0] == 10
    # Eight copies weigh as one pulse, so the eighth highest stands for the strangest.
    np.testing.assert_allclose(decide(table, 0.01, [72.5, 72])[0], [1 / 11, 2 / 11])


def test_a_score_that_is_not_finite_is_never_known():
    assert not decide(one_class(range(500)), 0.01, [np.nan, np.inf, -np.inf])[1].any()
    assert np.isnan(nearest_and_score(np.array([[np.inf, 0]]), np.array([[-5.0, 0]]))[1][0])
