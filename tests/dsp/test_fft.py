import numpy as np
import pytest
from helpers import noise

from edgeosr.dsp.fft import PADDING, transform, transform_size


@pytest.mark.parametrize("size", [64, 96, 128, 192, 384, 512, 6144, 1 << 17, 3 << 17])
def test_it_is_the_discrete_fourier_transform(size):
    samples = noise(size)
    expected = np.fft.fft(samples.astype(np.complex128))
    assert np.abs(transform(samples.copy()) - expected).max() < 1e-5 * np.abs(expected).mean()


def test_a_size_is_the_least_that_leaves_the_padding():
    sizes = sorted(factor << power for factor in (2, 3) for power in range(5, 12))
    for count in range(1, 3000):
        assert transform_size(count) == next(each for each in sizes if each >= count + PADDING)
