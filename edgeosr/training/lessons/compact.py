"""The compact model learns the known classes, and one more of distorted pulses."""

import torch
from torch.nn import functional

from edgeosr.models.compact import CompactModel
from edgeosr.training.lessons.lesson import Batch, Lesson, Marked, Pace, low_precision

# Scores under the first are plainly known. Of those, flawless pulses are drawn under the second.
_PLAIN, _FLAWLESS, _ORDERING_WEIGHT = -3.0, -13.0, 0.05


def _ordering(scores: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Cross-entropy leaves the order of plainly known pulses to chance, and a threshold may fall among them.

    Flawless pulses are rare in calibration, so unless they score lowest of their class they may all be rejected.
    """
    lowered = functional.relu(scores - _FLAWLESS) * (batch["flawless"] & (scores < _PLAIN))
    held_up = functional.relu(_FLAWLESS + 3 - scores) * (~batch["flawless"] & batch["flawless"].any())
    return _ORDERING_WEIGHT * (lowered + held_up / 4).mean()


class CompactLesson(Lesson):
    model: CompactModel
    wants_distorted = True

    def __init__(self, model: CompactModel, on_gpu: bool, recorded: bool) -> None:
        super().__init__()
        self.model = model
        self.pace = (
            Pace(1024, 12, 5e-3, 1 << 21)
            if on_gpu
            else Pace(128, 4 if recorded else 3, 4e-3, 1 << (15 if recorded else 17))
        )

    def mark(self, batch: Batch) -> Marked:
        with low_precision(batch["tiles"]):
            features = self.model.trunk(batch["tiles"])
        logits = self.model.logits(features.float())[0]
        evidence, strangeness = self.model.judge(logits)
        loss = functional.cross_entropy(logits, batch["classes"]) + _ordering(strangeness[:, 0], batch)
        return Marked(loss, evidence, strangeness)
