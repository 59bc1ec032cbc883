from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import noise, save_sigmf
from saving import archive, pair, samples_of, some_pairs

from edgeosr.dsp.formats import sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated, open_recording
from edgeosr.recordings.overview import overview
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.signals.recipe import load_recipe

PATH = Path("x.sigmf-meta")
WIDE = [f"{kind}_{order}" for kind in ("f32", "f64", "i16", "u16", "i32", "u32") for order in ("le", "be")]


@pytest.mark.parametrize("name", ["ci16_le", "cu8", "cf32_le"])
def test_the_sigmf_library_accepts_what_we_write_and_reads_the_same(name):
    Simulation(load_recipe("demo"), sample_format(name), 0, samples=200_000).write(Path("scene.v2"), "A test")
    theirs, ours = sigmf.fromfile("scene.v2.sigmf-meta"), open_recording(Path("scene.v2"))
    theirs.validate()
    np.testing.assert_allclose(ours.format.to_float(ours.read(0, 200_000)), theirs.read_samples(), atol=1e-6)
    assert [each["core:label"] for each in theirs.get_annotations()] == [ours.labels[n] for n in ours.pulses["label"]]
    assert len(ours.pulses) > 15


@pytest.mark.parametrize("kind", "rc")
@pytest.mark.parametrize("values", ["i8", "u8", *WIDE])
def test_every_datatype_of_three_channels_reads_as_the_sigmf_library_reads_it(kind, values):
    floats = np.random.default_rng(0).uniform(-1, 1, 120).astype(np.float32)
    stored = sample_format(f"r{values}").from_float(floats)
    pair(PATH, stored.tobytes(), kind + values, num_channels=3)
    theirs = sigmf.fromfile(PATH).read_samples()
    np.testing.assert_allclose(samples_of(open_recording(PATH, Stated(channel=2))), theirs[:, 2], atol=1e-6)


def test_with_no_channel_named_the_first_is_read_and_that_is_said(caplog):
    pair(PATH, bytes(range(6)), "ri8", num_channels=2)
    assert open_recording(PATH).read(0, 3).tolist() == [0, 2, 4]
    assert "2 channels: reading channel 0" in caplog.text
    with pytest.raises(InputError, match="--channel 0 to 1"):
        open_recording(PATH, Stated(channel=2))


def test_headers_and_a_trailer_in_another_file_are_not_samples():
    captures = [{"core:sample_start": 0, "core:header_bytes": 4}, {"core:sample_start": 2, "core:header_bytes": 3}]
    pair(PATH, b"head\1\2\3\4mid\5\6tail!", "ci8", captures, dataset="other.dat", trailing_bytes=5)
    recording = open_recording(PATH)
    assert [each.values.tolist() for each in recording.chunks()] == [[1, 2, 3, 4], [5, 6]]
    assert (recording.path.name, recording.byte_offset) == ("other.dat", None)
    pair(PATH, b"head\1\2", "ci8", captures[:1])
    assert open_recording(PATH).byte_offset == 4


def test_a_jump_in_the_global_index_is_a_break():
    captures = [{"core:sample_start": at, "core:global_index": index} for at, index in ((0, 0), (2, 2), (4, 90))]
    pair(PATH, bytes(6), "ri8", captures)
    assert [(each.sample, each.gap) for each in open_recording(PATH).chunks()] == [(0, False), (2, False), (4, True)]


def test_one_of_several_recordings_in_an_archive_must_be_named():
    archive("x.sigmf", some_pairs(), names=("./a/a", "./b/b", "./b/._b"))
    assert open_recording(Path("x.sigmf"), Stated(variable="b")).sample_count == 1499
    with pytest.raises(InputError, match="2 recordings; give --variable one of 'a/a', 'b/b'"):
        open_recording(Path("x.sigmf"))


def test_each_capture_has_its_own_frequency_and_nanosecond_clock():
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "1970-01-01T00:00:01.000000007Z"},
        {"core:sample_start": 600, "core:frequency": 2e9, "core:datetime": "1970-01-01T01:01:00.5+01:00"},
    ]
    recording = open_recording(Path(save_sigmf("two", noise(1000), [(700, 50, "a")], captures=captures)))
    chunks = [(each.sample, each.frequency, each.time_ns) for each in recording.chunks()]
    assert chunks == [(0, 1e9, 1_000_000_007), (600, 2e9, 60_500_000_000)]
    assert next(recording.annotated()).places[["frequency", "time_ns"]].tolist() == [(2e9, 60_500_100_000)]


def test_a_file_that_is_cut_short_keeps_what_is_whole_and_says_so(caplog):
    meta = save_sigmf("short", noise(1000), [(800, 100, "late"), (100, 100, "early")])
    Path("short.sigmf-data").write_bytes(Path("short.sigmf-data").read_bytes()[: 850 * 8 + 3])
    facts = overview(open_recording(Path(meta)))
    assert (facts.sample_count, facts.labels) == (850, {"early": 1, "late": 0})
    assert "last 3 bytes" in caplog.text
    assert "1 of 2 annotations" in caplog.text


def test_whole_numbers_may_be_written_as_floats():
    assert open_recording(Path(save_sigmf("matlab", noise(1000), [(100.0, 3e2, "a")]))).pulses["count"].tolist() == [
        300
    ]


def test_a_rate_or_a_format_is_never_guessed():
    Path("bare.iq").write_bytes(bytes(64))
    with pytest.raises(InputError, match="--format"):
        open_recording(Path("bare.iq"))
    with pytest.raises(InputError, match="--rate"):
        next(open_recording(Path("bare.iq"), Stated("cu8")).chunks())
