"""Matched filters that are learnt: windows as long as the pulse, and the odds of each class that they give."""

import math

import torch
from torch import nn

from edgeosr.models.layers import as_real_matrix, modulus

NARROW_LENGTH = 128
# Carrier offsets, in cycles per pulse. Correlations are worked out at the coarse step and interpolated to the fine.
_COARSE_STEP, _FINE_STEP = 0.8, 0.36
# Nats for a match of 1, which is about right for the weakest pulses that can be named; and for another class's window.
_SHARPNESS, _FOREIGN = 80.0, -12.0
# Nats that keep the smallest products above the subnormal floats, which are slow.
_HEADROOM = 30.0


def _angles(reach: float, step: float) -> torch.Tensor:
    count = math.ceil(reach / step)
    times = (torch.arange(NARROW_LENGTH, dtype=torch.float64) + 0.5) / NARROW_LENGTH - 0.5
    return 2 * math.pi * step * torch.arange(-count, count + 1)[:, None] * times


class WholePulseWindows(nn.Module):
    """A time-frequency image with learnt windows: the modulus of each one's correlation at offsets up to `reach`."""

    cos: torch.Tensor
    sin: torch.Tensor
    between: torch.Tensor

    def __init__(self, count: int, reach: float) -> None:
        super().__init__()
        self.windows = nn.Parameter(torch.randn(count, 2, NARROW_LENGTH) * math.sqrt(0.5))
        coarse, fine = _angles(reach + _COARSE_STEP, _COARSE_STEP), _angles(reach, _FINE_STEP)
        self.register_buffer("cos", torch.cat([coarse.cos(), coarse.cos()], 1).float(), persistent=False)
        self.register_buffer("sin", torch.cat([coarse.sin(), -coarse.sin()], 1).float(), persistent=False)
        # Least squares, damped so that no rounding error is magnified.
        given, wanted = (torch.cat([each.cos(), each.sin()], 1) for each in (coarse, fine))
        between = torch.linalg.solve(given @ given.T + torch.eye(len(given)), given @ wanted.T)
        self.register_buffer("between", between.T.float().contiguous(), persistent=False)

    def correlate(self, narrow: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
        """[n, offsets, windows]: 1 where a pulse of unit power equals a window."""
        swapped = torch.cat([narrow[:, 1], narrow[:, 0]], 1)
        shifted = narrow.flatten(1)[:, None] * self.cos + swapped[:, None] * self.sin
        unit = windows * (NARROW_LENGTH * windows.square().sum((1, 2), keepdim=True) + 1e-6).rsqrt()
        return modulus(self.between @ (shifted @ as_real_matrix(unit).flatten(1).T), 2)

    def forward(self, narrow: torch.Tensor) -> torch.Tensor:
        return self.correlate(narrow, self.windows)

    @torch.no_grad()
    def start_from(self, examples: torch.Tensor) -> None:
        """Set the windows to the clean examples that, between them, best match all the others."""
        likeness = torch.cat([self.correlate(part, examples).amax(1) for part in examples.split(32)]) ** 4
        covered = torch.zeros_like(likeness[:, :1])
        for window in self.windows:
            best = int(torch.maximum(likeness, covered).sum(0).argmax())
            covered = torch.maximum(covered, likeness[:, best : best + 1])
            window.copy_(examples[best] + 0.05 * window)


class ClassOdds(nn.Module):
    """Each class's log-likelihood if its members were the windows, less the best window's. This is the ideal
    receiver for such classes, and layers would take far longer to learn it than to learn when to trust it."""

    def __init__(self, windows: int, classes: int) -> None:
        super().__init__()
        self.priors, self.sharpness = nn.Parameter(torch.zeros(windows, classes)), nn.Parameter(torch.zeros(()))

    def forward(self, matches: torch.Tensor) -> torch.Tensor:
        nats = _SHARPNESS * self.sharpness.exp() * (matches - matches.amax(1, keepdim=True))
        # A log-sum-exp, with one exponential for each window instead of one for each window and class.
        shares = (_FOREIGN * (1 - self.priors.T) + _HEADROOM).exp()
        return (shares @ nats.clamp(min=-2 * _HEADROOM).exp()[:, :, None])[:, :, 0].log() - _HEADROOM

    @torch.no_grad()
    def start_from(self, matches: torch.Tensor, classes: torch.Tensor) -> None:
        """A window belongs to a class by the share of its examples that it matches best."""
        counts = torch.zeros_like(self.priors).index_put_((matches.argmax(1), classes), torch.ones(()), accumulate=True)
        self.priors.copy_((1 - (counts / counts.sum(0).clamp(min=1)).log() / _FOREIGN).clamp(min=0))
