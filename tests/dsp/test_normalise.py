import numpy as np
import pytest
from scipy.special import i0

from edgeosr.dsp.normalise import LOBES, LOW_PASS, resample


@pytest.mark.parametrize("seed", range(40))
def test_resampling_is_a_sum_of_windowed_sincs(seed):
    rng = np.random.default_rng(seed)
    count, pass_width = round(np.exp(rng.uniform(0, 7))), rng.choice([1, 1, 0.4])
    spacing = rng.choice([count / 384, count / 384, 1, 0.5, 0.25])
    baseband, ours = rng.normal(size=(2, count)).astype(np.float32), np.full((2, 384), np.nan, np.float32)
    resample(baseband, spacing, pass_width, LOW_PASS, ours)
    width = min(1 / spacing, pass_width)
    lobes = width * (((np.arange(384) + 0.5) * spacing - 0.5) - np.arange(count)[:, None])
    kaiser = i0(5 * np.sqrt(np.clip(1 - (lobes / LOBES) ** 2, 0, 1))) / i0(5) * (abs(lobes) <= LOBES)
    np.testing.assert_allclose(ours, baseband @ (width * np.sinc(lobes) * kaiser), atol=0.01)
