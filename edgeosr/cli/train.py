import logging
import signal
import threading
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from edgeosr.cli.options import Seed, command_line
from edgeosr.errors import InputError

log = logging.getLogger(__name__)

_DEFAULT_MINUTES = 5
# Kept back from the budget for the last save and the exit.
_CLOSING_S = 3
_LOG_EVERY_S = 30


def train(
    data: Annotated[list[str] | None, Argument(help="SigMF recordings, folders, or a recipe. Default: radar.")] = None,
    model: Annotated[str, Option(help="The network.")] = "compact",
    minutes: Annotated[float | None, Option(help="Time for the whole run. Default: 5.")] = None,
    exclude: Annotated[list[str] | None, Option(help="Leave this class out. May be repeated.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder. Default: under ./runs.")] = None,
    seed: Seed = 0,
) -> None:
    """Train a recogniser. After Ctrl-C, the same command goes on from where it stopped."""
    started = time.monotonic()
    if model != "compact":
        raise InputError(f"there is no model {model}; use compact")
    if minutes is not None and not 0 < minutes < 1e6:
        raise InputError(f"--minutes {minutes:g} is not a time to train for; give a number above 0")
    from edgeosr.cli.display import console, progress_bar, table
    from edgeosr.training import loop
    from edgeosr.training.run import Progress, name_data
    from edgeosr.training.starting import start_or_resume

    named = name_data(data or ["radar"], exclude or [])
    corpus = named.open()
    if counts := corpus.counts():
        rows = ((label, *sizes) for label, sizes in counts.items())
        console.print(table("Pulses", ("Class", "For training", "Held out"), rows))
    run = start_or_resume(named, corpus, seed, out, command_line())
    earlier = run.load() if run.has_checkpoint else None
    planned_s = earlier.planned_s if earlier and not minutes else 60 * (minutes or _DEFAULT_MINUTES)
    log.info(
        "%s %s: %d classes, %s, %.1f minutes to go",
        *("resuming" if earlier else "starting", run.folder, len(corpus.labels), run.plan.front_end.view),
        max(0, planned_s - (earlier.trained_s if earlier else 0)) / 60,
    )
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with progress_bar() as bar:
        task, logged = bar.add_task("Training", total=planned_s), time.monotonic()

        def report(progress: Progress, accuracy: float) -> None:
            nonlocal logged
            bar.update(task, completed=progress.trained_s, description=f"Accuracy {accuracy:.1%}", refresh=True)
            if bar.disable and time.monotonic() - logged > _LOG_EVERY_S:
                log.info(
                    "%.1f minutes, %d steps, accuracy %.1f%%",
                    progress.trained_s / 60,
                    progress.steps,
                    100 * accuracy,
                )
                logged = time.monotonic()

        progress = loop.train(run, corpus, planned_s, started - _CLOSING_S, stop, report)
    if not progress.finished:
        log.info("stopped and saved in %s; run the same command to go on", run.folder)
        raise Exit(130)
    console.print(f"Trained {run.folder}: {progress.steps:,} steps on {progress.device}.")
    console.print("Next: edgeosr export --target jetson-orin")
