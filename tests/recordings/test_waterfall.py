import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import chirp_train, command_here, save_sigmf

image = pytest.importorskip("matplotlib.image", reason="a waterfall needs the plot extra")

from matplotlib.text import Text

from edgeosr.field.marking import marks_of
from edgeosr.field.state import State
from edgeosr.recordings.opening import open_recording
from edgeosr.recordings.waterfall import MARK, Marks, waterfall


def test_each_pulse_is_boxed_where_it_is_with_its_verdict():
    captures = [{"core:sample_start": 0, "core:frequency": 1e9}, {"core:sample_start": 10_000, "core:frequency": 2e9}]
    recording = open_recording(Path(save_sigmf("x", chirp_train(4), captures=captures)))
    axes = waterfall(recording, marks_of(recording, State("state"), None)).axes[0]
    centres = np.array([box.get_center() for box in axes.patches])
    np.testing.assert_allclose(centres[:, 0], (3300 + 5000 * np.arange(4)) / 1e6, atol=2e-5)
    np.testing.assert_allclose(centres[:, 1], 1e5, atol=1e4)
    assert [each.get_text() for each in axes.texts][-4:] == ["LFM"] * 4
    assert not Path("state").exists()


@pytest.mark.parametrize("count", [5, 5000])
def test_class_names_stay_text(count):
    names = ["<script>", r"$\x$", "_hidden", "Радар", "\U00013000\x1b"]
    annotations = [(100 * n, 50, name) for n, name in enumerate(names)]
    recording = open_recording(Path(save_sigmf("$x$", chirp_train(1), annotations)))
    pulses = np.array([(n, 50, 0, 1e4, n % 5) for n in range(count)], MARK)
    figure = waterfall(recording, Marks("$b^$", names, pulses))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        figure.savefig("x.png")
    shown = {each.get_text() for each in figure.findobj(Text)}
    assert {f"{count // 5:,}  {name}" for name in (*names[:4], r"\U00013000\x1b")} <= shown


def test_a_few_real_samples_with_no_rate_are_drawn_without_verdicts(caplog):
    np.save("x.npy", np.array([0, 1, np.nan, -1, 0, 1, 0]))
    command_here("inspect", "x.npy", "--plot", "x.png")
    assert image.imread("x.png").shape[1] == 1600
    assert "--rate" in caplog.text
