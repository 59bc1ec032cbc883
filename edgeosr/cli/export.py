import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.options import command_line
from edgeosr.cli.reading import with_reading
from edgeosr.cli.train import check_minutes, train_to_the_end
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.bundle.file import Bundle
    from edgeosr.bundle.target import Target
    from edgeosr.labels.reading import Reading
    from edgeosr.training.run import Run

log = logging.getLogger(__name__)


def bundle_of(
    run: "Run",
    target: "Target",
    name: str,
    sets: Sequence[str] = (),
    reading: "Reading | None" = None,
    per_class: int | None = None,
) -> "Bundle":
    from edgeosr.cli.display import progress_bar
    from edgeosr.export.build import build_bundle

    if not run.load().finished:
        log.warning("%s was stopped early; the same `edgeosr train` command would finish it", run.folder)
    with progress_bar() as bar:
        task = bar.add_task("Calibrating", total=1)
        return build_bundle(
            run,
            target,
            name,
            command_line(),
            list(sets),
            reading,
            per_class,
            lambda share: bar.update(task, advance=share, refresh=True),
        )


def _build_engines(bundle: "Bundle") -> None:
    from edgeosr.cli.display import console, show_choice
    from edgeosr.field.state import State
    from edgeosr.recognition.backends.gpu.identity import NoGpu
    from edgeosr.selection.chooser import Chooser
    from edgeosr.selection.machine import find_gpu

    try:
        device = find_gpu().device
        if device.sm not in bundle.manifest.target.gpus:
            raise NoGpu(f"{device} is not the target's GPU")
    except NoGpu as absence:
        console.print(f"`edgeosr install` will build the engines on the board. Here, {absence}.")
        return
    with Chooser("tensorrt", None, State().cache) as chooser:
        show_choice(chooser.choose(bundle, afresh=True))


@with_reading
def export(
    target: Annotated[str, Option(help="jetson-orin, jetson-thor, x86-gpu, cpu, or a target's TOML file.")],
    run: Annotated[Path | None, Argument(help="A training run. Default: the newest.")] = None,
    out: Annotated[Path | None, Option(help="The bundle. Default: RUN's name with .eosr, here.")] = None,
    student: Annotated[str | None, Option(help="What a cir or ossg run is distilled to: compact or small.")] = None,
    no_distill: Annotated[bool, Option("--no-distill", help="Pack a cir or ossg run as it is.")] = False,
    minutes: Annotated[float | None, Option(help="Time for distilling. Default: 5, or 20 for small.")] = None,
    calibration: Annotated[
        list[str] | None,
        Option(help="What sets the INT8 ranges: default, radar, lpi11 or a TOML file; or recordings. May be repeated."),
    ] = None,
    calibration_pulses: Annotated[int | None, Option(min=1, help="Held-out pulses to score, per class.")] = None,
    *,
    reading: "Reading",
) -> None:
    """Pack a run as a bundle: its FP32, FP16 and INT8 graphs, its calibration and its test vectors.

    The options for reading are for --calibration. A run remembers how to read its own data.
    """
    started = time.monotonic()
    check_minutes(minutes)
    if student and no_distill:
        raise InputError("give --student or --no-distill, but not both")
    from edgeosr.bundle.file import SUFFIX, open_bundle, write_bundle
    from edgeosr.bundle.target import load_target
    from edgeosr.cli.display import comparison_table, console, plain, support_table
    from edgeosr.openset.policy import Policy
    from edgeosr.openset.thresholds import Thresholds
    from edgeosr.training.run import Run, newest_run
    from edgeosr.training.starting import student_of

    trained = Run(run) if run else newest_run()
    if not run and (student or no_distill):  # The newest is often the student that an earlier export made.
        trained = trained.teacher() or trained
    path = out or Path(trained.folder.resolve().name + SUFFIX)
    if path.suffix != SUFFIX:
        raise InputError(f"--out {path}: a bundle's name ends in {SUFFIX}")
    loaded = load_target(target)
    is_teacher = trained.plan.design.model != "compact" and not trained.plan.teacher
    if student or (is_teacher and not no_distill):
        trained = train_to_the_end(student_of(trained, student or "compact", reuse=True), None, minutes, started)
    log.info("exporting %s", trained.folder)
    write_bundle(path, bundle_of(trained, loaded, path.stem, calibration or (), reading, calibration_pulses))
    bundle = open_bundle(str(path))
    for line in bundle.card.splitlines():
        console.print(plain(line))
    console.print(comparison_table(bundle.manifest.comparisons))
    summary = Policy(bundle.known(bundle.manifest.precisions[0]), Thresholds()).summary()
    console.print(support_table("False rejection", summary))
    console.print(f"Wrote {path} ({bundle.id}: {bundle.manifest.model}, {path.stat().st_size / 1e6:.1f} MB).")
    if bundle.manifest.target.gpus:
        _build_engines(bundle)
