from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgeosr.cli.options import Seed, command_line
from edgeosr.errors import InputError

_DEFAULT_PULSES = 1000


def simulate(
    recipe: Annotated[str, Argument(help="A shipped recipe's name, or a TOML file.")],
    out: Annotated[
        str, Option(help="A SigMF path, a .frames file, -, udp://HOST:PORT, difi://HOST:PORT or serial://...")
    ],
    seconds: Annotated[float | None, Option(min=0, max=1e9, help="Stop after this much signal.")] = None,
    pulses: Annotated[int | None, Option(min=1, help="Stop after this many. Files: 1,000 by default.")] = None,
    snr: Annotated[float | None, Option(min=-100, max=100, help="Give every pulse this SNR in dB.")] = None,
    format: Annotated[str, Option(help="Sample format.")] = "ci16_le",
    pre_cut: Annotated[bool, Option("--pre-cut", help="Send pulse frames instead of a continuous stream.")] = False,
    bare: Annotated[bool, Option("--bare", help="Send bare samples instead of frames.")] = False,
    speed: Annotated[float, Option(min=1e-9, help="On a link, this many times real time at most.")] = 1,
    seed: Seed = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that exists.")] = False,
) -> None:
    """Write labelled SigMF, or stand in for a live receiver."""
    from edgeosr.dsp.formats import sample_format
    from edgeosr.recordings.sigmf import sigmf_pair
    from edgeosr.runtime.address import parse_address
    from edgeosr.runtime.simulated_inputs import Simulation
    from edgeosr.runtime.stand_in import send
    from edgeosr.signals.recipe import load_recipe, with_snr

    address, loaded = parse_address(out), with_snr(load_recipe(recipe), snr)
    as_sigmf = address.kind == "file" and not address.frames
    if address.protocol and (address.protocol != "vita49" or pre_cut or bare):
        raise InputError(f"{out} cannot be simulated; use plain udp://, or difi:// without --pre-cut or --bare")
    if pre_cut and (bare or as_sigmf):
        raise InputError("--pre-cut makes frames; write to a .frames file or a link, without --bare")
    if bare and address.kind == "file":
        raise InputError("--bare is for links and standard output; a .sigmf-data file is bare samples already")
    if seconds is not None and not seconds * loaded.sample_rate >= 1:
        raise InputError(f"--seconds {seconds:g} is less than one sample")
    if address.kind == "file":
        if not Path(out).name or Path(out).is_dir():
            raise InputError(f"{out} is a folder; give --out the name of the file to write")
        for path in sigmf_pair(Path(out)) if as_sigmf else [Path(out)]:
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists; give another --out, or --overwrite")
        Path(out).parent.mkdir(parents=True, exist_ok=True)
    if not address.live and seconds is None and pulses is None:
        pulses = _DEFAULT_PULSES
    samples = None if seconds is None else round(seconds * loaded.sample_rate)
    simulation = Simulation(loaded, sample_format(format), seed, samples, pulses)
    if as_sigmf:
        simulation.write(Path(out), f"Simulated by {command_line()}")
    else:
        pieces = simulation.cut_pulses() if pre_cut else simulation.chunks()
        send((item for item, _ in pieces), address, framed=not bare, speed=speed)
