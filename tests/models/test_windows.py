import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="models need the train extra")

from edgeosr.models.windows import NARROW_LENGTH, ClassOdds, WholePulseWindows

TIME = np.arange(NARROW_LENGTH) / NARROW_LENGTH


def rows(signals):
    return torch.tensor(np.stack([np.real(signals), np.imag(signals)], -2), dtype=torch.float32)


def test_the_image_is_the_correlation_at_each_offset():
    rng = np.random.default_rng(0)
    pulse, window = np.exp(2j * np.pi * rng.random((2, NARROW_LENGTH)))
    pulse = (pulse + window * np.exp(2j * np.pi * 3.1 * TIME)) / np.sqrt(2)
    image = WholePulseWindows(1, 5).correlate(rows([pulse]), rows([3 * window]))[0, :, 0]
    offsets = 0.36 * (np.arange(len(image)) - len(image) // 2)
    expected = np.abs(np.exp(-2j * np.pi * offsets[:, None] * TIME) @ (pulse * window.conj())) / NARROW_LENGTH
    np.testing.assert_allclose(image, expected, atol=0.02)


def test_a_classs_odds_are_its_windows_likelihoods_weighted_by_their_shares():
    odds = ClassOdds(3, 2)
    odds.start_from(torch.eye(3)[[0, 0, 0, 1, 2]], torch.tensor([0, 0, 0, 0, 1]))
    found = odds(torch.tensor([[0.5, 0.49, 0.45]]))[0].exp().tolist()
    assert found == pytest.approx([0.75 + 0.25 * np.exp(-0.8), np.exp(-4)], rel=1e-2)


def test_the_odds_are_a_log_sum_exp_however_poor_the_matches():
    torch.manual_seed(0)
    odds, matches = ClassOdds(128, 15), torch.rand(50, 128) ** 8
    odds.priors.data.uniform_(-2.5, 1)
    nats = 80 * (matches - matches.amax(1, keepdim=True)).double()
    expected = (nats[:, :, None] - 12 * (1 - odds.priors.double())).logsumexp(1)
    torch.testing.assert_close(odds(matches), expected.float(), atol=1e-4, rtol=0)
