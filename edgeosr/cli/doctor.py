from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from edgeosr.cli.options import AsJson, StateFolder


def doctor(
    as_json: AsJson = False,
    config: Annotated[Path | None, Option(help="The daemon's TOML file, for its ports and its bundle.")] = None,
    port: Annotated[list[str] | None, Option(help="A serial port that must work. May be repeated.")] = None,
    folder: StateFolder = None,
) -> None:
    """Check this machine, and say how to put right what is wrong. The exit code is 1 after any failure."""
    from edgeosr.board.doctor.report import examine
    from edgeosr.cli.display import console, plain
    from edgeosr.cli.printing import print_json
    from edgeosr.runtime.config import merged_config

    report = examine(merged_config(config, {"state": str(folder) if folder else None}), port or [])
    if as_json:
        print_json(report)
    else:
        host = report.host
        memory = f"{host.available_mb:,} of {host.memory_mb:,} MB free"
        console.print(plain(f"{host.board or host.system}; Python {host.python}; {memory}"))
        for each in report.findings:
            console.print(plain(f"{each.status:8} {each.check}: {each.found}"), soft_wrap=True)
            if each.fix:
                console.print(plain(f"{'':8} What to do: {each.fix}"), soft_wrap=True)
    if any(each.status == "failure" for each in report.findings):
        raise Exit(1)
