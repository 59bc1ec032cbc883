import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.cli.options import AsJson, Channel, Format, Frequency, Inverted, Rate, StateFolder, Variable
from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.recordings.recording import Recording

log = logging.getLogger(__name__)


def _plot(recording: "Recording", path: Path, bundle: str | None, folder: Path | None) -> None:
    from edgeosr.field.marking import marks_of
    from edgeosr.field.state import State
    from edgeosr.recordings.waterfall import check_plot, waterfall

    check_plot(recording, path)
    if not recording.rate:
        log.warning("%s does not state its sample rate, so no pulses are drawn; give --rate", recording.path)
    waterfall(recording, marks_of(recording, State(folder), bundle) if recording.rate else None).savefig(path)


def inspect(
    path: Annotated[str, Argument(help="A recording, a bundle file or a shipped bundle's name.")],
    as_json: AsJson = False,
    plot: Annotated[Path | None, Option(help="Draw a recording's waterfall, pulses and verdicts to this PNG.")] = None,
    bundle: Annotated[
        str | None, Option(help="The bundle whose verdicts --plot draws. Default: the installed one, else radar.")
    ] = None,
    format: Format = None,
    rate: Rate = None,
    frequency: Frequency = None,
    channel: Channel = None,
    variable: Variable = None,
    inverted: Inverted = False,
    state: StateFolder = None,
) -> None:
    """Say what is in a recording or a bundle."""
    import msgspec

    from edgeosr.bundle.file import is_bundle, open_bundle
    from edgeosr.cli.display import console, plain, table
    from edgeosr.cli.printing import print_json
    from edgeosr.recordings.opening import Stated, open_recording
    from edgeosr.recordings.overview import overview

    if is_bundle(path):
        if plot:
            raise InputError("--plot draws a recording, and this is a bundle")
        opened = open_bundle(path)
        if as_json:
            print_json({"id": opened.id, **msgspec.to_builtins(opened.manifest), "model_card": opened.card})
            return
        for line in (f"Bundle: {opened.id}, for {opened.manifest.target.name}", *opened.card.splitlines()):
            console.print(plain(line))
        return
    recording = open_recording(Path(path), Stated(format, rate, frequency, channel, variable, inverted))
    if plot:
        _plot(recording, plot, bundle, state)
    facts = overview(recording)
    if as_json:
        print_json(facts)
        return
    rows = msgspec.structs.asdict(facts)
    labels = rows.pop("labels")
    console.print(table(path, (), ((name.replace("_", " "), value) for name, value in rows.items())))
    if labels:
        console.print(table("Annotations", ("Label", "Pulses"), labels.items()))
