"""Deciding whether a `train` command starts a run or goes on with one."""

import itertools
from pathlib import Path

import numpy as np

from edgeosr.bundle.manifest import MAX_CLASSES
from edgeosr.errors import InputError
from edgeosr.training.choose_view import choose_front_end
from edgeosr.training.corpus import Corpus
from edgeosr.training.loop import SURVEY_STREAM
from edgeosr.training.run import PLAN, Data, Plan, Run


def _obstacle(folder: Path, corpus: Corpus, seed: int) -> str | None:
    """Why this training may not use the folder."""
    if not (folder / PLAN).is_file():
        return "is not empty" if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) else None
    run = Run(folder)
    if (run.plan.digest, run.plan.seed) != (corpus.digest, seed):
        return "holds a run on other data or with another seed"
    return "holds a finished run" if run.has_checkpoint and run.load().finished else None


def start_or_resume(data: Data, corpus: Corpus, seed: int, folder: Path | None, command: str) -> Run:
    """An unfinished run on the same data is resumed. No other is ever overwritten."""
    if len(corpus.labels) > MAX_CLASSES:
        raise InputError(f"the data has {len(corpus.labels)} classes, and a model holds {MAX_CLASSES} at most")
    if folder is None:
        names = itertools.chain([data.name], (f"{data.name}-{number}" for number in itertools.count(2)))
        folder = next(path for name in names if not _obstacle(path := Path("runs", name), corpus, seed))
    elif obstacle := _obstacle(folder, corpus, seed):
        raise InputError(f"{folder} {obstacle}; give another --out")
    if (folder / PLAN).is_file():
        return Run(folder)
    front_end = choose_front_end(corpus.survey(np.random.default_rng([seed, SURVEY_STREAM])))
    return Run.create(folder, Plan(1, "compact", data, corpus.digest, corpus.labels, front_end, seed, command))
