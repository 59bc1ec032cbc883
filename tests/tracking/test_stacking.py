import itertools

import numpy as np
import pytest
from helpers import NOISE, chirp, noise, with_pulses

from edgeosr.bundle.file import open_bundle
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.scenes import scene_input
from edgeosr.recordings.kept import KeptCut, KeptPulse
from edgeosr.signals.pulses import draw_pulse
from edgeosr.signals.recipe import load_recipe, with_snr
from edgeosr.signals.scenes import scenes
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.stacking import stacked
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Remembered


@pytest.mark.parametrize("edge_error", [0, 10])
def test_sixteen_pulses_of_any_phase_add_up_to_one_with_a_sixteenth_of_the_noise(edge_error):
    rng, clean, pulses = np.random.default_rng(0), chirp(300, 0.2, -3, sweep=100), []
    for seed in range(16):
        samples = with_pulses(noise(1300, seed), (500, clean * np.exp(7j * rng.random())))
        start = 500 + int(rng.integers(-edge_error, edge_error + 1))
        pulses.append(
            KeptPulse(samples.tobytes(), "cf32_le", 1, 0, start, 300, KeptCut(start, 300, 32 * bool(edge_error)))
        )
    total = stacked(pulses)
    samples = total.as_floats()
    matches = np.abs(np.correlate(samples, clean)) / np.vdot(clean, clean).real
    assert matches.max() == pytest.approx(1, abs=0.06)
    assert abs(matches.argmax() - total.start) <= edge_error / 2
    assert np.var(samples[50:400]) == pytest.approx(NOISE**2 / 16, rel=0.2)


@pytest.mark.parametrize(("label", "wanted"), [("Frank", None), ("P3", "P3")])
def test_an_emitter_whose_pulses_mostly_pass_for_known_is_told_by_their_sum(label, wanted):
    recipe, rng, bundle = with_snr(load_recipe("lpi11-d1"), -6), np.random.default_rng(0), open_bundle("lpi11-d1")
    recogniser, passed, labels = Recogniser(bundle), [], []
    for _ in range(15):
        tracker = Tracker(Roster(Remembered()), live=False)
        (scene,) = scenes(recipe, itertools.repeat(draw_pulse(recipe, label, rng), 20), rng)
        for verdicts in recogniser.recognise([scene_input(scene, detect=False)]):
            tracker.follow(verdicts, bundle)
            passed += verdicts.known.tolist()
        labels += [each.label for each in tracker.last_summaries()]
    assert np.mean(passed) > 0.6
    assert labels.count(wanted) >= 14
