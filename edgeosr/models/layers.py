"""Layers that the trunks share."""

import torch
from torch import nn


class Convolutions(nn.Sequential):
    """Along time, one normalised and rectified convolution for each (channels, kernel, stride)."""

    def __init__(self, channels: int, *layers: tuple[int, int, int]) -> None:
        super().__init__()
        for width, kernel, stride in layers:
            self.append(nn.Conv2d(channels, width, (1, kernel), (1, stride), (0, kernel // 2), bias=False))
            self.append(nn.BatchNorm2d(width))
            self.append(nn.ReLU())
            channels = width

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        # As images one row high, since only those have the channels-last kernels that train fastest.
        images = signals[:, :, None]
        if self.training:
            images = images.contiguous(memory_format=torch.channels_last)
        return super().forward(images)[:, :, 0]
