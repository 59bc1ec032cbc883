import numpy as np
import pytest
from helpers import NOISE, as_chunk, chirp, cut, likeness, noise, with_pulses
from scipy.signal import resample_poly

from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.formats import COMPLEX_FLOAT, sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.dsp.settings import Detection, KeyingView, PulseView


def given(samples, start, count, **options):
    places = annotated_places(np.array([start]), np.array([count]), 0, len(samples), 1.0)
    return cut([CutPulses(as_chunk(samples).values, COMPLEX_FLOAT, places)], **options)


@pytest.mark.parametrize("carrier", [-0.49, -0.2, 0, 0.33, 0.48])
@pytest.mark.parametrize("snr_db", [3, 30])
def test_carrier_bandwidth_power_and_snr_are_those_of_the_pulse(carrier, snr_db):
    (pulse,), _ = cut(with_pulses(noise(40_000), (20_000, chirp(2000, carrier, snr_db, sweep=200))))
    assert pulse["frequency_hz"] == pytest.approx(carrier, abs=0.002)
    assert pulse["bandwidth_hz"] == pytest.approx(0.9 * 200 / 2000, rel=0.1)
    assert pulse["snr_db"] == pytest.approx(snr_db, abs=0.6)
    assert pulse["power_dbfs"] == pytest.approx(snr_db + 20 * np.log10(NOISE), abs=0.4)


def test_snr_is_measured_even_with_no_margins():
    (pulse,), _ = given(noise(3000) + chirp(3000, 0.1, 5), 0, 3000)
    assert pulse["snr_db"] == pytest.approx(5, abs=0.7)


@pytest.mark.parametrize(("count", "carrier", "gain"), [(100, 0.3, 1), (300, -0.1, 1e-3), (5000, 0.45, 1e3)])
def test_a_tile_is_the_pulse_itself_whatever_its_gain_tuning_and_rate(count, carrier, gain):
    samples = with_pulses(noise(count + 2000), (1000, chirp(count, carrier, 45))) + 30 * NOISE
    (tile,) = given(samples * gain, 1000, count)[1]
    ideal = np.exp(1j * np.pi * 30 * ((np.arange(128) + 0.5) / 128 - 0.5) ** 2)
    assert likeness(tile, [ideal.real, ideal.imag]) > 0.98
    assert np.mean(tile[0] ** 2 + tile[1] ** 2) == pytest.approx(1)


@pytest.mark.parametrize("carrier_db", [8, 20, 30])
def test_a_steady_carrier_is_not_taken_for_a_pulse_with_given_bounds(carrier_db):
    samples = with_pulses(noise(1300) + chirp(1300, -0.17, carrier_db, sweep=0), (500, chirp(300, 0.2, 12)))
    (pulse,), (tile,) = given(samples, 500, 300, view=PulseView(384))
    assert pulse["frequency_hz"] == pytest.approx(0.2, abs=0.005)
    assert pulse["snr_db"] == pytest.approx(12, abs=1.5)
    assert likeness(tile, given(chirp(300, 0.2, 12), 0, 300, view=PulseView(384))[1][0]) > 0.9


def test_a_pulse_too_weak_to_be_told_from_a_carrier_is_flagged():
    samples = with_pulses(noise(4000) + chirp(4000, -0.17, 20, sweep=0), (500, chirp(3000, 0.2, -25)))
    assert given(samples, 500, 3000)[0]["flags"] == Flag.OVERLAPPED


def test_given_bounds_that_overlap_or_run_too_long_are_flagged():
    places = annotated_places(np.array([0, 1000, 1200, 5000]), np.array([1000, 300, 300, 70_000]), 0, 80_000, 1.0)
    pulses = cut([CutPulses(as_chunk(noise(80_000)).values, COMPLEX_FLOAT, places)])[0]
    assert pulses["flags"].tolist() == [0, Flag.OVERLAPPED, Flag.OVERLAPPED, Flag.TRUNCATED]


def test_what_lies_outside_a_tile_is_filtered_and_not_folded_in():
    pulse = chirp(4000, 0, 40)
    clean, beside = (given(each, 0, 4000)[1][0] for each in (pulse, pulse + chirp(4000, 128 / 4000, 25, sweep=0)))
    assert likeness(clean, beside) > 0.97


def test_real_samples_give_the_pulse_once_at_its_own_frequency():
    values = with_pulses(noise(60_000), (30_000, chirp(1600, 0.31, 20))).real.copy()
    pieces = ((0, 30_501), (30_501, 60_000))
    (pulse,), (tile,) = cut([Chunk(values[a:b], sample_format("rf32_le"), a, 1.0) for a, b in pieces])
    assert (pulse["sample"], pulse["samples"]) == pytest.approx((30_000, 1600), abs=4)
    assert pulse["frequency_hz"] == pytest.approx(0.31, abs=0.001)
    assert pulse["power_dbfs"] == pytest.approx(20 + 20 * np.log10(NOISE), abs=0.3)
    assert likeness(tile, given(chirp(1600, 0.31, 20), 0, 1600)[1][0]) > 0.97


@pytest.mark.parametrize(("snr_db", "flags"), [(45, 0), (52, Flag.CLIPPED)])
def test_a_pulse_at_the_converters_limit_is_flagged(snr_db, flags):
    stored = sample_format("ci16_le")
    values = stored.from_float(with_pulses(noise(40_000), (20_000, chirp(700, 0.1, snr_db))))
    assert cut([Chunk(values, stored, 0, 1.0)])[0]["flags"].tolist() == [flags]


def test_keying_tiles_hold_the_envelope_in_fixed_steps_and_cover_the_burst():
    keying = np.arange(10_000) % 800 < 400
    samples = with_pulses(noise(12_000), (1000, chirp(10_000, 0.2, 40, sweep=0) * keying))
    tiles = given(samples, 1000, 10_000, view=KeyingView(8, 8), detection=Detection(max_gap_s=1000))[1]
    assert len(tiles) == 3
    np.testing.assert_allclose(tiles[0, 0], keying[:4096:8], atol=0.05)
    np.testing.assert_allclose(tiles[2, 0], keying[-4096::8], atol=0.05)


@pytest.mark.parametrize(("limit", "flags"), [(1.2, 0), (0.7, Flag.CLIPPED)])
def test_a_12_bit_converters_limit_is_flagged_too(limit, flags):
    stored, amplitude = sample_format("ci16_le"), 10 * NOISE
    values = stored.from_float(with_pulses(noise(40_000), (20_000, chirp(700, 0.1, 20))))
    highest = round(limit * amplitude * 2**15)
    assert cut([Chunk(values.clip(-highest, highest), stored, 0, 1.0)])[0]["flags"].tolist() == [flags]


@pytest.mark.parametrize(("early", "late"), [(0, 60), (40, 0), (300, 300), (-20, -30)])
def test_loose_bounds_are_reported_as_given_but_viewed_as_the_pulse(early, late):
    samples = with_pulses(noise(3000), (1000, chirp(1000, 0.2, 15)))
    (pulse,), (tile,) = given(samples, 1000 - early, 1000 + early + late)
    assert (pulse["sample"], pulse["samples"], pulse["flags"]) == (1000 - early, 1000 + early + late, 0)
    assert pulse["snr_db"] == pytest.approx(15, abs=0.5)
    assert likeness(tile, given(samples, 1000, 1000)[1][0]) > 0.99


def test_bounds_that_end_in_mid_pulse_are_flagged():
    assert given(with_pulses(noise(3000), (1000, chirp(1000, 0.2, 15))), 1000, 600)[0]["flags"] == Flag.TRUNCATED


@pytest.mark.parametrize("factor", [2, 10])
def test_with_given_bounds_the_noise_is_that_under_the_pulse(factor):
    samples = resample_poly(with_pulses(noise(3000), (1000, chirp(1000, 0.2, 10))), factor, 1)
    assert given(samples, 1000 * factor, 1000 * factor)[0]["en0_db"] == pytest.approx(40, abs=1.5)
