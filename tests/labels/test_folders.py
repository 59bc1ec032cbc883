from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED_DATA, chirp, command_here, noise, save_sigmf, traffic, with_pulses

from edgeosr.errors import InputError
from edgeosr.labels.data import open_data
from edgeosr.labels.envelope import loud_spans
from edgeosr.labels.reading import Reading
from edgeosr.recognition.scenes import match
from edgeosr.recordings.stated import Stated

AT_1M = Reading(Stated(rate=1e6))


def save(path, samples):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    samples.astype(np.complex64).tofile(path)


def spans(*files, reading=AT_1M):
    for number, samples in enumerate(files):
        save(f"data/one/{number:02}.cf32", samples)
    return [each for one in open_data(["data"], reading).values() for each in one.pulses[["start", "count"]].tolist()]


def labels(*names, **more):
    return {path.stem: each.labels for path, each in open_data(list(names), AT_1M, **more).items()}


def tones(starts, width=200):
    return with_pulses(noise(starts[-1] + 6000), *((start, chirp(width, 0.1, 20, sweep=0)) for start in starts))


def test_the_first_folder_below_the_one_named_is_the_class():
    pulse = chirp(300, 0.1, 15) + noise(300)
    for path in ("data/[red] é/day 1/a.cf32", "data/=1+1/b.cf32", "data/c.cf32", "data/.trash/d.cf32"):
        save(path, pulse)
    save_sigmf("data/=1+1/e", pulse, [(10, 200, None)])
    assert labels("data") == {"a": ["[red] é"], "b": ["=1+1"], "c": [], "e": ["=1+1"]}
    assert labels("data/=1+1") == {"b": ["=1+1"], "e": ["=1+1"]}
    assert labels("data/=1+1", lone_folders=False) == {"b": [], "e": []}
    save_sigmf("data/=1+1/e", pulse, [(10, 200, "LFM")])
    assert labels("data") == {"a": [], "b": [], "c": [], "e": ["LFM"]}


def test_a_table_may_give_each_files_class():
    save("data/a.cf32", chirp(300, 0.1, 15))
    Path("data/index.csv").write_text("Filename;Class\na.cf32;a/b\n")
    assert labels("data") == {"a": ["a/b"]}


def test_a_class_is_not_left_out_for_want_of_a_format():
    save("data/one/a.cf32", noise(300))
    save("data/two/b.bin", noise(300))
    with pytest.raises(InputError, match=r"b\.bin .*--format"):
        labels("data")


def test_a_split_is_not_taken_for_a_class():
    save("data/train/LFM/a.cf32", noise(300))
    with pytest.raises(InputError, match="data/train seems to hold classes"):
        labels("data")


@pytest.mark.parametrize("margin", [0, 40, 300, 3000])
@pytest.mark.parametrize(("width", "snr_db"), [(300, 10), (5000, 6), (40_000, 20)])
def test_one_pulse_to_a_file_with_any_noise_round_it(margin, width, snr_db):
    files = [with_pulses(noise(width + 2 * margin, seed), (margin, chirp(width, 0.1, snr_db))) for seed in range(2)]
    np.testing.assert_allclose(spans(*files), [(margin, width)] * 2, atol=max(10, 0.02 * width))


def test_a_file_of_noise_among_others_has_no_pulse():
    assert len(spans(tones([3000, 6000]), noise(10_000), tones([4000]))) == 3


@pytest.mark.parametrize("pattern", ["steady", "jittered", "staggered", "random"])
def test_a_radars_plain_pulses_are_not_joined(pattern):
    rng = np.random.default_rng(0)
    intervals = {
        "steady": [600] * 60,
        "jittered": rng.integers(900, 1100, 60),
        "staggered": [700, 1000, 1500] * 20,
        "random": rng.integers(600, 2000, 60),
    }[pattern]
    starts = 3000 + np.cumsum(intervals)
    np.testing.assert_allclose(spans(tones(starts)), [(start, 200) for start in starts], atol=5)


def test_pulses_of_many_strengths_are_not_chopped_into_marks():
    starts = range(3000, 200_000, 5000)
    pulses = [chirp(2000, 0.1, snr_db, sweep=0) for snr_db in np.linspace(10, 20, len(starts))]
    assert len(loud_spans(with_pulses(noise(205_000), *zip(starts, pulses, strict=True)))) < len(starts)


@pytest.mark.parametrize("margin", [0, 5000])
def test_the_marks_of_a_keyed_packet_are_one_burst(margin):
    starts = [np.cumsum([margin, *np.random.default_rng(seed).choice([400, 900], 30)]) for seed in range(3)]
    files = [tones(each, 120)[: each[-1] + 120 + margin] for each in starts]
    np.testing.assert_allclose(spans(*files), [(margin, each[-1] + 120 - margin) for each in starts], atol=10)
    if margin:
        assert len(spans(*files, reading=Reading(AT_1M.stated, max_gap_s=0))) == 3 * 31


@pytest.mark.skipif(not (SHARED_DATA / "ism").exists(), reason="the outside ISM recordings are absent")
def test_real_bursts_are_found_with_no_annotations():
    truths = list(open_data([str(SHARED_DATA / "ism" / "test")]).values())
    for truth in truths:
        Path("data", truth.labels[0]).mkdir(parents=True)
        Path("data", truth.labels[0], "all.cu8").symlink_to(truth.path)
    for truth, found in zip(truths, open_data(["data"], Reading(Stated(rate=250e3))).values(), strict=True):
        fits = match(truth.pulses["start"], truth.pulses["count"], found.pulses["start"], found.pulses["count"])
        assert (found.labels, fits.tolist()) == (truth.labels, list(range(len(truth.pulses))))


def test_class_folders_serve_the_commands_that_need_no_training():
    for label in ("LFM", "wobble"):
        samples, annotations = traffic([label] * 25)
        for start, count, _ in annotations:
            save(f"data/{label}/{start}.cf32", samples[start - 100 : start + count + 100])
    options = ("--rate", 1e6, "--state", "state")
    assert "from 25 pulses" in command_here("enroll", "wobble", "data", "--dry-run", *options)
    assert "from 25 pulses" in command_here("enroll", "$x$, [b]/é", "data/wobble", *options)
    assert "version 2" in command_here("thresholds", "calibrate", "data/LFM", "--false-reject", 0.05, *options)
