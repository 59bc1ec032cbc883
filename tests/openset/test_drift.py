import numpy as np
import pytest

from edgeosr.openset.decision import Decider
from edgeosr.openset.drift import DriftWatch
from edgeosr.openset.policy import Known, Policy
from edgeosr.openset.table import fit_table
from edgeosr.openset.thresholds import Thresholds


def watcher(calibration_pulses):
    """Of three classes whose scores are standard normal."""
    rng = np.random.default_rng(0)
    zeros = np.zeros(calibration_pulses)
    table = fit_table(rng.standard_normal(len(zeros)), np.arange(len(zeros)) % 3, zeros, zeros + 1, 3)
    watch = DriftWatch(Policy(Known(["a", "b", "c"], [table], None), Thresholds()))

    def alarms(shifts, batches=100):
        nearest = np.arange(len(shifts)) % 3
        decide = Decider(table, [0.01] * 3).decide
        batch = (decide(nearest, rng.standard_normal(len(shifts)) + shifts, 0 * nearest)[0] for _ in range(batches))
        return sum(watch.observe(nearest, p_values) for p_values in batch)

    return watch, alarms


@pytest.mark.parametrize("calibration_pulses", [200, 3000])
def test_neither_an_unchanged_site_nor_a_flood_of_strangers_is_drift(calibration_pulses):
    _, alarms = watcher(calibration_pulses)
    assert alarms(np.zeros(300)) == alarms(np.repeat([0, 20], [60, 240])) == 0


def test_drift_is_told_once_and_again_only_after_it_has_gone():
    watch, alarms = watcher(3000)
    assert alarms(np.full(300, 1.0)) == 1
    assert "all classes" in watch.warning
    assert (alarms(np.zeros(300)), watch.warning) == (0, None)
    assert alarms(np.tile([0, 1.8, 0], 100)) == 1
    assert "of b" in watch.warning
