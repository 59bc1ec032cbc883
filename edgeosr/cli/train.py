import logging
import signal
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, SupportsFloat

from typer import Argument, Exit, Option

from edgeosr.cli.options import Seed, command_line
from edgeosr.cli.reading import with_reading
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.labels.reading import Reading
    from edgeosr.training.recorded import RecordedCorpus
    from edgeosr.training.run import Run
    from edgeosr.training.starting import Wanted

log = logging.getLogger(__name__)

# Kept back from the budget for the last save and the exit.
_CLOSING_S = 3
_MOST_OPENING_SHARE = 0.25
_LOG_EVERY_S, _REDRAW_S = 30, 0.2


def check_minutes(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < 1e6:
        raise InputError(f"--minutes {minutes:g} is not a time to train for; give a number above 0")


def train_to_the_end(wanted: "Wanted", out: Path | None, minutes: float | None, started: float) -> "Run":
    """Ctrl-C saves the run and ends the command."""
    from edgeosr.cli.display import console, plain, progress_bar
    from edgeosr.training import loop
    from edgeosr.training.run import Progress, Run
    from edgeosr.training.starting import start_or_resume
    from edgeosr.training.team import Team

    team, design = Team(), wanted.design
    run = Run(team.leaders(lambda: start_or_resume(wanted, out, command_line()).folder))
    earlier = run.load() if run.has_checkpoint else None
    if earlier and earlier.finished:
        return run
    usual_minutes = 5 if design.model == "compact" else 20 if design.size == "small" else 60
    planned_s = earlier.planned_s if earlier and not minutes else 60 * (minutes or usual_minutes)
    # Searching many recordings for their pulses must not use up the time for learning from them.
    started = max(started, time.monotonic() - _MOST_OPENING_SHARE * planned_s)
    log.setLevel(logging.NOTSET if team.leads else logging.ERROR)
    log.info(
        "%s %s: %s, %d classes, on %s; it will take %.1f minutes",
        *("resuming" if earlier else "starting", run.folder, design, len(run.plan.labels), team),
        max(0, planned_s - (earlier.trained_s if earlier else 0)) / 60,
    )
    if design.size == "paper" and team.device.type == "cpu":
        log.warning(
            "the paper size needs a GPU to learn in that time, and days on a CPU; --size small suits this machine"
        )
    stop = threading.Event()
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    with progress_bar(shown=team.leads) as bar:
        task, shown = bar.add_task("Training", total=planned_s), time.monotonic()

        def report(progress: Progress, latest: SupportsFloat) -> None:
            nonlocal shown
            if time.monotonic() - shown < (_LOG_EVERY_S if bar.disable else _REDRAW_S):
                return
            shown, accuracy = time.monotonic(), float(latest)
            bar.update(task, completed=progress.trained_s, description=f"Accuracy {accuracy:.1%}", refresh=True)
            if bar.disable:
                log.info(
                    "%.1f minutes, %d steps, accuracy %.1f%%", progress.trained_s / 60, progress.steps, 100 * accuracy
                )

        progress = loop.train(run, wanted.corpus, team, planned_s, started - _CLOSING_S, stop, report)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if not progress.finished:
        log.info("stopped and saved in %s; run the same command to go on", run.folder)
        raise Exit(130)
    if not team.leads:
        raise Exit(0)
    console.print(plain(f"Trained {run.folder}: {progress.steps:,} steps on {progress.device}."))
    return run


def _extent(values: list[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(each, form) for each in (min(values), max(values))))


def _show_found(corpus: "RecordedCorpus", seed: int) -> None:
    import numpy as np

    from edgeosr.cli.display import console, plain, table
    from edgeosr.training.shortcuts import shortcuts

    rows = (
        (
            label,
            f"{len({each.recording.path for each in examples}):,}",
            *(f"{count:,}" for count in (len(examples), *sizes)),
            _extent([each.end - each.start for each in examples], ","),
            _extent([1e6 * (each.end - each.start) / each.recording.required_rate() for each in examples], ",.1f"),
            _extent([each.recording.required_rate() / 1e6 for each in examples], ".6g"),
        )
        for (label, examples), sizes in zip(corpus.examples.items(), corpus.counts().values(), strict=True)
    )
    headers = ("Class", "Files", "Pulses", "For training", "Held out", "Samples", "Length, us", "Rate, MS/s")
    console.print(table("Found", headers, rows))
    found = list(shortcuts(corpus.survey(np.random.default_rng(seed))))
    for each in found:
        console.print(plain(f"Note: {each}."))
    if found:
        console.print("A high score on such data proves little. Test on recordings from another day or transmitter.")


@with_reading
def train(
    data: Annotated[
        list[str] | None, Argument(help="Recordings, folders, label tables, or a recipe. Default: radar.")
    ] = None,
    model: Annotated[str, Option(help="compact, cir or ossg.")] = "compact",
    size: Annotated[str | None, Option(help="For cir and ossg: small or paper. Default: paper on a GPU.")] = None,
    variant: Annotated[str | None, Option(help="One of the papers' ablations, or classifier.")] = None,
    minutes: Annotated[
        float | None, Option(help="Time for the whole run. Default: 5; 20 if small; 60 if paper.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(help="Leave this class out. May be repeated.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder. Default: under ./runs.")] = None,
    origin: Annotated[
        Path | None, Option("--from", help="Tune this run's weights; it must know the same classes.")
    ] = None,
    seed: Seed = 0,
    *,
    reading: "Reading",
) -> None:
    """Train a recogniser. After Ctrl-C, the same command goes on from where it stopped."""
    started = time.monotonic()
    check_minutes(minutes)
    from edgeosr.cli.display import console
    from edgeosr.models.design import Design
    from edgeosr.training.recorded import RecordedCorpus
    from edgeosr.training.run import Run, open_named
    from edgeosr.training.starting import Wanted
    from edgeosr.training.team import Team

    team = Team()
    design = Design(model, size or ("paper" if model != "compact" and team.device.type == "cuda" else "small"), variant)
    named, corpus = open_named(data or ["radar"], exclude or [], reading)
    if team.leads and isinstance(corpus, RecordedCorpus):
        _show_found(corpus, seed)
    train_to_the_end(
        Wanted(named, corpus, design, seed, origin=Run(origin).as_teacher() if origin else None), out, minutes, started
    )
    console.print("Next: edgeosr export --target jetson-orin")
