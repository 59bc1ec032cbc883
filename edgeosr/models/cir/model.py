"""The denoiser and the class-conditioned autoencoder: figure 2 and algorithm 2."""

from typing import NamedTuple

import torch
from torch import nn

from edgeosr.dsp.settings import StftView
from edgeosr.models.cir.restormer import Restormer
from edgeosr.models.design import Design
from edgeosr.models.layers import Outputs, convolution, unit_length

# The encoder halves an image four times, and the decoder draws patches of this many pixels a side.
_SHRINK, _PATCH = 16, 8


class _Size(NamedTuple):
    denoiser: int
    blocks: tuple[int, int, int]
    expansion: float
    encoder: int
    latent: int
    decoder: int
    decoder_layers: int


_SIZES = {"small": _Size(8, (0, 1, 1), 2, 16, 32, 32, 0), "paper": _Size(48, (4, 6, 6), 2.66, 64, 64, 128, 3)}


class Cir(nn.Module):
    """A class's strangeness is the logarithm of its reconstruction's mean squared error, and evidence is minus that.

    Without class conditional vectors there is one reconstruction, and a linear layer names the class.
    """

    vectors: torch.Tensor

    def __init__(self, view: StftView, classes: int, design: Design) -> None:
        super().__init__()
        size, grid = _SIZES[design.size], view.size // _PATCH
        self.latent, plain = size.latent, design.variant == "classifier"
        self.conditioned, self.reconstructs = design.variant != "n-ccv" and not plain, not plain
        self.denoises = design.variant != "n-denoise" and not plain
        self.denoiser = (
            Restormer(view.channels, size.denoiser, size.blocks, size.expansion) if self.denoises else nn.Identity()
        )
        widths = [view.channels, *(size.encoder * factor for factor in (1, 2, 3, 4))]
        self.encoder = nn.Sequential(
            *(convolution(widths[index], widths[index + 1], 3, 2) for index in range(4)),
            *(nn.Flatten(), nn.Linear(widths[-1] * (view.size // _SHRINK) ** 2, 8 * size.encoder), nn.SiLU()),
            *(nn.Linear(8 * size.encoder, size.latent), nn.BatchNorm1d(size.latent, affine=False)),
        )
        if self.conditioned:
            self.register_buffer("vectors", 2 * torch.eye(classes) - 1, persistent=False)  # Equation 6.
            self.alpha, self.beta = nn.Linear(classes, size.latent), nn.Linear(classes, size.latent)
        else:
            self.classifier = nn.Linear(size.latent, classes)
        if self.reconstructs:
            hidden = 4 * size.decoder
            self.decoder = nn.Sequential(
                *(nn.Linear(size.latent, 2 * hidden), nn.SiLU(), nn.Linear(2 * hidden, hidden), nn.SiLU()),
                *(nn.Linear(hidden, size.decoder * grid**2), nn.SiLU(), nn.Unflatten(1, (size.decoder, grid, grid))),
                *(convolution(size.decoder, size.decoder, 3, 1) for _ in range(size.decoder_layers)),
                nn.Conv2d(size.decoder, view.channels * _PATCH**2, 3, padding=1),
            )

    @staticmethod
    def patches(images: torch.Tensor) -> torch.Tensor:
        """Images in the order that the decoder draws them, which saves rearranging one for every class."""
        return nn.functional.pixel_unshuffle(images, _PATCH).flatten(1)

    def reconstruct(self, z: torch.Tensor) -> torch.Tensor:
        """[n, classes, pixels], all in one batch: equations 7 and 8."""
        each = self.alpha(self.vectors) * z[:, None] + self.beta(self.vectors) if self.conditioned else z[:, None]
        return self.decoder(each.flatten(0, 1)).flatten(1).unflatten(0, (-1, each.shape[1]))

    def judge(self, z: torch.Tensor, errors: torch.Tensor | None) -> Outputs:
        if errors is None:
            return self.classifier(z), -self.classifier(z), z
        strangeness = (errors + 1e-6).log()
        evidence = -strangeness if self.conditioned else self.classifier(z)
        return evidence, strangeness.expand_as(evidence), unit_length(z)

    def forward(self, tiles: torch.Tensor) -> Outputs:
        denoised = self.denoiser(tiles)
        z = self.encoder(denoised)
        if not self.reconstructs:
            return self.judge(z, None)
        return self.judge(z, (self.reconstruct(z) - self.patches(denoised)[:, None]).square().mean(2))
