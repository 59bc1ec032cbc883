import base64
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, chirp_train, edgeosr, refusal, save_sigmf

pytest.importorskip("matplotlib", reason="a report needs the plot extra")

from edgeosr.evaluation.charts import confusion_counts, roc_points
from edgeosr.evaluation.outcomes import OUTCOME, Outcomes

HOSTILE = "<script>alert(1)</script> $\\frac$ {{ 7 * 7 }} 雷"


def pictures(page):
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(base64.b64decode(each.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG") for each in sources)
    return len(sources)


def test_a_report_has_every_chart_and_needs_nothing_else():
    edgeosr("evaluate", "lpi11-d1", "lpi11-d1", "--pulses", 1100, "--report", "report.html")
    page = Path("report.html").read_text()
    assert pictures(page) == 5 + 12
    assert "cannot show" not in page


def test_a_label_stays_text_and_charts_without_their_pulses_say_so():
    recording = save_sigmf("chirps", chirp_train(3), [(3000 + 5000 * index, 600, HOSTILE) for index in range(3)])
    edgeosr("evaluate", "radar", recording, "--report", "report.html")
    page = Path("report.html").read_text()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;alert(1)&lt;/script&gt; $\\frac$ {{ 7 * 7 }} 雷") == 1 + 3
    assert (page.count("cannot show"), pictures(page)) == (3, 2 + 3)
    assert "ends in .html" in refusal("evaluate", FIXTURES / "format-1.eosr", recording, "--report", recording)


def test_the_roc_and_the_confusion_of_cases_worked_by_hand():
    false, true = roc_points(np.array([1.0, 2, 3, 4]), np.array([3.0, 5]))
    assert (false.tolist(), true.tolist()) == ([0, 0, 0.25, 0.5, 0.75, 1], [0, 0.5, 0.5, 1, 1, 1])
    rows = np.zeros(4, OUTCOME)
    rows["found"], rows["known"], rows["nearest"] = [1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 0]
    truths, counts = confusion_counts(Outcomes(rows, ["b", "b", "_new", "b"], 0), ["a", "b"])
    assert (truths, counts.tolist()) == (["b", "_new"], [[0, 1, 1, 1], [1, 0, 0, 0]])
