import numpy as np
import pytest

from edgeosr.openset.grouping import MAX_GROUPS, NO_GROUP, Grouper


def emitters(angles, count, seed=0):
    """Unit vectors at these angles in one plane, in a little noise; and which each is."""
    rng = np.random.default_rng(seed)
    which, rows = rng.integers(len(angles), size=count), 0.02 * rng.standard_normal((count, 50))
    rows[:, :2] += np.column_stack([np.cos(angles), np.sin(angles)])[which]
    return rows.astype(np.float32), which


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_each_waveform_ends_with_one_group_even_if_two_began_together(batch):
    grouper, angles = Grouper(0.4, [], 10), [0, 0.6, 2.5]  # The first two are 0.17 apart.
    rows = emitters(angles, 300)[0]
    for first in range(0, len(rows), batch):
        grouper.assign(rows[first : first + batch])
    rows, which = emitters(angles, 90, 1)
    assert sorted(dict(zip(which.tolist(), grouper.assign(rows).tolist(), strict=True)).values()) == [11, 12, 13]
    assert len(set(zip(which, grouper.assign(rows), strict=True))) == 3
    assert sum(each.count for each in grouper.groups) == 300 + 2 * 90


def test_a_flood_of_unlike_pulses_neither_grows_without_end_nor_ousts_a_busy_group():
    grouper, rng = Grouper(0.1, [], 0), np.random.default_rng(0)
    (busy,) = set(grouper.assign(emitters([0], 50)[0]).tolist())
    ids = np.concatenate([grouper.assign(rng.standard_normal((100, 50)).astype(np.float32)) for _ in range(20)])
    assert len(grouper.groups) == MAX_GROUPS
    assert np.mean(ids == NO_GROUP) > 0.8
    assert grouper.assign(emitters([0], 1)[0]).tolist() == [busy]
