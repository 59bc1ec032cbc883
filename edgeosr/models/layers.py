"""Layers that the networks share."""

import torch
from torch import nn

# Evidence, strangeness and the embedding.
Outputs = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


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


def convolution(channels: int, width: int, kernel: int, stride: int, groups: int = 1) -> nn.Sequential:
    """Over an image, with a norm and an activation. A kernel as wide as its stride needs no padding."""
    padding = 0 if kernel == stride else kernel // 2
    layer = nn.Conv2d(channels, width, kernel, stride, padding, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(width), nn.SiLU())


def unit_length(features: torch.Tensor) -> torch.Tensor:
    return features / (features.square().sum(1, keepdim=True) + 1e-12).sqrt()


def modulus(parts: torch.Tensor, dim: int) -> torch.Tensor:
    real, imag = parts.chunk(2, dim)
    return (real * real + imag * imag + 1e-6).sqrt()


def as_real_matrix(weights: torch.Tensor) -> torch.Tensor:
    """[2 k, 2, n] real weights that correlate I and Q rows with each of the complex [k, 2, n] `weights`."""
    real, imag = weights.unbind(1)
    return torch.cat([weights, torch.stack([-imag, real], 1)])
