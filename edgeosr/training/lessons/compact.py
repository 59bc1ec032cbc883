"""The compact model learns the known classes, and one more of distorted pulses."""

from torch.nn import functional

from edgeosr.models.compact import CompactModel
from edgeosr.training.lessons.lesson import Batch, Lesson, Marked, Pace, low_precision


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
        return Marked(functional.cross_entropy(logits, batch["classes"]), *self.model.judge(logits))
