from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.options import AsJson, Seed
from edgeosr.cli.reading import with_reading
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.evaluation.measures import Evaluation, Measures, Share
    from edgeosr.labels.reading import Reading

_HEADERS = (
    "Pulses",
    "Found once",
    "Accuracy",
    "Named rightly",
    "False reject",
    "Rejection",
    "At 5%",
    "AUROC",
)


def _percent(share: "Share | None") -> str | None:
    return f"{share.value:.1%}" if share else None


def _row(name: str, each: "Measures") -> tuple[object, ...]:
    shares = (
        each.found_once,
        each.accuracy,
        each.named_rightly,
        each.false_reject,
        each.rejection,
        each.rejection_at_5,
    )
    pulses = each.found_once.total if each.found_once else 0
    return name, f"{pulses:,}", *map(_percent, shares), None if each.auroc is None else f"{each.auroc:.3f}"


def show_classes(result: "Evaluation") -> None:
    from edgeosr.cli.display import console, table

    rows = [*(_row(*group) for group in result.by_class.items()), _row("All", result.overall)]
    console.print(table(result.bundle, ("Class", *_HEADERS), rows))
    console.print(f"Reports where there was no pulse: {result.false_pulses:,}")


@with_reading
def evaluate(
    model: Annotated[str, Argument(help="A bundle's name or file, or a training run.")],
    data: Annotated[list[str], Argument(help="Recordings, folders, label tables, or recipes.")],
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(help="Also write one self-contained HTML page.")] = None,
    annotated: Annotated[
        bool,
        Option("--annotated/--detect", help="Take each pulse's true bounds, or find it with the detector."),
    ] = True,
    false_reject: Annotated[float, Option(min=1e-9, max=0.999, help="The false-rejection rate to ask for.")] = 0.01,
    pulses: Annotated[int, Option(min=1, help="Pulses to draw from a recipe.")] = 10_000,
    snr: Annotated[float | None, Option(min=-100, max=100, help="Give a recipe's pulses this SNR in dB.")] = None,
    seed: Seed = 0,
    backend: Annotated[str, Option(help="cpu, tensorrt or auto.")] = "cpu",
    precision: Annotated[str, Option(help="fp32, fp16 or int8.")] = "fp32",
    *,
    reading: "Reading",
) -> None:
    """Score a model on labelled pulses. Labels that it lacks count as unknown."""
    from edgeosr.bundle.file import SUFFIX, is_bundle, open_bundle, write_bundle
    from edgeosr.cli.display import console, table
    from edgeosr.cli.printing import print_json
    from edgeosr.evaluation import measures
    from edgeosr.evaluation.data import try_data
    from edgeosr.evaluation.outcomes import combine
    from edgeosr.field.state import State
    from edgeosr.openset.thresholds import Thresholds
    from edgeosr.selection.chooser import Chooser

    if report:
        from edgeosr.evaluation.report import write_report

        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report {report}: a report's name ends in .html")
    with ExitStack() as stack:
        chooser = stack.enter_context(Chooser(backend, precision, State().cache))
        if Path(model).is_dir() and not is_bundle(model):
            from edgeosr.bundle.target import load_target
            from edgeosr.cli.export import bundle_of
            from edgeosr.training.run import Run

            path = Path(stack.enter_context(TemporaryDirectory()), f"run{SUFFIX}")
            write_bundle(path, bundle_of(Run(Path(model)), load_target("cpu"), Path(model).resolve().name))
            model = str(path)
        bundle = open_bundle(model)
        recogniser, _ = chooser.open(bundle, Thresholds(false_reject=false_reject))
        outcomes = combine(try_data(recogniser, data, not annotated, pulses, snr, seed, reading))
    result = measures.evaluate(outcomes, bundle.id, len(bundle.manifest.labels))
    if report:
        method = f"{recogniser.backend.name} {precision}; {'given bounds' if annotated else 'through the detector'}"
        write_report(report, result, outcomes, bundle, f"{method}; {false_reject:g} false rejection asked")
    if as_json:
        print_json(result)
        return
    for heading, groups in (("SNR, dB", result.by_snr_db), ("E/N0, dB", result.by_en0_db)):
        if len(groups) > 1:
            console.print(table(result.bundle, (heading, *_HEADERS), (_row(*group) for group in groups.items())))
    show_classes(result)
