import dataclasses
import itertools

import numpy as np
import pytest
from helpers import as_chunk, chirp, noise, with_pulses
from msgspec.structs import replace
from scipy.signal import resample_poly

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.inputs import CutPulses, annotated_places
from edgeosr.evaluation.data import try_data
from edgeosr.evaluation.measures import evaluate
from edgeosr.evaluation.outcomes import combine, try_scenes
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.signals.recipe import Impairments, load_recipe
from edgeosr.signals.scenes import random_pulses, scenes


def measured(name, detect, snr_db=None, rate=0.01, pulses=3000):
    recogniser = Recogniser(open_bundle(name), Thresholds(false_reject=rate))
    outcomes = combine(try_data(recogniser, [name], detect, pulses, snr_db, seed=7))
    return evaluate(outcomes, name, len(recogniser.bundle.manifest.labels)).overall


@pytest.mark.parametrize(("snr_db", "accuracy", "rejection"), [(-10, 0.89, 0.6), (-6, 0.97, 0.8), (0, 0.998, 0.985)])
def test_lpi11_d1_is_near_the_limit(snr_db, accuracy, rejection):
    overall = measured("lpi11-d1", False, snr_db)
    assert overall.accuracy.interval[1] >= accuracy
    assert overall.rejection_at_5.interval[1] >= rejection


def test_lpi11_d1_finds_and_names_weak_pulses():
    assert measured("lpi11-d1", True, -6, pulses=1500).found_once.value >= 0.78
    at_4_db = measured("lpi11-d1", True, -4, pulses=1500)
    assert at_4_db.found_once.value >= 0.99
    assert at_4_db.accuracy.value >= 0.92


@pytest.mark.parametrize("detect", [False, True])
def test_radar_names_its_classes_and_rejects_at_the_rate_asked(detect):
    overall = measured("radar", detect, rate=0.05)
    assert overall.found_once.value > 0.97
    assert overall.accuracy.value > 0.97
    assert 0.035 < overall.false_reject.value < 0.065


def test_radar_tells_textbook_pulses_from_one_it_never_met():
    barker = np.repeat([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1], 60)
    wobble = np.exp(8j * np.sin(2 * np.pi * 3 * np.arange(780) / 780))
    tone = chirp(780, -0.2, 15, sweep=0)
    pulses = (chirp(780, 0.3, 15, sweep=-80), tone, tone * barker, tone * wobble)
    samples = with_pulses(noise(40_000), *zip(range(20_000, 40_000, 5000), pulses, strict=True))
    recogniser = Recogniser(open_bundle("radar"))
    (verdicts,) = recogniser.recognise([as_chunk(samples)])
    assert [recogniser.bundle.manifest.labels[each] for each in verdicts.nearest[:3]] == ["LFM", "Rect", "Barker"]
    assert verdicts.known.tolist() == [True, True, True, False]


@pytest.mark.parametrize(("up", "down"), [(4, 5), (2, 1), (10, 1)])
def test_radars_verdicts_survive_resampling(up, down):
    recipe, rng = load_recipe("radar"), np.random.default_rng(0)
    recipe = replace(recipe, pulse=replace(recipe.pulse, en0_db=(40, 40)))
    (scene,) = scenes(recipe, itertools.islice(random_pulses(recipe, rng), 120), rng, spaced=True)

    samples = resample_poly(scene.samples, up, down).astype(np.complex64)
    bounds = {name: getattr(scene, name) * up // down for name in ("starts", "counts")}
    both = scene, dataclasses.replace(scene, samples=samples, **bounds)
    before, after = (each.rows for each in try_scenes(Recogniser(open_bundle("radar")), both, detect=True))
    assert np.mean((after["known"] == before["known"]) & (after["nearest"] == before["nearest"])) >= 0.96


@pytest.mark.parametrize("label", ["Rect", "Barker", "LFM"])
@pytest.mark.parametrize("en0_db", [(20, 35), (35, 45), (45, 95)])
def test_a_flawless_pulse_is_not_strange(label, en0_db):
    recipe, rng = load_recipe("radar"), np.random.default_rng(0)
    recipe = replace(recipe, known=(label,), impairments=Impairments(), pulse=replace(recipe.pulse, en0_db=en0_db))
    drawn = scenes(recipe, itertools.islice(random_pulses(recipe, rng), 300), rng)
    assert combine(try_scenes(Recogniser(open_bundle("radar")), drawn, detect=False)).rows["known"].mean() > 0.96


def test_bounds_round_nothing_are_never_a_clean_known_pulse():
    samples = np.concatenate([np.zeros(2000), np.full(2000, np.nan), noise(2000)])
    places = annotated_places(np.array([800, 2800, 4800, 5800]), np.array([300, 300, 300, 1]), 0, 6000, 1.0)
    (verdicts,) = Recogniser(open_bundle("radar")).recognise(
        [CutPulses(as_chunk(samples).values, COMPLEX_FLOAT, places)]
    )
    assert not verdicts.known[:2].any()
    assert (verdicts.pulses["flags"] & Flag.OUT_OF_RANGE).all()
