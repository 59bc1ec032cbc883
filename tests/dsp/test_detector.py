import numpy as np
import pytest
from helpers import NOISE, as_chunk, chirp, cut, likeness, noise, with_pulses
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from edgeosr.dsp.cuts import Flag
from edgeosr.dsp.settings import Detection, Expected


def bounds(pulses):
    return np.sort(pulses, order="frequency_hz")[["sample", "samples"]].tolist()


def assert_found(pulses, *expected, within=8):
    assert len(pulses) == len(expected)
    np.testing.assert_allclose(bounds(pulses), expected, atol=within)


def tone(count, frequency, snr_db):
    return chirp(count, frequency, snr_db, sweep=0)


def test_noise_alone_gives_no_pulse():
    assert not len(cut(as_chunk(noise(1 << 21, seed), seed << 21) for seed in range(8))[0])


@pytest.mark.parametrize("snr_db", [6, 20, 40, 60])
def test_a_pulse_of_any_strength_is_one_pulse(snr_db):
    assert_found(cut(with_pulses(noise(40_000), (20_000, chirp(700, -0.3, snr_db))))[0], (20_000, 700))


def test_a_long_narrow_pulse_far_under_the_noise_is_found():
    assert_found(cut(with_pulses(noise(60_000), (30_000, tone(5000, 0.2, -12))))[0], (30_000, 5000), within=400)


@pytest.mark.parametrize("step_db", [-20, -3, 1, 2, 3, 10, 30])
def test_a_gain_step_is_no_pulse_and_hides_none(step_db):
    samples = with_pulses(noise(200_000), (60_000, chirp(500, 0.1, 8)))
    samples[50_000:] *= 10 ** (step_db / 20)
    assert_found(cut(samples)[0], (60_000, 500))


@pytest.mark.parametrize("strength_db", [0, 30, 50])
def test_a_carrier_and_a_dc_spur_are_no_pulses_and_hide_none(strength_db):
    samples = noise(100_000) + tone(100_000, 0.2137, strength_db) + tone(100_000, 0, strength_db - 10)
    pulses = cut(with_pulses(samples, (60_000, chirp(500, -0.2, 8))))[0]
    assert_found(pulses, (60_000, 500))
    assert pulses["frequency_hz"][0] == pytest.approx(-0.2, abs=0.005)


@pytest.mark.parametrize("carrier", [0, 0.004, -0.02])
def test_a_dc_spur_hides_no_weak_pulse_at_the_centre(carrier):
    samples = with_pulses(noise(60_000) + 10 * NOISE, (30_000, tone(3000, carrier, -8)))
    assert_found(cut(samples)[0], (30_000, 3000), within=200)


@pytest.mark.parametrize("step_db", [-10, -3, 2, 6, 20])
@pytest.mark.parametrize("spur_follows", [False, True])
def test_a_step_in_the_noise_beside_a_dc_spur_is_no_pulse(step_db, spur_follows):
    gains = np.where(np.arange(400_000) < 50_000, 1, 10 ** (step_db / 20))
    samples = with_pulses(noise(400_000), (60_000, chirp(500, 0.2, 8))) * gains + 5 * NOISE * gains**spur_follows
    assert_found(cut(samples)[0], (60_000, 500))


@pytest.mark.parametrize("factor", [2, 10])
def test_oversampling_changes_neither_the_pulses_nor_their_en0(factor):
    starts = range(20_000, 60_000, 4000)
    pulses = [(start, chirp(600, 0.07 * index - 0.33, 6 + 3 * index)) for index, start in enumerate(starts)]
    found = cut(resample_poly(with_pulses(noise(64_000), *pulses), factor, 1))[0]
    assert_found(found, *((factor * start, factor * 600) for start in starts), within=8 * factor)
    np.testing.assert_allclose(found["en0_db"], 6 + 3 * np.arange(10) + 10 * np.log10(600), atol=1.5)


def test_an_expected_width_sharpens_weak_edges_but_is_not_forced_on_a_pulse():
    starts, expected = np.arange(20_000, 320_000, 3000), Expected(300, (0.17, 0.25))
    samples = with_pulses(noise(330_000), *((start, chirp(300, 0.2, -3)) for start in starts))
    free, helped = (cut(samples, expected=each)[0] for each in (None, expected))
    assert np.mean(helped["samples"] == 300) > 0.95
    assert np.abs(helped["sample"] - starts).mean() < 0.7 * np.abs(free["sample"] - starts).mean()
    other = with_pulses(noise(40_000), (20_000, chirp(360, -0.3, 10)))
    pulses, (tile,) = cut(other, expected=expected)
    assert_found(pulses, (20_000, 360), within=2)
    assert likeness(tile, cut(other)[1][0]) > 0.99


def test_a_pulse_with_the_tail_of_another_in_its_band_is_flagged():
    samples = with_pulses(noise(40_000), (20_000, chirp(1000, 0.1, 30)), (20_800, chirp(1000, 0.1, 18, sweep=-30)))
    assert (cut(samples)[0]["flags"] & Flag.OVERLAPPED).all()


@pytest.mark.parametrize("count", [130, 400, 2000])
def test_each_of_two_pulses_at_once_is_viewed_without_the_other(count):
    parts = [chirp(count, -0.2, 25, sweep=8), chirp(count, 0.15, 21, sweep=-8)]
    pulses, tiles = cut(with_pulses(noise(40_000), (20_000, sum(parts))))
    for tile, part in zip(tiles[np.argsort(pulses["frequency_hz"])], parts, strict=True):
        assert likeness(tile, cut(with_pulses(noise(40_000), (20_000, part)))[1][0]) > 0.95


@pytest.mark.parametrize("strong_start", [29_500, 34_300])
def test_a_weak_pulse_keeps_its_edges_beside_a_strong_one(strong_start):
    samples = with_pulses(noise(60_000), (30_000, tone(4000, 0.1, -8)))
    weak, strong = np.sort(cut(with_pulses(samples, (strong_start, chirp(200, 0.12, 35))))[0], order="snr_db")
    assert (weak["sample"], weak["samples"]) == pytest.approx((30_000, 4000), abs=200)
    assert (strong["sample"], strong["samples"]) == pytest.approx((strong_start, 200), abs=4)


def test_spikes_are_no_pulses():
    samples = noise(200_000)
    samples[20_000::9_001] += 100 * NOISE
    assert not len(cut(samples)[0])


@pytest.mark.parametrize(("delay", "count", "snr_db"), [(0, 1000, 15), (300, 1000, 15), (780, 1000, 15), (200, 500, 6)])
def test_two_pulses_at_once_on_different_carriers_are_two(delay, count, snr_db):
    samples = with_pulses(noise(40_000), (20_000, chirp(1000, 0.2, 15)), (20_000 + delay, chirp(count, -0.15, snr_db)))
    pulses = cut(samples)[0]
    assert_found(pulses, (20_000 + delay, count), (20_000, 1000))
    assert (pulses["flags"] & Flag.OVERLAPPED).all()


def test_a_pulse_that_hops_between_far_carriers_is_one():
    hops = np.concatenate([tone(400, frequency, 25) for frequency in (-0.2, 0.15, -0.2, 0.15, 0.15)])
    assert_found(cut(with_pulses(noise(40_000), (20_000, hops)))[0], (20_000, 2000))


def test_a_keyed_packet_is_one_burst_only_if_its_silences_are_allowed():
    packet = tone(6200, 0.1, 20) * (np.arange(6200) % 1000 < 200)
    samples = with_pulses(noise(60_000), (20_000, packet), (30_000, packet * 1j))
    assert len(cut(samples)[0]) == 14
    found = cut(samples, Detection(max_gap_s=1500))[0]
    np.testing.assert_allclose(found[["sample", "samples"]].tolist(), [(20_000, 6200), (30_000, 6200)], atol=8)


def test_keyed_bursts_stay_apart_when_a_weaker_carrier_comes_on_under_them():
    packet = tone(6200, 0.1, 20) * (np.arange(6200) % 1000 < 400)
    starts = list(range(30_000, 150_000, 12_000))
    samples = with_pulses(noise(170_000), (25_000, tone(145_000, 0.13, 8)), *((start, packet) for start in starts))
    found = cut(samples, Detection(1 << 18, max_gap_s=1500, min_snr_db=0))[0]
    np.testing.assert_allclose(np.sort(found[found["snr_db"] > 11]["sample"]), starts, atol=40)


def test_a_signal_that_never_ends_is_reported_once_and_blinds_nothing():
    samples = with_pulses(noise(400_000), (30_000, tone(370_000, 0.21, 15)), (300_000, chirp(500, -0.2, 8)))
    endless, later = cut(samples)[0]
    assert endless["sample"] == pytest.approx(30_000, abs=8)
    assert endless["flags"] & Flag.TRUNCATED
    assert (later["sample"], later["samples"]) == pytest.approx((300_000, 500), abs=8)


def test_pulses_with_no_noise_at_all_are_found():
    samples = with_pulses(np.zeros(30_000, np.complex64), (500, chirp(300, 0.2, 30)), (5000, chirp(1000, 0.3, 30)))
    assert_found(cut(samples)[0], (500, 300), (5000, 1000), within=1)


def test_a_gap_joins_no_pulses_and_shifts_none():
    samples = with_pulses(noise(60_000), (29_500, chirp(1500, 0.1, 15)), (50_000, chirp(500, 0.1, 15)))
    pulses = cut([as_chunk(samples[:30_000]), as_chunk(samples[30_400:], 30_400)])[0]
    np.testing.assert_allclose(pulses["sample"], [29_500, 30_400, 50_000], atol=10)
    assert pulses["flags"].tolist() == [Flag.TRUNCATED, Flag.TRUNCATED, 0]


BUSY = (
    with_pulses(
        noise(90_000),
        *(
            (1000 + 4100 * index, chirp(150 + 120 * index, 0.04 * index - 0.4, 5 * (index % 6) - 3))
            for index in range(20)
        ),
        (42_500, chirp(900, 0.35, 12)),
    )
    + 2 * NOISE
)


@given(st.lists(st.integers(1, len(BUSY) - 1), max_size=30, unique=True))
def test_nothing_depends_on_where_chunks_are_cut(places):
    starts = [0, *sorted(places)]
    pieces = np.split(BUSY, starts[1:])
    whole = cut([as_chunk(BUSY, time_ns=0)])
    parts = cut([as_chunk(piece, start, time_ns=start * 10**9) for piece, start in zip(pieces, starts, strict=True)])
    assert len(whole[0]) >= 19
    for name in whole[0].dtype.names:
        np.testing.assert_allclose(parts[0][name], whole[0][name], rtol=1e-5)
    np.testing.assert_allclose(parts[1], whole[1], atol=1e-3)
