import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgeosr.cli.train import check_minutes, train_to_the_end


def distill(
    run: Annotated[Path, Argument(help="A cir or ossg run: the teacher.")],
    student: Annotated[str, Option(help="compact, or small for the teacher's own design.")] = "compact",
    minutes: Annotated[float | None, Option(help="Time for the whole run. Default: 5, or 20 for small.")] = None,
    out: Annotated[Path | None, Option(help="The student's folder. Default: beside the teacher's.")] = None,
) -> None:
    """Train a smaller model on the same data, from both the labels and a teacher."""
    started = time.monotonic()
    check_minutes(minutes)
    from edgeosr.cli.display import console
    from edgeosr.training.run import Run
    from edgeosr.training.starting import student_of

    train_to_the_end(student_of(Run(run), student, reuse=False), out, minutes, started)
    console.print("Next: edgeosr export --target jetson-orin")
