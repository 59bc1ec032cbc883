import json
from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import SHARED_DATA, noise, save_sigmf

from edgeosr.dsp.formats import sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated, open_recording
from edgeosr.recordings.overview import overview
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.signals.recipe import load_recipe

EXPECTED = SHARED_DATA / "formats" / "expected.json"


@pytest.mark.parametrize("name", ["ci16_le", "cu8", "cf32_le"])
def test_the_sigmf_library_accepts_what_we_write_and_reads_the_same(name):
    Simulation(load_recipe("demo"), sample_format(name), 0, samples=200_000).write(Path("scene.v2"), "A test")
    theirs, ours = sigmf.fromfile("scene.v2.sigmf-meta"), open_recording(Path("scene.v2"))
    theirs.validate()
    np.testing.assert_allclose(ours.format.to_float(ours.read(0, 200_000)), theirs.read_samples(), atol=1e-6)
    assert [each["core:label"] for each in theirs.get_annotations()] == [ours.labels[n] for n in ours.pulses["label"]]
    assert len(ours.pulses) > 15


@pytest.mark.skipif(not EXPECTED.exists(), reason="the outside format samples are absent")
def test_outside_sigmf_files_read_as_their_makers_say():
    entries = {name: each for name, each in json.loads(EXPECTED.read_text()).items() if name.endswith(".sigmf-meta")}
    del entries["sigmf/sigmf_logo.sigmf-meta"]  # It has two channels.
    assert len(entries) >= 7
    for name, expected in entries.items():
        facts = overview(open_recording(EXPECTED.parent / name))
        for key in ("sample_rate", "center_frequency", "kind", "sample_count"):
            assert getattr(facts, key) == expected[key], name
        assert facts.rms == pytest.approx(expected["rms"], abs=expected["tolerance"]), name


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
