import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.options import command_line
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.bundle.file import Bundle
    from edgeosr.training.run import Run

log = logging.getLogger(__name__)


def bundle_of(run: "Run", target: str, name: str, per_class: int | None = None) -> "Bundle":
    from edgeosr.cli.display import progress_bar
    from edgeosr.export.build import build_bundle
    from edgeosr.export.targets import load_target

    loaded = load_target(target)
    if not run.load().finished:
        log.warning("%s was stopped early; the same `edgeosr train` command would finish it", run.folder)
    with progress_bar() as bar:
        task = bar.add_task("Calibrating", total=1)
        return build_bundle(
            run,
            loaded,
            name,
            command_line(),
            per_class,
            lambda share: bar.update(task, advance=share, refresh=True),
        )


def export(
    target: Annotated[str, Option(help="jetson-orin, cpu, or a target's TOML file.")],
    run: Annotated[Path | None, Argument(help="A training run. Default: the newest.")] = None,
    out: Annotated[Path | None, Option(help="The bundle. Default: RUN's name with .eosr, here.")] = None,
    calibration_pulses: Annotated[int | None, Option(min=1, help="Held-out pulses to score, per class.")] = None,
) -> None:
    """Pack a run as a bundle: its graph, its calibration and its test vectors."""
    from edgeosr.bundle.file import SUFFIX, open_bundle, write_bundle
    from edgeosr.cli.display import console, plain, support_table
    from edgeosr.openset.thresholds import Thresholds
    from edgeosr.training.run import Run, newest_run

    trained = Run(run) if run else newest_run()
    path = out or Path(trained.folder.resolve().name + SUFFIX)
    if path.suffix != SUFFIX:
        raise InputError(f"--out {path}: a bundle's name ends in {SUFFIX}")
    log.info("exporting %s", trained.folder)
    write_bundle(path, bundle_of(trained, target, path.stem, calibration_pulses))
    bundle = open_bundle(str(path))
    for line in bundle.card.splitlines():
        console.print(plain(line))
    summary = bundle.calibrated(bundle.manifest.precisions[0]).summary(Thresholds())
    console.print(support_table("False rejection", summary))
    console.print(f"Wrote {path} ({bundle.id}, {path.stat().st_size / 1e6:.1f} MB).")
