import logging
from typing import Annotated

from typer import Option

from edgeosr.cli.options import AsJson

log = logging.getLogger(__name__)

_HEADERS = ("Input", "Pulses", "Reports", "Seconds", "Reading alone", "Pulses/s", "x real time", "Peak MB")


def bench(
    bundle: Annotated[str, Option(help="A shipped bundle's name, or a file.")] = "radar",
    seconds: Annotated[float, Option(min=0.1, max=600, help="Length of the long stream; 200 MB a second.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Time whole `edgeosr run` commands, start-up included, on simulated files."""
    from edgeosr.benchmark.suite import machine, network_alone, run_suite
    from edgeosr.bundle.file import open_bundle
    from edgeosr.cli.display import console, print_json, table

    opened = open_bundle(bundle)
    log.info("timing %s on %s", opened.id, machine())
    ceiling, results = network_alone(opened), list(run_suite(bundle, seconds))
    if as_json:
        print_json({"machine": machine(), "bundle": opened.id, "network_tiles_per_s": ceiling, "results": results})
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
    console.print(table(f"{opened.id} on {machine()}", _HEADERS, rows))
    console.print(f"The network alone: {ceiling:,.0f} tiles/s.")
