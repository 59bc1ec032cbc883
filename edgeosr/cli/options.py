"""Options that several commands share."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

Format = Annotated[str | None, Option(help="Sample format of bare samples: ci16_le, cu8, cf32_le, ri16_le...")]
Rate = Annotated[float | None, Option(help="Samples per second, where the input does not say.")]
Frequency = Annotated[float | None, Option(help="Centre frequency in hertz, where the input does not say.")]
Channel = Annotated[int | None, Option(min=0, help="Which channel or stream, where there are several.")]
Variable = Annotated[
    str | None, Option(help="Which array of a MATLAB, NumPy or HDF5 file (I,Q for two), or recording of an archive.")
]
Inverted = Annotated[bool, Option("--inverted", help="The receiver mirrors its spectrum.")]
StateFolder = Annotated[Path | None, Option("--state", help="The daemon's state folder.")]
BackendName = Annotated[str | None, Option("--backend", help="auto, tensorrt or cpu. A named one never falls back.")]
PrecisionName = Annotated[
    str | None, Option("--precision", help="fp32, fp16 or int8. Default: the fastest that passes.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Seed = Annotated[int, Option(min=0, max=2**32, help="Seed of the random numbers.")]


def command_line() -> str:
    """This command, with absolute paths cut to their last part: it goes into files that are passed on."""
    words = [word.partition("=") if word.startswith("--") else ("", "", word) for word in sys.argv[1:]]
    short = [name + sign + (Path(value).name if value.startswith("/") else value) for name, sign, value in words]
    return shlex.join(["edgeosr", *short])
