import re
from pathlib import Path
from typing import Annotated

from typer import Option

from edgeosr.errors import InputError


def kit(
    target: Annotated[str, Option(help="jetson-orin, jetson-thor, x86-gpu, cpu, or a target's TOML file.")],
    jetpack: Annotated[str | None, Option(help="The board's JetPack, such as 6.2 or 7.")] = None,
    bundle: Annotated[str, Option(help="A bundle's file, or a shipped one's name.")] = "radar",
    config: Annotated[Path | None, Option(help="The daemon's TOML file. Default: one to edit.")] = None,
    python: Annotated[str | None, Option(help="The board's Python. Default: its JetPack's, or this one.")] = None,
    out: Annotated[Path | None, Option(help="The folder to make. Default: kit-TARGET, here.")] = None,
) -> None:
    """Gather all that a board with no internet needs, with a script that installs it as a service."""
    from edgeosr.board.kit.gathering import make_kit, system_for
    from edgeosr.bundle.file import open_bundle
    from edgeosr.bundle.target import load_target
    from edgeosr.cli.display import console, plain

    if python and not re.fullmatch(r"3\.[1-9][0-9]", python):
        raise InputError(f"--python {python}: give a version from 3.10 on, such as 3.12")
    loaded, opened = load_target(target), open_bundle(bundle)
    system = system_for(loaded, jetpack)
    out = out or Path(f"kit-{loaded.name}" + (f"-jetpack{jetpack}" if jetpack else ""))
    needs = make_kit(out, loaded, system, python, opened, config)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    console.print(plain(f"Wrote {out} ({size / 1e6:.0f} MB), with {opened.id}. The board must already have:"))
    console.print(*(f"- {need}" for need in needs), sep="\n")
    console.print("Copy the folder to it, and run: sudo bash install.sh")
