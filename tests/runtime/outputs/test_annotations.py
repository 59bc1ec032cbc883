"""SigMF annotations, read back by the sigmf library."""

import json
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import chirp_train, noise, records, save_sigmf
from hypothesis import given
from hypothesis import strategies as st
from reports import pulse, reporting, settle

from edgeosr.errors import InputError
from edgeosr.recordings.recording import Capture
from edgeosr.runtime.config import Config
from edgeosr.runtime.outputs.annotations import Annotations
from edgeosr.runtime.outputs.rotation import Rotation
from edgeosr.runtime.serving import serve


def valid(path="out.sigmf-meta"):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sigmf.validate.validate(json.loads(Path(path).read_text()))
        return sigmf.fromfile(path, skip_checksum=True)


def starts(path="out.sigmf-meta"):
    return [each["core:sample_start"] for each in json.loads(Path(path).read_text())["annotations"]]


def snapshot():
    return {path: path.read_bytes() for path in Path().glob("*.*")}


def test_a_run_annotates_a_recording_from_another_folder_and_leaves_it_as_it_was():
    samples, captures = chirp_train(5), [{"core:sample_start": 0, "core:frequency": 9e9}]
    source = save_sigmf("mine", samples, [(3000, 600, "my own")], captures=captures)
    before = snapshot()
    Path("results").mkdir()
    serve(Config(source, ["results/out.sigmf-meta", "results/out.jsonl?reports=pulses"], precision="fp32"))
    found, reports = valid("results/out.sigmf-meta"), records(Path("results/out.jsonl").read_text())
    assert np.array_equal(found.read_samples(), samples)
    assert (found.get_global_field("core:sample_rate"), found.get_captures()) == (1e6, captures)
    assert len(reports) == 5
    for index, (mark, report) in enumerate(zip(found.get_annotations(), reports, strict=True)):
        assert mark["core:sample_start"] == report["sample"] == pytest.approx(3000 + 5000 * index, abs=10)
        assert (mark["core:sample_count"], mark["core:label"]) == (report["samples"], report["label"] or "unknown")
        # The chirp sweeps 100 kHz, about a carrier 100 kHz above the centre.
        edges = mark["core:freq_lower_edge"] - 9e9, mark["core:freq_upper_edge"] - 9e9
        assert edges == pytest.approx((50e3, 150e3), abs=12e3)
    assert snapshot() == before


@pytest.mark.parametrize("name", ["mine.sigmf-meta", "other.sigmf-meta", "bare.sigmf-meta"])
def test_no_file_is_ever_replaced_and_a_refusal_leaves_none_behind(name):
    save_sigmf("mine", noise(100), [(0, 10, "my own")])
    save_sigmf("other", noise(100))
    Path("bare.sigmf-data").write_bytes(b"samples")
    before = snapshot()
    with pytest.raises(InputError, match="already exists"), reporting(name, False, input="mine.sigmf-data"):
        pass
    with pytest.raises(InputError, match="already exists"), reporting("other.sigmf-meta", live=True):
        pass
    assert snapshot() == before


def test_a_run_that_finds_nothing_still_gives_a_recording_and_without_links_it_is_a_copy(monkeypatch):
    def no_links(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", no_links)
    (samples := noise(100)).tofile("bare.iq")
    with reporting("out.sigmf-meta", False, input="bare.iq", format="cf32_le", rate=1e6):
        pass
    assert np.array_equal(valid().read_samples(), samples)
    assert (starts(), Path("out.sigmf-data").is_symlink()) == ([], False)


@pytest.mark.parametrize(("name", "inverted"), [("in.npy", False), ("in.cf32", True)])
def test_samples_that_a_viewer_could_not_read_in_place_are_copied(name, inverted):
    np.save("in.npy", samples := noise(100))
    samples.tofile("in.cf32")
    with reporting("out.sigmf-meta", False, input=name, rate=1e6, inverted=inverted):
        pass
    assert np.array_equal(valid().read_samples(), 1j * samples.conj() if inverted else samples)


def test_annotations_follow_the_file_where_reports_count_lost_samples():
    with ExitStack() as stack:
        captures = [Capture(0), Capture(1000, lost=500), Capture(2000, lost=700)]
        sink = Annotations(Path("out.sigmf-meta"), {"global": {}}, captures, Rotation(), stack)
        sink.write([pulse(0, sample=sample) for sample in (900, 1500, 2400, 2700)])
    assert starts() == [900, 1000, 1900, 2000]


@given(st.lists(st.lists(st.integers(0, 10**6), min_size=1, max_size=30), max_size=4))
def test_the_file_is_whole_and_in_order_after_every_write(batches):
    Path("out.sigmf-meta").unlink(missing_ok=True)
    with reporting("out.sigmf-meta", live=False) as output:
        every = []
        for batch in batches:
            output._sink.write([pulse(0, sample=sample, label='<script>,"\n\u2028') for sample in batch])
            every += batch
            assert starts() == sorted(every)


def test_a_live_stream_has_no_samples_and_a_new_file_for_each_start_of_its_counter():
    for _ in range(2):
        with reporting("out.sigmf-meta", format="ci16_le", rate=50e6) as output:
            settle(output, [pulse(0, sample=2**33)])
            settle(output, [pulse(1, sample=5, verdict="unknown", label=None)])
    assert [starts(path) for path in sorted(Path().glob("*.sigmf-meta"))] == [[2**33], [5]] * 2
    found = valid()
    assert (found.get_global_field("core:metadata_only"), found.get_global_field("core:datatype")) == (True, "ci16_le")
    assert found.get_annotations()[0]["core:label"] == "unknown"


def test_a_file_that_was_changed_meanwhile_is_kept():
    with reporting("out.sigmf-meta") as output:
        settle(output, [pulse(1)])
        Path("out.sigmf-meta").write_text(edited := Path("out.sigmf-meta").read_text().replace('"a"', '"mine"'))
        settle(output, [pulse(2)])
    assert (Path("out.kept-000001.sigmf-meta").read_text(), starts()) == (edited, [2000])
