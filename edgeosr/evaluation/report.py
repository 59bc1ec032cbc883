"""An evaluation as one HTML page, which needs nothing else to be read."""

import base64
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jinja2
import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.evaluation import charts
from edgeosr.evaluation.measures import Evaluation
from edgeosr.evaluation.outcomes import Outcomes
from edgeosr.files import write_atomically


def _charts(result: Evaluation, outcomes: Outcomes, classes: list[str]) -> Iterator[tuple[str, bytes | None]]:
    """None where the pulses that a chart needs are absent."""
    found = outcomes.rows[outcomes.rows["found"] & np.isfinite(outcomes.rows["score"])]
    known, unknown = found[found["truth"] >= 0], found[found["truth"] < 0]
    groups, unit = (result.by_snr_db, "SNR, dB") if result.by_snr_db else (result.by_en0_db, "E/N0, dB")
    scores = {"known": known["score"], "unknown": unknown["score"]}
    wanted = {
        "Accuracy and rejection against signal strength": (
            len(found) and groups,
            partial(charts.against_strength, groups=groups, unit=unit),
        ),
        "ROC": (len(known) and len(unknown), partial(charts.roc, **scores)),
        "Scores": (len(found), partial(charts.histograms, **scores)),
        "Promised and measured false rejection": (
            len(known),
            partial(charts.promised_and_measured, p_values=known["p_value"]),
        ),
    }
    for title, (possible, draw) in wanted.items():
        yield title, charts.picture(draw) if possible else None
    yield "Confusion", charts.picture(partial(charts.confusion, outcomes=outcomes, classes=classes), (7.5, 6))


def write_report(path: Path, result: Evaluation, outcomes: Outcomes, bundle: Bundle, method: str) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["png"] = lambda picture: "data:image/png;base64," + base64.b64encode(picture).decode()
    mistakes = [
        (each, charts.picture(partial(charts.spectrogram, samples=each.samples), (2.2, 1.8)))
        for each in outcomes.mistakes
    ]
    page = environment.from_string(Path(__file__).with_name("report.html").read_text()).render(
        result=result,
        method=method,
        card=bundle.card,
        classes=bundle.manifest.labels,
        charts=list(_charts(result, outcomes, bundle.manifest.labels)),
        mistakes=mistakes,
    )
    write_atomically(path, page.encode())
