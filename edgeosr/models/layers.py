"""Layers that the trunks share."""

from torch import nn


def convolutions(channels: int, *layers: tuple[int, int, int]) -> nn.Sequential:
    """One normalised, rectified convolution for each (channels, kernel, stride)."""
    modules: list[nn.Module] = []
    for width, kernel, stride in layers:
        modules += [nn.Conv1d(channels, width, kernel, stride, kernel // 2, bias=False), nn.BatchNorm1d(width), nn.ReLU()]
        channels = width
    return nn.Sequential(*modules)
