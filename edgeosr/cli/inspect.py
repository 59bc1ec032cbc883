from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgeosr.cli.options import AsJson, Format, Frequency, Rate
from edgeosr.errors import InputError


def inspect(
    path: Annotated[str, Argument(help="A recording, a bundle file or a shipped bundle's name.")],
    as_json: AsJson = False,
    plot: Annotated[Path | None, Option(help="Draw a recording's waterfall to this PNG.")] = None,
    format: Format = None,
    rate: Rate = None,
    frequency: Frequency = None,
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
        bundle = open_bundle(path)
        if as_json:
            print_json({"id": bundle.id, **msgspec.to_builtins(bundle.manifest), "model_card": bundle.card})
            return
        for line in (f"Bundle: {bundle.id}, for {bundle.manifest.target.name}", *bundle.card.splitlines()):
            console.print(plain(line))
        return
    recording = open_recording(Path(path), Stated(format, rate, frequency))
    facts = overview(recording)
    if plot:
        from edgeosr.recordings.waterfall import draw_waterfall

        draw_waterfall(recording, plot)
    if as_json:
        print_json(facts)
        return
    rows = msgspec.structs.asdict(facts)
    labels = rows.pop("labels")
    console.print(table(path, (), ((name.replace("_", " "), value) for name, value in rows.items())))
    if labels:
        console.print(table("Annotations", ("Label", "Pulses"), labels.items()))
