"""Tables and progress bars. Users' text is never read as markup or as terminal codes."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from edgeosr.errors import printable

if TYPE_CHECKING:
    from edgeosr.bundle.manifest import Comparison
    from edgeosr.openset.thresholds import ClassSupport
    from edgeosr.selection.records import Choice
    from edgeosr.wire.emitters import Emitter

console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)


def plain(value: object) -> Text:
    return Text(printable("-" if value is None else str(value)))


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """The first column is names and the rest are figures. With no headers, it is a list of facts."""
    result = Table(title=plain(title), title_justify="left", box=box.SIMPLE_HEAD, show_header=bool(headers))
    for index, header in enumerate(headers):
        result.add_column(header, justify="right" if index else "left")
    result.min_width = len(title)
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def progress_bar(shown: bool = True) -> Progress:
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        disable=not (shown and sys.stderr.isatty()),
    )


def support_table(title: str, classes: list["ClassSupport"]) -> Table:
    rows = (
        (
            each.label,
            f"{each.asked:.3g}",
            f"{each.supported:.3g}",
            f"{each.n:,}",
            "yes" if each.pooled else "no",
            each.source,
        )
        for each in classes
    )
    return table(title, ("Class", "Rate asked", "Rate supported", "n", "Pooled with others", "From"), rows)


def emitter_table(title: str, emitters: list["Emitter"]) -> Table:
    rows = (
        (
            f"{each.id} {each.name or ''}",
            each.label or f"UNKNOWN ({each.reason or f'nearest {each.nearest}'})",
            *(f"{each.frequency_hz / 1e6:.3f}", f"{each.width_s * 1e6:.1f}", f"{each.interval_s * 1e6:,.1f}"),
            *(each.pattern, each.snr_db, f"{each.count:,}"),
        )
        for each in emitters
    )
    return table(title, ("Emitter", "Verdict", "MHz", "Width, us", "Interval, us", "Pattern", "SNR", "Pulses"), rows)


def comparison_table(comparisons: list["Comparison"]) -> Table:
    headers = (
        "Precision",
        "Accuracy",
        "Distorted rejected",
        "Verdicts changed",
        "Layers left in float",
        "In the bundle",
    )
    rows = (
        (
            each.precision,
            *(f"{share:.2f}%" for share in (each.accuracy, each.rejection, each.changed)),
            ", ".join(each.float_layers) or "the last",
            "no" if each.left_out_because else "yes",
        )
        for each in comparisons
    )
    return table("Held-out pulses, at 5% false rejection", headers, rows)


def show_choice(choice: "Choice") -> None:
    rows = (
        (
            f"{each.backend} {each.precision}",
            each.outcome,
            each.pulses_per_s and f"{each.pulses_per_s:,.0f}",
            *(time_ms and f"{time_ms:.2f}" for time_ms in (each.busy_ms, each.after_idle_ms)),
        )
        for each in choice.trials
    )
    headers = ("Tried", "Result", "Pulses/s", "One pulse, ms", "After idling, ms")
    console.print(table(f"{choice.bundle} on {choice.hardware}", headers, rows))
    console.print(plain(f"Chose {choice}."))
