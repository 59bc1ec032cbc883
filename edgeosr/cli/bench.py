import logging
from typing import Annotated

from typer import Option

from edgeosr.cli.options import AsJson, BackendName, PrecisionName, StateFolder

log = logging.getLogger(__name__)

_HEADERS = ("Input", "Pulses", "Reports", "Seconds", "Reading alone", "Pulses/s", "x real time", "Peak MB")


def bench(
    bundle: Annotated[str | None, Option(help="A shipped bundle's name, or a file. Default: as for run.")] = None,
    seconds: Annotated[float, Option(min=0.1, max=600, help="Length of the long stream; 200 MB a second.")] = 5,
    backend: BackendName = None,
    precision: PrecisionName = None,
    as_json: AsJson = False,
    folder: StateFolder = None,
) -> None:
    """Time whole `edgeosr run` commands, start-up included, on simulated files."""
    from edgeosr.benchmark.suite import network_alone, run_suite
    from edgeosr.board.host import read_host
    from edgeosr.bundle.file import open_bundle
    from edgeosr.cli.display import console, show_choice, table
    from edgeosr.cli.printing import print_json
    from edgeosr.field.state import State
    from edgeosr.selection.chooser import Chooser
    from edgeosr.selection.machine import processor

    state = State(folder)
    opened = open_bundle(bundle or state.bundle_name())
    with Chooser(backend, precision, state.cache) as chooser:
        choice = chooser.choose(opened, afresh=True)
    log.info("timing %s on %s", opened.id, choice)
    options = [
        f"--{name}={value}"
        for name, value in (("bundle", opened.path), ("backend", backend), ("precision", precision))
        if value
    ]
    ceiling, results = network_alone(opened), list(run_suite(options, seconds, state))
    if as_json:
        about = {"machine": processor(), "host": read_host(), "bundle": opened.id, "choice": choice}
        print_json(about | {"network_tiles_per_s": ceiling, "results": results})
        return
    rows = (
        (
            *(
                each.workload,
                f"{each.pulses:,}",
                f"{each.reports:,}",
                f"{each.seconds:.2f}",
                f"{each.read_s:.2f}",
            ),
            *(
                f"{each.pulses_per_s:,.0f}",
                each.times_real_time and f"{each.times_real_time:.2f}",
                f"{each.peak_mb:.0f}",
            ),
        )
        for each in results
    )
    show_choice(choice)
    console.print(table(f"Whole commands, on {processor()}", _HEADERS, rows))
    console.print(f"The network alone, on the CPU: {ceiling:,.0f} tiles/s.")
