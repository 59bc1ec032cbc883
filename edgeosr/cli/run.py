from pathlib import Path
from typing import Annotated

from typer import Option

from edgeosr.cli.options import (
    BackendName,
    Channel,
    Format,
    Frequency,
    Inverted,
    PrecisionName,
    Rate,
    StateFolder,
    Variable,
)


def run(
    input: Annotated[
        str | None,
        Option(help="A file; -; udp://, difi://, zmq:// or rtl_tcp://HOST:PORT; or serial:///dev/ttyX?baud=N."),
    ] = None,
    output: Annotated[
        list[str] | None,
        Option(
            help="-; a .jsonl, .csv, .sigmf-meta or .frames file; or udp://, serial://, mqtt:// or mqtts://. "
            "May be repeated. Default: -."
        ),
    ] = None,
    bundle: Annotated[
        str | None, Option(help="A shipped bundle's name, or a file. Default: the installed one, else radar.")
    ] = None,
    annotated: Annotated[bool, Option("--annotated", help="Take pulse bounds from SigMF annotations.")] = False,
    format: Format = None,
    rate: Rate = None,
    frequency: Frequency = None,
    channel: Channel = None,
    variable: Variable = None,
    inverted: Inverted = False,
    web: Annotated[str | None, Option(help="Serve the live page and /metrics at this PORT or HOST:PORT.")] = None,
    sensor: Annotated[str | None, Option(help="This sensor's name in reports. Default: the host's.")] = None,
    control: Annotated[
        list[str] | None, Option(help="Take signed commands at this udp:// or serial:// address too. May be repeated.")
    ] = None,
    keep_mb: Annotated[float | None, Option(help="Disk for kept pulses, or 0 to keep none. Default: 256.")] = None,
    file_mb: Annotated[
        float | None,
        Option(help="Disk for each report file and its earlier parts, or 0 for no cap. Live default: 1000."),
    ] = None,
    backend: BackendName = None,
    precision: PrecisionName = None,
    state: StateFolder = None,
    config: Annotated[Path | None, Option(help="A TOML file of these settings, which options override.")] = None,
) -> None:
    """Recognise pulses and report each one. On a file or stdin it drops nothing and exits at the end."""
    from edgeosr.runtime.lean import make_process_lean

    make_process_lean()
    from edgeosr.runtime.config import load_config
    from edgeosr.runtime.serving import serve

    options: dict[str, object] = {
        **{"input": input, "output": output or None, "bundle": bundle, "annotated": annotated or None},
        **{"format": format, "rate": rate, "frequency": frequency, "sensor": sensor, "backend": backend},
        **{"channel": channel, "variable": variable, "inverted": inverted or None, "web": web},
        **{"precision": precision, "state": str(state) if state else None, "control": control or None},
        **{"keep_mb": keep_mb, "file_mb": file_mb},
    }
    serve(load_config(config, options))
