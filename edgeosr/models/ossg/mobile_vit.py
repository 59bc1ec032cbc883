"""MobileViT (section 4.1): inverted residual blocks for what is near, and transformers across patches for the rest."""

from typing import NamedTuple

import torch
from torch import nn

from edgeosr.models.layers import convolution


class Layout(NamedTuple):
    """`mobile` is (channels, stride) for each early block, and `stages` is (channels, token width, depth)."""

    stem: tuple[int, int, int]
    mobile: tuple[tuple[int, int], ...]
    stages: tuple[tuple[int, int, int], ...]
    expansion: int
    features: int


class InvertedResidual(nn.Module):
    def __init__(self, channels: int, width: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden, self.skips = channels * expansion, stride == 1 and channels == width
        self.layers = nn.Sequential(
            convolution(channels, hidden, 1, 1),
            convolution(hidden, hidden, 3, stride, groups=hidden),
            convolution(hidden, width, 1, 1)[:-1],
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.layers(features) if self.skips else self.layers(features)


class _Transformer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.expand, self.project = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
            nn.Linear(width, width),
        )
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        query, key, value = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2) for each in self.expand(tokens).chunk(3, 2)
        )
        attended = (query @ key.mT * self.scale).softmax(3) @ value
        tokens = tokens + self.project(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


class MobileVitBlock(nn.Module):
    """The pixels at one place in every patch attend to each other. An odd side has patches of one pixel."""

    def __init__(self, channels: int, width: int, depth: int, side: int) -> None:
        super().__init__()
        self.patch, self.width = 2 - side % 2, width
        self.across = side // self.patch
        self.local = nn.Sequential(convolution(channels, channels, 3, 1), nn.Conv2d(channels, width, 1, bias=False))
        self.transformers = nn.Sequential(
            *(_Transformer(width, max(width // 48, 1)) for _ in range(depth)), nn.LayerNorm(width)
        )
        self.back, self.fuse = convolution(width, channels, 1, 1), convolution(2 * channels, channels, 3, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        patch, across, width = self.patch, self.across, self.width
        grid = self.local(features).reshape(-1, width, across, patch, across, patch).permute(0, 3, 5, 2, 4, 1)
        tokens = self.transformers(grid.reshape(-1, across**2, width)).reshape(-1, patch, patch, across, across, width)
        folded = tokens.permute(0, 5, 3, 1, 4, 2).reshape(-1, width, across * patch, across * patch)
        return self.fuse(torch.cat([features, self.back(folded)], 1))


def mobile_vit(channels: int, side: int, layout: Layout, attends: bool) -> nn.Sequential:
    """Without `attends` it is the plain CNN of the baselines, with convolutions in the transformers' place."""
    width, kernel, stride = layout.stem
    layers: list[nn.Module] = [convolution(channels, width, kernel, stride)]
    channels, side = width, side // stride
    for width, stride in layout.mobile:
        layers.append(InvertedResidual(channels, width, stride, layout.expansion))
        channels, side = width, side // stride
    for width, token_width, depth in layout.stages:
        layers.append(InvertedResidual(channels, width, 2, layout.expansion))
        channels, side = width, side // 2
        plain = (convolution(width, width, 3, 1) for _ in range(depth + 2))
        layers += [MobileVitBlock(width, token_width, depth, side)] if attends else plain
    return nn.Sequential(*layers, convolution(channels, layout.features, 1, 1))
