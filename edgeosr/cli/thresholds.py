import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from edgeosr.cli.options import AsJson, StateFolder
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.openset.summary import Calibrated
    from edgeosr.runtime.state import State

log = logging.getLogger(__name__)
app = Typer(help="See or change the false-rejection rate, whether or not the daemon is running.")

BundleName = Annotated[str | None, Option(help="The bundle to judge the rate by. Default: the one that ran last.")]


def _calibrated(state: "State", name: str | None) -> "Calibrated":
    if not name and (last := state.calibrated()):
        return last
    from edgeosr.bundle.file import open_bundle

    bundle = open_bundle(name or state.bundle_name())
    return bundle.calibrated(bundle.manifest.precisions[0])


@app.command()
def show(as_json: AsJson = False, bundle: BundleName = None, folder: StateFolder = None) -> None:
    """The rate asked for, the rate that the calibration supports, and how many pulses that rests on."""
    import msgspec

    from edgeosr.cli.display import console, print_json, support_table
    from edgeosr.runtime.state import State

    state = State(folder)
    thresholds, calibrated = state.thresholds(), _calibrated(state, bundle)
    classes = calibrated.summary(thresholds)
    if as_json:
        print_json({**msgspec.to_builtins(thresholds), "bundle": calibrated.bundle, "classes": classes})
    else:
        console.print(support_table(f"Thresholds version {thresholds.version}, for {calibrated.bundle}", classes))


@app.command("set")
def set_rate(
    false_reject: Annotated[float, Option(help="The share of known pulses that may be called unknown, such as 0.05.")],
    label: Annotated[str | None, Option(help="Change this class only. Default: every class.")] = None,
    bundle: BundleName = None,
    folder: StateFolder = None,
) -> None:
    """Save a new version of the thresholds, and have a running daemon take it up."""
    from edgeosr.runtime.control import ask
    from edgeosr.runtime.state import State

    if not 0 < false_reject < 1:
        raise InputError(f"--false-reject {false_reject:g} is not between 0 and 1; for 5% write 0.05")
    state = State(folder)
    ask(state.folder, "status")  # A daemon that is starting answers once it has noted its bundle.
    calibrated = _calibrated(state, bundle)
    if label is not None and label not in calibrated.labels:
        raise InputError(
            f"{calibrated.bundle} has no class {label!r}; it has {', '.join(map(repr, calibrated.labels))}"
        )
    thresholds = state.set_false_reject(false_reject, label)
    short = [each for each in calibrated.summary(thresholds) if each.supported > each.asked]
    if short:
        log.warning(
            "%d calibration pulses support no rate under %.3g, so that is used",
            short[0].n,
            short[0].supported,
        )
    applied = ask(state.folder, "reload")
    print(
        f"Thresholds version {thresholds.version}:",
        "the daemon is using it." if applied else "saved for the next run.",
    )
