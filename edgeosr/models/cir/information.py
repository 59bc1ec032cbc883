"""Bounds on mutual information, in nats, each with an estimator of its own (section IV-C2)."""

import math

import torch
from torch import nn
from torch.func import functional_call

# Each value is also paired with this many others of its batch, to stand for the product of the marginals.
_UNRELATED = 8


def _dense(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class ClubBound(nn.Module):
    """Equation 13, an upper bound, with a learnt Gaussian for p(x|z)."""

    def __init__(self, latent: int, size: int, hidden: int = 64) -> None:
        super().__init__()
        self.gaussian = _dense(latent, hidden, 2 * size)

    @staticmethod
    def _parts(outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mean, spread = outputs.chunk(2, 1)
        # Bounded, or a pixel that is always dark would be worth any number of nats.
        return mean, 3 * torch.tanh(spread / 3)

    def misfit(self, z: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        """What trains the estimator, and nothing else: its negative log-likelihood for each value of x."""
        mean, log_variance = self._parts(self.gaussian(z.detach()))
        return ((x - mean).square() / log_variance.exp() + log_variance).mean() / 2

    def forward(self, z: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        """Its gradient reaches z only. An estimator that lowered the bound would no longer be estimating."""
        fixed = {name: value.detach() for name, value in self.gaussian.named_parameters()}
        mean, log_variance = self._parts(functional_call(self.gaussian, fixed, z))
        over_all_pairs = (x.mean(0) - mean).square() + x.var(0, correction=0)
        return ((over_all_pairs - (x - mean).square()) / log_variance.exp()).sum(1).mean() / 2


class DonskerVaradhanBound(nn.Module):
    """Equation 15, a lower bound. Raising it trains both its own F and whatever made z."""

    def __init__(self, latent: int, size: int, hidden: int = 64) -> None:
        super().__init__()
        self.critic = _dense(latent + size, hidden, 1)

    def forward(self, z: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        partners = torch.stack([y.roll(shift, 0) for shift in range(_UNRELATED + 1)])
        values = self.critic(torch.cat([z.expand(len(partners), -1, -1), partners], 2))
        return values[0].mean() - values[1:].flatten().logsumexp(0) + math.log(values[1:].numel())
