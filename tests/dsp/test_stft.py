import numpy as np
import pytest
import scipy.signal
from helpers import chirp, cut, noise, with_pulses

from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.inputs import CutPulses, annotated_places
from edgeosr.dsp.settings import StftView
from edgeosr.dsp.views import finished


def points_of(samples):
    return np.float32([[samples.real, samples.imag]])


def test_the_modulus_is_scipys():
    samples, window = noise(320) * 300, np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
    transform = scipy.signal.ShortTimeFFT(window / np.linalg.norm(window), 4, 1, fft_mode="centered", mfft=80)
    theirs = np.abs(transform.stft(samples, 0, 80, k_offset=2))
    assert finished(StftView(80, 1, 320, 32), points_of(samples))[0, 0] == pytest.approx(theirs, abs=1e-5)


def test_three_channels_are_the_real_part_the_imaginary_part_and_their_mean():
    real, imaginary, mean = finished(StftView(224, 3, 2240, 20), points_of(np.full(2240, 0.6 + 0.8j)))[0, :, 112, 100]
    # A Hann window of n taps and unit energy sums to the root of 2n/3.
    assert (real, imaginary, mean) == pytest.approx(np.sqrt(40 / 3) * np.array([0.6, 0.8, 0.7]), rel=1e-4)


@pytest.mark.parametrize(("count", "tiles", "filled"), [(500, 1, 0.5), (2500, 3, 1), (9000, 4, 1)])
def test_slices_keep_time_and_have_unit_power_where_the_burst_is(count, tiles, filled):
    samples = with_pulses(noise(count + 2000), (1000, chirp(count, 0.2, 40, sweep=0)))
    places = annotated_places(np.array([1000]), np.array([count]), 0, len(samples), 1.0)
    values = cut([CutPulses(samples.view(np.float32), COMPLEX_FLOAT, places)], view=StftView(80, 1, 256, 8, 1000.0, 4))[
        1
    ]
    power = np.square(values).sum(axis=1)
    assert power.shape == (tiles, 256)
    assert power[:, 8 : int(256 * filled) - 8] == pytest.approx(1, abs=0.05)
    assert not power[:, int(256 * filled) + 8 :].any()
