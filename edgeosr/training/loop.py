"""The training loop. It runs by the clock, and saves as it goes."""

import math
import os
import threading
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from edgeosr.models.compact import CompactModel
from edgeosr.models.pulse_trunk import PulseTrunk
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.training.corpus import Corpus
from edgeosr.training.feed import Pool, fresh_tiles, labelled_tiles
from edgeosr.training.run import Progress, Run

_PEAK_RATE = 4e-3
_WARM_UP = 0.03
_SAVE_EVERY_S = 30
# Without these instructions bfloat16 is emulated, and many times slower than float32.
_FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
# Separates the random numbers of training from those of the survey, of calibration and of quantising.
SURVEY_STREAM, TRAINING_STREAM, CALIBRATION_STREAM, QUANTISING_STREAM = 1, 2, 3, 4


def _start_windows(model: CompactModel, run: Run, corpus: Corpus) -> None:
    if isinstance(model.trunk, PulseTrunk):
        cutter = Cutter(run.plan.front_end, CpuFrontEnd(run.plan.front_end))
        scenes = corpus.survey(np.random.default_rng([run.plan.seed, SURVEY_STREAM]))
        tiles = np.concatenate([labelled_tiles(cutter, scene, corpus.labels, detect=False)[0] for scene in scenes])
        model.trunk.whole.start_from(model.trunk.narrow(torch.from_numpy(tiles)))


def _learning_rate(done: float) -> float:
    return _PEAK_RATE * min(0.05 + done / _WARM_UP, 1) * (0.505 + 0.495 * math.cos(math.pi * min(done, 1)))


def train(
    run: Run,
    corpus: Corpus,
    planned_s: float,
    started: float,
    stop: threading.Event,
    report: Callable[[Progress, float], None],
) -> Progress:
    """Train until `planned_s` is spent in all, or `stop` is set. This sitting began at `started`.

    `report` gets the progress and the recent share of known tiles that were named rightly.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    cores = len(os.sched_getaffinity(0))
    workers = min(max(1, cores - 1 if device.type == "cuda" else cores // 2), 16)
    # Each tile is used about as often as keeps the trainer and the makers of tiles equally busy.
    batch, reuse = (512, 8) if device.type == "cuda" else (128, 2 if corpus.counts() is None else 4)
    torch.manual_seed(run.plan.seed)
    model = run.new_model()
    resuming = run.has_checkpoint
    if not resuming:
        _start_windows(model, run, corpus)
    model.to(device)
    optimiser = torch.optim.AdamW(model.parameters(), _PEAK_RATE, (0.9, 0.98), weight_decay=0.02, fused=True)
    earlier = run.load(model, optimiser) if resuming else Progress(planned_s)
    torch.set_num_threads(max(1, cores - workers))
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else f"{cores} CPU cores"
    pool = Pool(run.plan.front_end.view.shape, device)
    steps, accuracy, saved, owed = earlier.steps, 0.0, time.monotonic(), 0.0
    first_step_s: float | None = None
    for tiles, classes in fresh_tiles(corpus, run.plan.front_end, [run.plan.seed, TRAINING_STREAM, steps], workers):
        spent_s = earlier.trained_s + time.monotonic() - started
        if first_step_s is None:  # Start-up takes its time from the budget, but not from the warm-up.
            first_step_s = 0.0 if resuming else spent_s
        for group in optimiser.param_groups:
            group["lr"] = _learning_rate((spent_s - first_step_s) / max(planned_s - first_step_s, 1e-3))
        pool.add(tiles, classes)
        owed += reuse * len(tiles) / batch
        while owed >= 1:
            accuracy += (_step(model, optimiser, *pool.draw(batch)) - accuracy) / min(steps - earlier.steps + 1, 200)
            steps, owed = steps + 1, owed - 1
        progress = Progress(planned_s, earlier.trained_s + time.monotonic() - started, steps, device_name)
        report(progress, accuracy)
        if progress.finished or stop.is_set():
            break
        if time.monotonic() - saved > _SAVE_EVERY_S:
            run.save(model, optimiser, progress)
            saved = time.monotonic()
    run.save(model, optimiser, progress)
    run.mark_newest()
    return progress


def _step(model: CompactModel, optimiser: torch.optim.Optimizer, tiles: torch.Tensor, classes: torch.Tensor) -> float:
    logits = model.logits(tiles, _FAST_BFLOAT16 and tiles.is_cpu)
    optimiser.zero_grad()
    functional.cross_entropy(logits, classes).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0, foreach=True)
    optimiser.step()
    known = classes < logits.shape[1] - 1
    return float(((logits[:, :-1].argmax(1) == classes) & known).sum() / known.sum().clamp(min=1))
