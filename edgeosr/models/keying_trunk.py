"""The trunk for keyed bursts: it reads timing and keying wherever they fall in a tile."""

import torch
from torch import nn

from edgeosr.models.layers import Convolutions


class KeyingTrunk(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fine = Convolutions(channels, (24, 7, 2), (32, 5, 2), (48, 5, 2))
        self.coarse = Convolutions(48, (64, 5, 2), (80, 5, 2), (96, 7, 1))
        self.features = 2 * (48 + 96)

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        fine = self.fine(tiles)
        coarse = self.coarse(fine)
        return torch.cat([fine.mean(2), fine.amax(2), coarse.mean(2), coarse.amax(2)], 1)
