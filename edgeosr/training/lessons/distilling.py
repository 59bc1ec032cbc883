"""A student's own lesson, and besides it a teacher's opinion of known and distorted pulses."""

import time

import torch
from torch import nn
from torch.nn import functional

from edgeosr.dsp.settings import View
from edgeosr.training.lessons.lesson import Batch, Lesson, Marked, drawn

# A teacher may be a hundred times slower than its student, so it marks only as many tiles as this much time allows.
_TEACHERS_SHARE = 0.25
_TEACHERS_BATCH = 8
_WEIGHT = 0.5
_WARM_UP_STEPS = 100
# Lets the optimiser move a belief's few numbers as fast as they need.
_AGILITY = 5.0


class Belief(nn.Module):
    """Log-probabilities of each class and of "distorted", from evidence and strangeness on any scale.

    A reconstruction error and a distance mean nothing to another network until they are put so.
    """

    def __init__(self) -> None:
        super().__init__()
        self.numbers = nn.Parameter(torch.zeros(3))

    def forward(self, evidence: torch.Tensor, strangeness: torch.Tensor) -> torch.Tensor:
        sharpness, slope, threshold = _AGILITY * self.numbers
        odds = slope.exp() * (strangeness.gather(1, evidence.argmax(1, keepdim=True)) - threshold)
        named = (sharpness.exp() * evidence).log_softmax(1)
        return torch.cat([named + functional.logsigmoid(-odds), functional.logsigmoid(odds)], 1)


class DistillingLesson(Lesson):
    wants_distorted = True
    teacher_view: View
    steps: torch.Tensor

    def __init__(self, own: Lesson, teacher: nn.Module, teacher_view: View, classes: int) -> None:
        super().__init__()
        self.model, self.own, self.pace, self.wants_clean = own.model, own, own.pace, own.wants_clean
        # In a list, so that it is neither trained nor saved.
        self._teacher, self.teacher_view, self._classes = [teacher.eval()], teacher_view, classes
        self.teachers_belief, self.students_belief = Belief(), Belief()
        self.register_buffer("steps", torch.zeros(()))
        self._started, self._teaching_s = time.monotonic(), 0.0

    @torch.no_grad()
    def admit(self, fresh: Batch) -> Batch:
        fresh = dict(fresh)
        points = fresh.pop("teachers_tiles")
        teacher = self._teacher[0].to(points.device)
        opinions = torch.full((len(points), 2, self._classes), torch.nan, device=points.device)
        for rows in torch.randperm(len(points)).split(_TEACHERS_BATCH):
            if self._teaching_s > _TEACHERS_SHARE * ((began := time.monotonic()) - self._started):
                break
            opinions[rows] = torch.stack(teacher(drawn(self.teacher_view, points[rows]))[:2], 1)
            self._teaching_s += time.monotonic() - began
        return self.own.admit(fresh) | {"opinions": opinions}

    def mark(self, batch: Batch) -> Marked:
        marked, taught = self.own.mark(batch), batch["opinions"].isfinite().flatten(1).all(1)
        if not taught.any():
            return marked
        self.steps += 1
        classes, outputs = batch["classes"][taught], (marked.evidence[taught], marked.strangeness[taught])
        teachers = self.teachers_belief(*batch["opinions"][taught].unbind(1))
        fitting = functional.nll_loss(teachers, classes)
        imitation = functional.kl_div(
            self.students_belief(*outputs), teachers.detach(), reduction="batchmean", log_target=True
        )
        fitting = fitting + functional.nll_loss(self.students_belief(*(each.detach() for each in outputs)), classes)
        weight = _WEIGHT * taught.float().mean() * (self.steps > _WARM_UP_STEPS)
        return marked._replace(loss=marked.loss + 0.1 * fitting + weight * imitation)
