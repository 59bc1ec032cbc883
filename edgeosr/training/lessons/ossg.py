"""Equation 10 of the OSSG_TW paper."""

import torch
from torch import nn
from torch.nn import functional

from edgeosr.dsp.settings import StftView
from edgeosr.models.design import Design
from edgeosr.models.ossg.model import Ossg
from edgeosr.training.lessons.lesson import Batch, Lesson, Marked, Pace, drawn, low_precision

# The paper gives none of these. Its sums are means here.
_ALPHA, _BETA, _ETA = 0.1, 0.1, 0.1
_WASSERSTEIN_GAMMA = 10.0
_CENTRE_STEP = 0.1


class OssgLesson(Lesson):
    model: Ossg
    centres: torch.Tensor

    def __init__(self, model: Ossg, view: StftView, design: Design, on_gpu: bool) -> None:
        super().__init__()
        self.model, self._view = model, view
        self.pace = Pace(64, 4, 1e-3, 1 << 13) if on_gpu else Pace(32, 3, 3e-3, 1 << 12)
        self._alpha = 0 if model.plain else _ALPHA
        self._beta = 0 if design.variant else _BETA
        self._eta = 0 if model.plain or design.variant == "arpl" else _ETA
        self.margin = nn.Parameter(torch.zeros(()))
        self.register_buffer("centres", torch.zeros_like(model.points[:, 0]).detach())

    def mark(self, batch: Batch) -> Marked:
        images = drawn(self._view, batch["tiles"])
        with low_precision(images):
            tokens = self.model.tokens(images)
        tokens = tokens.float()
        distances, bounded = self.model.distances(tokens)
        count = len(self.centres)
        known = batch["classes"] < count
        classes, features = batch["classes"][known], tokens.mean(1)[known]
        own = functional.one_hot(classes, count).float()
        with torch.no_grad():  # Section 4.3: the centres follow each batch.
            self.centres += _CENTRE_STEP * own.T @ (features - self.centres[classes]) / (1 + own.sum(0)[:, None])
        gamma = _WASSERSTEIN_GAMMA if self.model.transports else 1
        naming = functional.cross_entropy(gamma * distances[known], classes)  # Equation 7.
        open_space = ((bounded[known] - self.margin).relu() * (1 - own)).mean()  # Equation 7.
        centre = (features - self.centres[classes]).square().mean()  # Equation 8.
        other_centres = (self.centres.sum(0) - self.centres) / max(count - 1, 1)
        anchor = (other_centres - self.model.points.mean(1)).square().mean()  # Equation 9.
        return Marked(
            naming + self._alpha * open_space + self._beta * centre + self._eta * anchor, distances, -distances
        )
