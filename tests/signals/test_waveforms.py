import numpy as np
import pytest

from edgeosr.signals.pulses import draw_pulse
from edgeosr.signals.recipe import load_recipe
from edgeosr.signals.waveforms import MAKERS, Ranges

U = (np.arange(6000) + 0.5) / 6000


def make(name, **ranges):
    return MAKERS[name](np.random.default_rng(1), U, Ranges(**ranges)).phase


def cycles_per_pulse(phase):
    return np.diff(phase) * len(phase) / (2 * np.pi)


def test_lfm_sweeps_its_time_bandwidth_product_in_a_straight_line():
    frequency = cycles_per_pulse(make("LFM", time_bandwidth=(40, 40), down_sweeps=False))
    np.testing.assert_allclose(frequency, np.linspace(-20, 20, len(frequency)), atol=0.02)


def test_nlfm_sweeps_as_far_but_slowest_in_the_middle():
    frequency = cycles_per_pulse(make("NLFM", time_bandwidth=(40, 40), down_sweeps=False))
    assert (frequency[0], frequency[-1]) == pytest.approx((-20, 20), abs=0.1)
    # The slope of tan at a, over that at 0, is 1 / cos² a, for a from 1.0 to 1.4.
    assert 3.4 < np.diff(frequency)[0] / np.diff(frequency)[3000] < 35


def test_costas_hops_evenly_about_the_carrier_with_no_phase_jump():
    frequency = cycles_per_pulse(make("Costas", costas_hops=(5, 5), costas_cycles=(2, 2)))
    assert sorted(set(frequency.round(3))) == [-20, -10, 0, 10, 20]


@pytest.mark.parametrize(("name", "flips"), [("T1", [0, 1, 3, 5]), ("T2", [2, 0, 0, 2])])
def test_stepped_polytime_codes_flip_twice_a_cycle_within_each_segment(name, flips):
    phase = make(name, polytime_states=(2, 2), polytime_segments=(4, 4))
    assert [np.count_nonzero(np.diff(segment)) for segment in np.split(phase, 4)] == flips


@pytest.mark.parametrize(("name", "cycles"), [("T3", 10 * U**2), ("T4", 10 * (U**2 - U))])
def test_swept_polytime_codes_round_a_chirp_down_to_a_state(name, cycles):
    behind = 2 * np.pi * cycles - make(name, polytime_states=(3, 3), polytime_time_bandwidth=(20, 20))
    assert behind.min() >= -1e-9
    assert behind.max() == pytest.approx(2 * np.pi / 3, abs=0.01)


@pytest.mark.parametrize("label", load_recipe("radar").known)
def test_radar_pulses_keep_to_the_recipe(label):
    rng = np.random.default_rng(0)
    for _ in range(60):
        pulse = draw_pulse(load_recipe("radar"), label, rng)
        assert 100 <= len(pulse.baseband) <= 5000
        assert -0.4 <= pulse.band[0] < pulse.band[1] <= 0.4
        assert 20 <= pulse.snr_db + 10 * np.log10(len(pulse.baseband)) <= 60
        np.testing.assert_allclose(np.abs(pulse.baseband), 1, atol=1e-5)
