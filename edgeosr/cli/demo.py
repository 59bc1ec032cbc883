import logging
import signal
import time
from collections import deque
from contextlib import ExitStack
from typing import Annotated, Any

from typer import Option

from edgeosr.cli.options import Seed

log = logging.getLogger(__name__)

_HEADERS = ("Verdict", "Nearest", "p-value", "MHz", "Width, us", "SNR, dB")
_ROWS = 14
_REDRAW_S = 0.25


def _row(report: dict[str, Any]) -> tuple[str, ...]:
    return (
        *(report["label"] or "UNKNOWN", report["nearest"], f"{report['p_value']:.4f}"),
        *(f"{report['frequency_hz'] / 1e6:.3f}", f"{report['width_s'] * 1e6:.1f}", f"{report['snr_db']:.1f}"),
    )


def demo(
    seconds: Annotated[
        float | None, Option(min=0.1, max=3600, help="How long the receiver runs. Default: 10, or 300 with --web.")
    ] = None,
    web: Annotated[bool, Option("--web", help="Serve the live page too, and print its address.")] = False,
    seed: Seed = 0,
) -> None:
    """Feed the real daemon from a simulated receiver, and score what it reports against the truth."""
    from rich.live import Live

    from edgeosr.bundle.file import open_bundle
    from edgeosr.bundle.manifest import DEFAULT_BUNDLE
    from edgeosr.cli.display import console, emitter_table, table
    from edgeosr.cli.evaluate import show_classes
    from edgeosr.dsp.formats import sample_format
    from edgeosr.evaluation.measures import evaluate
    from edgeosr.runtime.rehearsal import Rehearsal
    from edgeosr.runtime.simulated_inputs import Simulation
    from edgeosr.signals.recipe import load_recipe

    seconds = seconds or (300 if web else 10)
    recipe, bundle = load_recipe("demo"), open_bundle(DEFAULT_BUNDLE)
    simulation = Simulation(recipe, sample_format("ci16_le"), seed, samples=round(seconds * recipe.sample_rate))
    log.info("starting the daemon; the first start on a machine compiles its signal processing")
    latest: deque[dict[str, Any]] = deque(maxlen=_ROWS)
    with ExitStack() as stack:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or the daemon would outlive this.
        rehearsal = Rehearsal(simulation, DEFAULT_BUNDLE, web, stack)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: rehearsal.stop())
        if web:
            console.print(f"The live page is at {rehearsal.page} for {seconds:g} seconds, or until Ctrl-C.")
        live, total, drawn = stack.enter_context(Live(console=console, auto_refresh=False)), 0, 0.0
        for reports in rehearsal.reports():
            latest.extend(reports)
            total += len(reports)
            if not reports or time.monotonic() - drawn > _REDRAW_S:
                live.update(
                    table(f"The latest of {total:,} simulated pulses", _HEADERS, map(_row, latest)),
                    refresh=True,
                )
                drawn = time.monotonic()
    labels = bundle.manifest.labels
    console.print()
    console.print(emitter_table("Emitters", list(rehearsal.emitters.values())))
    show_classes(evaluate(rehearsal.outcomes(labels), bundle.id, len(labels)))
    console.print(f"The model was never trained on {' or '.join(recipe.unknown)}, so it should reject them.")
    console.print("The emitters do not take turns: pulses that collide on nearby carriers are reported as one.")
