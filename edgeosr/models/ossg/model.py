"""A backbone's tokens, and their distance from each class's reciprocal points (sections 3 and 4.2)."""

import torch
from torch import nn

from edgeosr.dsp.settings import StftView
from edgeosr.models.design import Design
from edgeosr.models.layers import Outputs, unit_length
from edgeosr.models.ossg.mobile_vit import Layout, mobile_vit
from edgeosr.models.ossg.wasserstein import wasserstein

_SIZES = {
    "small": Layout((24, 8, 8), (), ((32, 48, 1), (48, 48, 2)), 2, 96),
    # MobileViT-S.
    "paper": Layout(
        (16, 3, 2), ((32, 1), (64, 2), (64, 1), (64, 1)), ((96, 144, 2), (128, 192, 4), (160, 240, 3)), 4, 640
    ),
}
_DIMENSIONS, _POINTS = 32, 4


class Ossg(nn.Module):
    """A reciprocal point stands for all that a class is not, so distance from it is evidence for the class."""

    def __init__(self, view: StftView, classes: int, design: Design) -> None:
        super().__init__()
        layout, variant = _SIZES[design.size], design.variant
        self.transports, self.plain = variant in (None, "n-centre"), variant == "classifier"
        self.backbone = mobile_vit(
            view.channels, view.size, layout, attends=variant not in ("arpl", "sarpl", "classifier")
        )
        self.embed = nn.Conv2d(layout.features, _DIMENSIONS, 1)
        self.points = nn.Parameter(0.3 * torch.randn(classes, _POINTS if self.transports else 1, _DIMENSIONS))

    def tokens(self, tiles: torch.Tensor) -> torch.Tensor:
        return self.embed(self.backbone(tiles)).flatten(2).mT

    def distances(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The distance that classifies, and the one that the margin bounds. ARPL's first has a dot product in it."""
        if self.transports:
            distances = wasserstein(tokens, self.points)
            return distances, distances
        features, points = tokens.mean(1), self.points[:, 0]
        squares = (features[:, None] - points).square().mean(2)
        return (0 if self.plain else squares) - features @ points.T, squares

    def judge(self, tokens: torch.Tensor, distances: torch.Tensor) -> Outputs:
        return distances, -distances, tokens.mean(1) if self.plain else unit_length(tokens.mean(1))

    def forward(self, tiles: torch.Tensor) -> Outputs:
        tokens = self.tokens(tiles)
        return self.judge(tokens, self.distances(tokens)[0])
