"""The trunk for single pulses. No part of it depends on the pulse's phase.

Windows as long as the pulse integrate coherently, which finds a fixed code deep in noise. Short filters follow
frequency and phase jumps in time, which describes the classes with too many members for a window each. Two spectra
show how flat a code is and how straight a sweep.
"""

import math

import torch
from torch import nn
from torch.nn import functional

from edgeosr.models.layers import Convolutions, as_real_matrix, modulus
from edgeosr.models.windows import NARROW_LENGTH, WholePulseWindows

POSITIONS = 64


class ShortFilters(nn.Module):
    """A learnt spectrogram of POSITIONS columns. It starts as an ordinary one, with a spread of chirps."""

    def __init__(self, length: int, count: int, kernel: int) -> None:
        super().__init__()
        self.stride = length // POSITIONS
        self.padding = (kernel - self.stride) // 2
        time = torch.arange(kernel) - (kernel - 1) / 2
        frequency = torch.linspace(-1, 1, count)[:, None]
        frequency = 0.45 * frequency * (0.4 + 0.6 * frequency.abs())
        angles = 2 * math.pi * frequency * time + torch.randn(count, 1) * (2 * time / kernel) ** 2
        taper = torch.exp(-((time / (kernel * (0.15 + 0.3 * torch.rand(count, 1)))) ** 2))
        self.filters = nn.Parameter(0.4 * taper[:, None] * torch.stack([angles.cos(), angles.sin()], 1))

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return modulus(functional.conv1d(tiles, as_real_matrix(self.filters), None, self.stride, self.padding), 1)


class Spectrum(nn.Module):
    """Features of the modulus of a transform: `bins` frequencies, `step` cycles a signal apart."""

    waves: torch.Tensor

    def __init__(self, length: int, bins: int, step: float, *layers: tuple[int, int, int]) -> None:
        super().__init__()
        angles = 2 * math.pi * step * (torch.arange(bins)[:, None] - (bins - 1) / 2) * torch.arange(length) / length
        waves = as_real_matrix(torch.stack([angles.cos(), angles.sin()], 1)).flatten(1).T
        # Rounded, which halves their share of a bundle.
        self.register_buffer("waves", (waves / math.sqrt(length)).half().float(), persistent=False)
        self.shape = Convolutions(1, *layers)
        self.features = 2 * layers[-1][0]

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        found = self.shape(modulus(signals.flatten(1) @ self.waves, 1)[:, None])
        return torch.cat([found.amax(2), found.mean(2)], 1)


def _lag_product(tiles: torch.Tensor, lag: int) -> torch.Tensor:
    """The pulse times its own conjugate, delayed. A straight sweep of any width becomes a pure tone."""
    late, early = tiles[:, :, lag:], tiles[:, :, :-lag]
    real = late[:, 0] * early[:, 0] + late[:, 1] * early[:, 1]
    return torch.stack([real, late[:, 1] * early[:, 0] - late[:, 0] * early[:, 1]], 1)


class PulseTrunk(nn.Module):
    low_pass: torch.Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        self.decimation = length // NARROW_LENGTH
        wide = self.decimation > 1
        time = torch.arange(-4 * self.decimation, 4 * self.decimation + 1)
        taps = torch.sinc(time / self.decimation) * torch.hann_window(len(time), periodic=False) / self.decimation
        self.register_buffer("low_pass", torch.eye(2)[:, :, None] * taps, persistent=False)
        # Narrow pulses leave time to search further: over all the carriers that a recipe may vouch for.
        windows, reach, mixed = (128, 5.0, 64) if wide else (128, 12.8, 32)
        self.whole = WholePulseWindows(windows, reach)
        self.mix = nn.Linear(windows, mixed)
        self.narrow_filters = ShortFilters(NARROW_LENGTH, 24, 16)
        self.wide_filters = ShortFilters(length, 32, 10 * self.decimation) if wide else None
        channels, width = (56, 64) if wide else (24, 32)
        self.local = nn.Sequential(
            nn.BatchNorm1d(channels),
            Convolutions(channels, (width, 5, 2), (width * 3 // 2, 5, 2), (width * 3 // 2, 3, 2)),
            nn.Flatten(),
            nn.Linear(width * 3 // 2 * POSITIONS // 8, 2 * width),
        )
        self.spectrum = Spectrum(NARROW_LENGTH, 128, 0.5, (16, 7, 2), (24, 5, 2), (32, 5, 2))
        self.sweep = Spectrum(length - length // 4, length // 2, 0.6, (16, 9, 2), (16, 5, 2))
        self.features = windows + mixed + 2 * width + self.spectrum.features + self.sweep.features

    def narrow(self, tiles: torch.Tensor) -> torch.Tensor:
        """The middle of the band, where all but the widest pulses lie."""
        if self.decimation == 1:
            return tiles
        return functional.conv1d(tiles, self.low_pass, None, self.decimation, 4 * self.decimation)

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        """The first features are each window's best match."""
        narrow = self.narrow(tiles)
        image = self.whole(narrow)
        columns = self.narrow_filters(narrow)
        if self.wide_filters:
            columns = torch.cat([columns, self.wide_filters(tiles)], 1)
        spectra = self.spectrum(narrow), self.sweep(_lag_product(tiles, tiles.shape[2] // 4))
        return torch.cat([image.amax(1), self.mix(image).amax(1), self.local(columns), *spectra], 1)
