"""The compact model: a trunk that suits the view, and an open-set head."""

import torch
from torch import nn

from edgeosr.dsp.settings import PulseView, View
from edgeosr.models.keying_trunk import KeyingTrunk
from edgeosr.models.layers import Outputs, unit_length
from edgeosr.models.pulse_trunk import PulseTrunk
from edgeosr.models.windows import ClassOdds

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
        self._windows = len(self.trunk.whole.windows) if isinstance(self.trunk, PulseTrunk) else 0
        self.odds = ClassOdds(self._windows, classes) if self._windows else None
        # The head sees the best match and the odds too, and says how far to trust those.
        features = self.trunk.features + (1 + classes if self.odds else 0)
        self.standardise = nn.BatchNorm1d(features, affine=False)
        self.head = nn.Sequential(
            *(nn.Linear(features, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU()),
            nn.Linear(HIDDEN, classes + 1 + bool(self.odds)),
        )

    @torch.no_grad()
    def start_from(self, tiles: torch.Tensor, classes: torch.Tensor) -> None:
        """Give the windows a start, from clean pulses."""
        if isinstance(self.trunk, PulseTrunk) and self.odds:
            narrow = self.trunk.narrow(tiles)
            self.trunk.whole.start_from(narrow)
            self.odds.start_from(self.trunk.whole(narrow).amax(1), classes)

    def logits(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """From the trunk's features; and those, standardised."""
        if not self.odds:
            return self.head(standard := self.standardise(features)), standard
        matches = features[:, : self._windows]
        odds = self.odds(matches)
        standard = self.standardise(torch.cat([features, matches.amax(1, keepdim=True), odds], 1))
        outputs = self.head(standard)
        evidence = outputs[:, :-2] + (outputs[:, -1:] + 2).sigmoid() * odds
        return torch.cat([evidence, outputs[:, -2:-1]], 1), standard[:, : self.trunk.features]

    def judge(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        evidence = logits[:, :-1]
        against = evidence.logsumexp(1, keepdim=True) if self.odds else evidence
        return evidence, (logits[:, -1:] - against).expand_as(evidence)

    def forward(self, tiles: torch.Tensor) -> Outputs:
        logits, standard = self.logits(self.trunk(tiles))
        return *self.judge(logits), unit_length(standard)
