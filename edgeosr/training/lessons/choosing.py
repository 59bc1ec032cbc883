"""The lesson for a run."""

from torch import nn

from edgeosr.dsp.settings import StftView
from edgeosr.models.cir.model import Cir
from edgeosr.models.compact import CompactModel
from edgeosr.models.ossg.model import Ossg
from edgeosr.training.lessons.cir import CirLesson
from edgeosr.training.lessons.compact import CompactLesson
from edgeosr.training.lessons.distilling import DistillingLesson
from edgeosr.training.lessons.lesson import Lesson
from edgeosr.training.lessons.ossg import OssgLesson
from edgeosr.training.run import Plan, Run


def _own_lesson(plan: Plan, model: nn.Module, on_gpu: bool) -> Lesson:
    view = plan.front_end.view
    if isinstance(model, Cir) and isinstance(view, StftView):
        return CirLesson(model, view, len(plan.labels), plan.design, on_gpu)
    if isinstance(model, Ossg) and isinstance(view, StftView):
        return OssgLesson(model, view, plan.design, on_gpu)
    assert isinstance(model, CompactModel)
    return CompactLesson(model, on_gpu, recorded=bool(plan.data.recordings))


def lesson_for(run: Run, on_gpu: bool) -> Lesson:
    lesson = _own_lesson(run.plan, run.new_model(), on_gpu)
    if not (teacher := run.teacher()):
        return lesson
    return DistillingLesson(lesson, teacher.trained_model(), teacher.plan.front_end.view, len(run.plan.labels))
