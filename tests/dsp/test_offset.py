import numpy as np
import pytest
from helpers import NOISE, chirp, noise, with_pulses
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.offset import OffsetTracker

BEFORE, AFTER, LONGEST = 3 * NOISE, -2j * NOISE, 8192
SAMPLES = with_pulses(noise(150_000), (40_000, chirp(LONGEST, 0, 40, sweep=0)))
SAMPLES += np.where(np.arange(len(SAMPLES)) < 80_000, BEFORE, AFTER).astype(np.complex64)


def offsets(places):
    """The offset given for each sample. The samples themselves must come back whole."""
    tracker, chunks = OffsetTracker(COMPLEX_FLOAT, LONGEST), np.split(SAMPLES, places)
    pieces = [piece for chunk in chunks for piece in tracker.pieces(chunk.view(np.float32), chunk is chunks[-1])]
    np.testing.assert_array_equal(np.concatenate([values for values, _, _ in pieces]), SAMPLES.view(np.float32))
    return np.concatenate([np.full(len(values) // 2, offset) for values, offset, _ in pieces])


def test_it_follows_the_offset_and_not_a_pulse_at_the_centre():
    found = offsets([])
    assert found[:80_000] == pytest.approx(BEFORE, abs=0.1 * NOISE)
    assert found[80_000 + 4 * LONGEST :] == pytest.approx(AFTER, abs=0.1 * NOISE)


@given(st.lists(st.integers(1, len(SAMPLES) - 1) | st.integers(98_000, 98_600), max_size=20))
def test_it_does_not_depend_on_where_chunks_are_cut(places):
    np.testing.assert_array_equal(offsets(sorted(places)), offsets([]))
