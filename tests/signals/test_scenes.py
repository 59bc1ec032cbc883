from pathlib import Path

import numpy as np
import pytest

from edgeosr.errors import InputError
from edgeosr.signals.recipe import load_recipe, recipe_path, with_snr
from edgeosr.signals.scenes import BLOCK_SAMPLES, stream


def simulate(recipe, seed=0, **limits):
    blocks = list(stream(recipe, seed, **limits))
    assert max(len(samples) for samples, _ in blocks) <= BLOCK_SAMPLES
    return np.concatenate([samples for samples, _ in blocks]), [each for _, placed in blocks for each in placed]


@pytest.mark.parametrize("snr_db", [-6, 0, 10])
def test_measured_snr_is_the_one_asked_for(snr_db):
    samples, placed = simulate(with_snr(load_recipe("lpi11"), snr_db), pulses=300)
    inside = np.zeros(len(samples), bool)
    for each in placed:
        inside[each.start : each.end] = True
    power = np.abs(samples) ** 2
    assert inside.sum() == 300 * 300
    assert 10 * np.log10(power[inside].mean() / power[~inside].mean() - 1) == pytest.approx(snr_db, abs=0.2)


def test_a_seed_fixes_the_stream():
    first, again, other = (simulate(load_recipe("radar"), seed, samples=150_000)[0] for seed in (1, 1, 2))
    assert len(first) == 150_000
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_emitters_keep_their_intervals():
    recipe = load_recipe("demo")
    placed = simulate(recipe, samples=2_000_000)[1]
    for emitter in recipe.emitters:
        starts = [each.start for each in placed if each.pulse.label == emitter.waveform]
        np.testing.assert_allclose(np.diff(starts), emitter.interval_s * recipe.sample_rate, rtol=emitter.jitter + 1e-3)


def test_a_recipe_saved_on_windows_is_the_same_recipe():
    Path("mine.toml").write_text(recipe_path("radar").read_text(), "utf-8-sig", newline="\r\n")
    assert load_recipe("mine.toml") == load_recipe("radar")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("samples = [100, 5000]", "samples = [5000, 100]", "samples must be"),
        ("droop_db", "drop_db", "drop_db"),
        ('"Rect"', '"Square"', "Square"),
        ("[7, 11, 13]", "[7, 12]", "barker_lengths"),
        ("sample_rate = 50e6", "sample_rate = 50 MHz", "line 3"),
        ("sample_rate = 50e6", "sample_rate = nan", "sample_rate"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(old, new, named):
    Path("mine.toml").write_text(recipe_path("radar").read_text().replace(old, new))
    with pytest.raises(InputError, match=named):
        load_recipe("mine.toml")
