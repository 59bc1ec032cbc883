import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.tracking.intervals import pattern_of

SEEDS, MISSED = st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.25])


def heard(intervals, missed, rng):
    times = 1e4 + np.cumsum(intervals)
    return (times + 1e-7 * rng.standard_normal(len(times)))[rng.random(len(times)) >= missed][:256]


def check(times, name, interval_s, within):
    pattern = pattern_of(times, 1e-7)
    assert (pattern.name, pattern.span_s / pattern.intervals) == (name, pytest.approx(interval_s, rel=within))
    return pattern


@given(SEEDS, MISSED)
def test_a_constant_interval_is_found_through_missed_pulses_and_the_silences_of_a_scan(seed, missed):
    intervals = np.where(np.arange(400) % 50, 1e-3, 2.0007)
    check(heard(intervals, missed, np.random.default_rng(seed)), "constant", 1e-3, 1e-4)


@given(SEEDS, MISSED, st.sampled_from([0.02, 0.1, 0.25]))
def test_jitter_is_told_with_its_mean_and_its_size(seed, missed, jitter):
    rng = np.random.default_rng(seed)
    times = heard(1e-3 * (1 + jitter * rng.uniform(-1, 1, 400)), missed, rng)
    deviation = jitter / np.sqrt(3)
    assert check(times, "jittered", 1e-3, 4 * deviation / 16).jitter == pytest.approx(deviation, rel=0.2)


@given(SEEDS, MISSED, st.integers(2, 8))
def test_a_stagger_is_given_in_its_order(seed, missed, positions):
    rng = np.random.default_rng(seed)
    stagger = rng.permutation(1e-3 + 1e-4 * rng.choice(12, positions, replace=False) + rng.uniform(0, 2e-5, positions))
    pattern = check(heard(np.tile(stagger, 200), missed, rng), "staggered", stagger.mean(), 1e-3)
    np.testing.assert_allclose(pattern.stagger_s, np.roll(stagger, -stagger.argmin()), rtol=2e-3)


@given(SEEDS)
def test_random_arrivals_are_irregular(seed):
    rng = np.random.default_rng(seed)
    check(heard(rng.exponential(1e-3, 400), 0, rng), "irregular", 1e-3, 0.25)


def test_any_times_give_an_interval_however_badly_they_are_known():
    rng = np.random.default_rng(0)
    for _ in range(5000):
        values = rng.choice([0, 1e-6, 1e-5, 1e-3, 1], 3) * rng.random(3)
        gaps = np.resize(rng.choice(values, rng.integers(1, 60)), rng.integers(1, 255))
        pattern = pattern_of(100 + np.cumsum([0, *gaps]), 10 ** rng.uniform(-9, 0))
        assert 0 <= pattern.span_s / pattern.intervals <= gaps.sum() * 1.001 + 1e-9
