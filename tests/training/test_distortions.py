import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.training.distortions import PULSE_DISTORTIONS, _redraw_steps, distort


def chirp(count, sweep):
    return np.exp(1j * np.pi * sweep * np.linspace(-0.5, 0.5, count) ** 2).astype(np.complex64)


@pytest.mark.parametrize("distortion", sorted(set(PULSE_DISTORTIONS), key=lambda each: each.__name__))
@given(count=st.integers(16, 400), other=st.integers(16, 400), seed=st.integers(0, 99))
def test_a_spoilt_pulse_has_the_same_length_and_power(distortion, count, other, seed):
    spoilt = distort(chirp(count, 5), chirp(other, -3), (distortion,), np.random.default_rng(seed))
    assert (spoilt.dtype, len(spoilt)) == (np.complex64, count)
    assert 0.2 < np.mean(np.abs(spoilt) ** 2) < 3


def test_a_binary_code_is_redrawn_as_another():
    code = np.repeat([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], 40).astype(np.complex64)
    redrawn = _redraw_steps(code, code, np.random.default_rng(0))
    np.testing.assert_allclose(redrawn**2, 1, atol=1e-3)
    assert abs(np.mean(redrawn * code)) < 0.8
