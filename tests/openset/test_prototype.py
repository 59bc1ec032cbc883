import numpy as np
import pytest

from edgeosr.openset.cloud import fit_cloud
from edgeosr.openset.policy import Known, Policy
from edgeosr.openset.prototype import Prototype, fit_prototype
from edgeosr.openset.references import References
from edgeosr.openset.table import fit_table
from edgeosr.openset.thresholds import Rule, Thresholds

SIZE = 40


def family(number, count, seed=0, noise=0.05):
    """Round a corner of its own, and stretched along one more axis."""
    rng = np.random.default_rng([number, seed])
    rows = noise * rng.standard_normal((count, SIZE))
    rows[:, number] += 1
    rows[:, SIZE - 1 - number] += rng.uniform(-0.5, 0.5, count)
    return rows.astype(np.float32)


def learnt(rows):
    return fit_prototype(rows, np.full(len(rows), 35.0), np.arange(len(rows)))


def p_values(prototype, rows, en0_db=35):
    return prototype.p_values(prototype.cloud.distances(rows), np.full(len(rows), en0_db))


def test_a_distance_is_the_least_cost_of_a_ridge_regression():
    examples, (pulse,) = family(0, 12).astype(float), family(0, 1, 1)
    offsets, target = (examples - examples.mean(0)).T, pulse - examples.mean(0)
    penalty = 0.3 * np.square(offsets).sum(0).mean()
    stacked = np.vstack([offsets, np.sqrt(penalty) * np.eye(12)])
    (cost,) = np.linalg.lstsq(stacked, np.append(target, np.zeros(12)), rcond=None)[1]
    assert fit_cloud(examples).distances(pulse[None])[0] == pytest.approx(cost, rel=1e-4)


@pytest.mark.parametrize("count", [5, 20])
def test_a_prototype_turns_away_no_more_of_its_own_than_asked_and_takes_no_other_family(count):
    prototypes = [learnt(family(0, count, seed)) for seed in range(1, 41)]
    own = np.array([p_values(each, family(0, 200)) for each in prototypes])
    assert 0.002 < np.mean(own <= 0.05) < 0.06
    assert np.mean([p_values(each, family(1, 200)) > 0.02 for each in prototypes]) < 0.01


def test_a_prototype_allows_weak_pulses_more_room_than_strong_ones():
    rows = np.concatenate([family(0, 20, 1), family(0, 20, 2, noise=0.15)])
    prototype = fit_prototype(rows, np.repeat([40.0, 28.0], 20), np.tile(np.arange(20), 2))
    prototype, noisy = Prototype.from_arrays(prototype.as_arrays()), family(0, 200, noise=0.15)
    assert np.mean(p_values(prototype, noisy, 28) > 0.01) > 0.97
    assert np.mean(p_values(prototype, noisy, 40) > 0.01) < 0.05


def decide(rules, rows, score, frequency_hz=0):
    """For a bundle that knows family 0 as `a`, with scores of 0 to 1. `rules` map to the families they learnt."""
    table = fit_table(np.linspace(0, 1, 999), np.zeros(999, int), np.zeros(999), np.ones(999), 1)
    known = Known(["a"], [table, table], References.of(family(0, 48, 9), np.zeros(48, int), np.full(48, 35)))
    prototypes = [(rule, learnt(family(number, 20, 7))) for rule, number in rules.items() if rule.pulses]
    policy = Policy(known, Thresholds(rules=list(rules)), prototypes=prototypes)
    pulses = np.zeros(len(rows), [("detected", "?"), ("en0_db", "f8"), ("frequency_hz", "f8")])
    pulses["en0_db"], pulses["frequency_hz"] = 35, frequency_hz
    made = policy.decide(pulses, np.zeros(len(rows), int), np.full(len(rows), score), rows)
    assert (made.known == (made.p_values > 0.01)).all()
    names = np.where(made.muted_by, "muted", np.where(made.known, np.array(policy.labels)[made.nearest], "unknown"))
    values, counts = np.unique(names, return_counts=True)
    assert counts.max() >= 0.95 * len(rows)
    return values[counts.argmax()]


@pytest.mark.parametrize(
    ("number", "score", "wanted"),
    [
        *((0, 0.5, "a"), (0, 9, "unknown"), (1, 9, "new"), (1, 0.5, "new"), (1, np.nan, "unknown")),
        *((2, 0.5, "unknown"), (3, 9, "muted"), (3, 0.5, "a"), (4, 9, "unknown")),
    ],
)
def test_each_rule_takes_its_own_like_and_no_others(number, score, wanted):
    rules = {Rule(1, "class", "x", label="new"): 1, Rule(2, "rejection", "x"): 2, Rule(3, "mute", "x"): 3}
    assert decide(rules, family(number, 200), score) == wanted


@pytest.mark.parametrize(("frequency_hz", "outcomes"), [(5, ["muted", "a", "muted"]), (7, ["a", "a", "unknown"])])
def test_a_mute_keeps_to_its_band(frequency_hz, outcomes):
    band, both = {Rule(1, "mute", band_hz=(4, 6)): None}, {Rule(1, "mute", "x", band_hz=(4, 6)): 3}
    cases = (band, family(0, 100), 0.5), (both, family(0, 100), 0.5), (both, family(3, 100), 9)
    assert [decide(*case, frequency_hz) for case in cases] == outcomes
