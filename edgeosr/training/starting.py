"""Deciding whether a command starts a run or goes on with one."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeosr.bundle.manifest import MAX_CLASSES, MAX_NAME
from edgeosr.errors import InputError
from edgeosr.models.design import Design
from edgeosr.models.registry import view_for
from edgeosr.training.choose_view import choose_front_end
from edgeosr.training.corpus import Corpus
from edgeosr.training.loop import SURVEY_STREAM
from edgeosr.training.run import PLAN, Data, Plan, Run, Teacher


class Wanted(NamedTuple):
    """With `reuse`, a finished run of just this kind will do."""

    data: Data
    corpus: Corpus
    design: Design
    seed: int
    teacher: Teacher | None = None
    reuse: bool = False
    origin: Teacher | None = None


def _obstacle(folder: Path, wanted: Wanted) -> str | None:
    """Why this training may not use the folder."""
    if not (folder / PLAN).is_file():
        return "is not empty" if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) else None
    run = Run(folder)
    if (run.plan.digest, run.plan.seed) != (wanted.corpus.digest, wanted.seed):
        return "holds a run on other data or with another seed"
    if (run.plan.design, run.plan.teacher, run.plan.origin) != (wanted.design, wanted.teacher, wanted.origin):
        return "holds a run of another model, or with another teacher or start"
    return "holds a finished run" if run.has_checkpoint and run.load().finished and not wanted.reuse else None


def _usual_folder(wanted: Wanted) -> Path:
    design = wanted.design
    if wanted.teacher:
        return Path(f"{wanted.teacher.folder}-{'compact' if design.model == 'compact' else design.size}")
    parts = (wanted.data.name, None if design.model == "compact" else design.model, design.variant)
    return Path("runs", "-".join(filter(None, parts)))


def start_or_resume(wanted: Wanted, folder: Path | None, command: str) -> Run:
    """An unfinished run of the same kind is resumed. No other is ever overwritten."""
    corpus, seed = wanted.corpus, wanted.seed
    if len(corpus.labels) > MAX_CLASSES:
        raise InputError(f"the data has {len(corpus.labels)} classes, and a model holds {MAX_CLASSES} at most")
    if len(longest := max(corpus.labels, key=len)) > MAX_NAME:
        raise InputError(f"the class {longest[:40]!r}... has a name of over {MAX_NAME:,} characters; shorten it")
    if folder is None:
        usual = _usual_folder(wanted)
        folders = itertools.chain([usual], (Path(f"{usual}-{number}") for number in itertools.count(2)))
        folder = next(path for path in folders if not _obstacle(path, wanted))
    elif obstacle := _obstacle(folder, wanted):
        raise InputError(f"{folder} {obstacle}; give another --out")
    if (folder / PLAN).is_file():
        return Run(folder)
    front_end = choose_front_end(corpus.survey(np.random.default_rng([seed, SURVEY_STREAM])))
    front_end = replace(front_end, view=view_for(wanted.design, front_end.view), expected=corpus.expected)
    if wanted.origin:
        earlier = Run(Path(wanted.origin.folder)).plan
        if (earlier.design, earlier.labels) != (wanted.design, corpus.labels):
            raise InputError(f"--from {wanted.origin.folder} is another model, or knows other classes; train afresh")
        front_end = replace(earlier.front_end, expected=corpus.expected)
    sources = wanted.teacher, wanted.origin
    return Run.create(
        folder, Plan(1, wanted.design, wanted.data, corpus.digest, corpus.labels, front_end, seed, command, *sources)
    )


def student_of(teacher: Run, student: str, reuse: bool) -> Wanted:
    plan = teacher.plan
    if student not in ("compact", "small"):
        raise InputError(f"there is no student {student}; use compact or small")
    if plan.design.model == "compact":
        raise InputError(f"{teacher.folder} is already the compact model; only a cir or ossg run is distilled")
    design = Design() if student == "compact" else replace(plan.design, size="small")
    return Wanted(plan.data, teacher.corpus(), design, plan.seed, teacher.as_teacher(), reuse)
