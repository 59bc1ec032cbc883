"""The training loop. It runs by the clock, and saves as it goes."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from edgeosr.models.compact import CompactModel
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.training.corpus import Corpus
from edgeosr.training.feed import Pool, fresh_tiles, labelled_tiles
from edgeosr.training.lessons.choosing import lesson_for
from edgeosr.training.lessons.lesson import Batch, Lesson
from edgeosr.training.run import Progress, Run
from edgeosr.training.team import Team

_WARM_UP = 0.03
# Weights that are already trained are moved gently.
_TUNING_RATE = 0.08
_SAVE_EVERY_S = 30
# Separates the random numbers of training from those of the survey, of calibration and of quantising.
SURVEY_STREAM, TRAINING_STREAM, CALIBRATION_STREAM, QUANTISING_STREAM = 1, 2, 3, 4


def _start_windows(model: torch.nn.Module, run: Run, corpus: Corpus) -> None:
    if isinstance(model, CompactModel) and model.odds:
        cutter = Cutter(run.plan.front_end, CpuFrontEnd(run.plan.front_end))
        scenes = corpus.survey(np.random.default_rng([run.plan.seed, SURVEY_STREAM]))
        parts = zip(*(labelled_tiles(cutter, scene, corpus.labels, detect=False) for scene in scenes), strict=True)
        model.start_from(*(torch.from_numpy(np.concatenate(each)) for each in parts))


def _rate_share(done: float) -> float:
    return min(0.05 + done / _WARM_UP, 1) * (0.505 + 0.495 * math.cos(math.pi * min(done, 1)))


def _batches(run: Run, corpus: Corpus, lesson: Lesson, team: Team, steps: int) -> Iterator[Batch]:
    workers = min(max(1, team.cores - 1 if team.device.type == "cuda" else team.cores // 2), 16)
    # The papers' models take tiles so slowly that their makers are mostly idle.
    torch.set_num_threads(max(1, team.cores - workers) if run.plan.design.model == "compact" else team.cores)
    pace, owed = lesson.pace, 0.0
    pool, seed = Pool(pace.pool), [run.plan.seed, TRAINING_STREAM, steps, team.rank, bool(run.plan.origin)]
    for delivery in fresh_tiles(corpus, run.plan.front_end, lesson, seed, workers):
        for first in range(0, len(delivery["classes"]), 2 * pace.batch):
            fresh = {name: values[first : first + 2 * pace.batch].to(team.device) for name, values in delivery.items()}
            pool.add(lesson.admit(fresh))
            owed += pace.reuse * len(fresh["classes"]) / pace.batch
            while owed >= 1:
                owed -= 1
                yield pool.draw(pace.batch)


def train(
    run: Run,
    corpus: Corpus,
    team: Team,
    planned_s: float,
    started: float,
    stop: threading.Event,
    report: Callable[[Progress, torch.Tensor], None],
) -> Progress:
    """Train until `planned_s` is spent in all, or `stop` is set. This sitting began at `started`.

    `report` gets the progress and the recent share of known tiles that were named rightly. Reading that waits for
    the GPU.
    """
    torch.manual_seed(run.plan.seed)
    torch.backends.cudnn.benchmark = True
    lesson = lesson_for(run, team.device.type == "cuda")
    resuming = run.has_checkpoint
    if not resuming and run.plan.origin:
        Run(Path(run.plan.origin.folder)).restore(lesson)
    elif not resuming:
        _start_windows(lesson.model, run, corpus)
    lesson.to(team.device)
    optimiser = torch.optim.AdamW(lesson.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    earlier = run.restore(lesson, optimiser) if resuming else Progress(planned_s)
    steps, accuracy, saved, device = earlier.steps, torch.zeros((), device=team.device), time.monotonic(), str(team)

    def clock() -> tuple[float, bool]:
        return earlier.trained_s + time.monotonic() - started, stop.is_set()

    first_step_s: float | None = None
    for batch in _batches(run, corpus, lesson, team, steps):
        spent_s, stopping = team.leaders(clock)
        if first_step_s is None:  # Start-up takes its time from the budget, but not from the warm-up.
            first_step_s = 0.0 if resuming else spent_s
        done = (spent_s - first_step_s) / max(planned_s - first_step_s, 1e-3)
        for group in optimiser.param_groups:
            group["lr"] = lesson.pace.peak_rate * _rate_share(done) * (_TUNING_RATE if run.plan.origin else 1)
        steps += 1
        accuracy += (_step(lesson, optimiser, team, batch) - accuracy) / min(steps - earlier.steps, 200)
        progress = Progress(planned_s, spent_s, steps, device)
        report(progress, accuracy)
        if progress.finished or stopping:
            break
        if team.leads and time.monotonic() - saved > _SAVE_EVERY_S:
            run.save(lesson, optimiser, progress)
            saved = time.monotonic()
    if team.leads:
        run.save(lesson, optimiser, progress)
        run.mark_newest()
    return progress


def _step(lesson: Lesson, optimiser: torch.optim.Optimizer, team: Team, batch: Batch) -> torch.Tensor:
    marked, classes = lesson.mark(batch), batch["classes"]
    optimiser.zero_grad()
    marked.loss.backward()
    team.share_gradients(lesson.parameters())
    torch.nn.utils.clip_grad_norm_(lesson.parameters(), 2.0, foreach=True)
    optimiser.step()
    known = classes < marked.evidence.shape[1]
    return ((marked.evidence.argmax(1) == classes) & known).sum() / known.sum().clamp(min=1)
