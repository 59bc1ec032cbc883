"""The denoiser of section IV-B: a Restormer with two levels above its latent one."""

import torch
from torch import nn
from torch.nn import functional


class _ChannelNorm(nn.LayerNorm):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _mix_then_filter(channels: int, width: int) -> nn.Sequential:
    """A norm, a convolution across channels, and one within each."""
    within = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return nn.Sequential(_ChannelNorm(channels), nn.Conv2d(channels, width, 1, bias=False), within)


class TransposedAttention(nn.Module):
    """MDTA: channels attend to channels, so the cost grows only as the number of pixels."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads, self.expand = heads, _mix_then_filter(channels, 3 * channels)
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.project = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        query, key, value = self.expand(features).flatten(2).unflatten(1, (3, self.heads, -1)).unbind(1)
        query_size, key_size = ((each.square().sum(3, keepdim=True) + 1e-6).sqrt() for each in (query, key))
        cosines = query @ key.mT / (query_size * key_size.mT)
        return self.project(((cosines * self.temperature).softmax(3) @ value).reshape(features.shape))


class GatedFeedForward(nn.Module):
    """GDFN: one half of the widened features gates the other."""

    def __init__(self, channels: int, expansion: float) -> None:
        super().__init__()
        hidden = int(channels * expansion)
        self.expand, self.project = _mix_then_filter(channels, 2 * hidden), nn.Conv2d(hidden, channels, 1, bias=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        gate, signal = self.expand(features).chunk(2, 1)
        return self.project(functional.gelu(gate) * signal)


class _Block(nn.Module):
    def __init__(self, channels: int, heads: int, expansion: float) -> None:
        super().__init__()
        self.attend, self.feed = TransposedAttention(channels, heads), GatedFeedForward(channels, expansion)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        features = features + self.attend(features)
        return features + self.feed(features)


class Restormer(nn.Module):
    """x = x_n + R, through features of C, 2C and 4C channels at full, half and quarter size."""

    def __init__(self, image_channels: int, channels: int, blocks: tuple[int, int, int], expansion: float) -> None:
        super().__init__()

        def level(index: int, width: int) -> nn.Sequential:
            return nn.Sequential(*(_Block(width, 1 << index, expansion) for _ in range(blocks[index])))

        def resize(width: int, factor: float, shuffle: nn.Module) -> nn.Sequential:
            return nn.Sequential(nn.Conv2d(width, int(width * factor), 3, padding=1, bias=False), shuffle)

        top, middle, bottom = channels, 2 * channels, 4 * channels
        self.top = nn.Sequential(nn.Conv2d(image_channels, top, 3, padding=1), level(0, top))
        self.middle = nn.Sequential(resize(top, 0.5, nn.PixelUnshuffle(2)), level(1, middle))
        self.bottom = nn.Sequential(
            resize(middle, 0.5, nn.PixelUnshuffle(2)), level(2, bottom), resize(bottom, 2, nn.PixelShuffle(2))
        )
        self.middle_again = nn.Sequential(
            nn.Conv2d(bottom, middle, 1, bias=False), level(1, middle), resize(middle, 2, nn.PixelShuffle(2))
        )
        self.residual = nn.Sequential(level(0, middle), nn.Conv2d(middle, image_channels, 3, padding=1))

    def forward(self, noisy: torch.Tensor) -> torch.Tensor:
        top = self.top(noisy)
        middle = self.middle(top)
        middle = self.middle_again(torch.cat([self.bottom(middle), middle], 1))
        return noisy + self.residual(torch.cat([middle, top], 1))
