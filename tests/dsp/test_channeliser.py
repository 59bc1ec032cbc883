import numpy as np
import pytest
from helpers import noise

from edgeosr.dsp.channeliser import WINDOW, Channeliser
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.ring import as_samples


@pytest.mark.parametrize("name", ["cf32_le", "cf64_be", "ci16_le", "ci16_be", "cu16_le", "ci32_le", "ci8", "cu8"])
def test_band_powers_match_numpy_in_every_format(name):
    stored = sample_format(name)
    values = stored.from_float(noise(64 * 70 + 50) * 60)
    samples = stored.to_float(values).astype(complex)
    windows = np.lib.stride_tricks.sliding_window_view(samples, 64)[::32]
    power = np.abs(np.fft.fft(windows * WINDOW)) ** 2
    found = Channeliser().band_powers(as_samples(values, stored), 0, len(samples))
    np.testing.assert_allclose(found, power[0:140:2] + power[1:140:2], rtol=2e-3, atol=1e-6)
    assert found.mean() == pytest.approx(np.mean(np.abs(samples) ** 2), rel=0.03)
