"""The compact model: a trunk that suits the view, and an open-set head."""

import torch
from torch import nn

from edgeosr.dsp.settings import PulseView, View
from edgeosr.models.keying_trunk import KeyingTrunk
from edgeosr.models.layers import Outputs, unit_length
from edgeosr.models.pulse_trunk import PulseTrunk

HIDDEN = 192


class CompactModel(nn.Module):
    """Has one logit for each known class, and a last one for distorted pulses.

    Strangeness is the log-odds of "distorted": for a pulse, against all the classes; for a tile of a burst, against
    each, so that tiles which disagree make a strange burst. The embedding is taken before the head, whose job is to
    make every unfamiliar pulse look alike.
    """

    def __init__(self, view: View, classes: int) -> None:
        super().__init__()
        self.trunk = PulseTrunk(view.length) if isinstance(view, PulseView) else KeyingTrunk(view.shape[0])
        self.standardise = nn.BatchNorm1d(self.trunk.features, affine=False)
        self.head = nn.Sequential(
            nn.Linear(self.trunk.features, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, classes + 1),
        )

    def judge(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        evidence = logits[:, :-1]
        against = evidence.logsumexp(1, keepdim=True) if isinstance(self.trunk, PulseTrunk) else evidence
        return evidence, (logits[:, -1:] - against).expand_as(evidence)

    def forward(self, tiles: torch.Tensor) -> Outputs:
        features = self.standardise(self.trunk(tiles))
        return *self.judge(self.head(features)), unit_length(features)
