"""Report files under a cap, and under logrotate."""

import csv
import json
import re
from pathlib import Path

import pytest
from reports import pulse, reporting, settle

from edgeosr.wire.frames import Splitter, unstuff
from edgeosr.wire.record_frames import from_frame

READERS = {
    ".jsonl": lambda data: [json.loads(line)["seq"] for line in data.splitlines()],
    ".csv": lambda data: [int(row["seq"]) for row in csv.DictReader(data.decode().splitlines())],
    ".frames": lambda data: [from_frame(unstuff(each))["seq"] for each in Splitter(b"\0").split(data)],
    ".sigmf-meta": lambda data: [each["core:sample_start"] // 1000 for each in json.loads(data)["annotations"]],
}
every_kind = pytest.mark.parametrize("suffix", READERS)


def numbers(*paths):
    return [seq for path in map(Path, paths) for seq in READERS[path.suffix](path.read_bytes())]


def parts(suffix):
    return [*sorted(Path().glob(f"out.edgeosr-*{suffix}")), Path(f"out{suffix}")]


@every_kind
def test_a_live_daemon_keeps_the_newest_reports_under_the_cap_and_says_what_it_deletes(suffix, caplog):
    caplog.set_level("INFO")
    others = [
        Path(name) for name in (f"out.1{suffix}", f"out{suffix}.1", f"out.2027-01-02{suffix}", "out.edgeosr-000001")
    ]
    for path in others:
        path.write_text("mine")
    for start in (0, 1000):
        with reporting(f"out{suffix}", file_mb=0.05) as output:
            output.offer(list(map(pulse, range(start, start + 1000))))
    kept = numbers(*parts(suffix))
    assert kept == list(range(2000 - len(kept), 2000))
    assert 40_000 < sum(path.stat().st_size for path in parts(suffix)) <= 50_000
    assert len(re.findall("deleted .*out.edgeosr-", caplog.text)) == int(parts(suffix)[0].stem[-6:]) - 1 > 0
    assert {path.read_text() for path in others} == {"mine"}


@every_kind
def test_a_run_on_a_file_divides_its_reports_only_if_asked_and_deletes_none(suffix):
    for name, file_mb in (("whole", None), ("out", 0.05)):
        with reporting(f"{name}{suffix}", live=False, file_mb=file_mb) as output:
            output.offer(list(map(pulse, range(1000))))
    assert numbers(*parts(suffix)) == numbers(f"whole{suffix}") == list(range(1000))
    assert max(path.stat().st_size for path in parts(suffix)) <= 5000


@pytest.mark.parametrize("earlier", [b'{"mine": 1}\n', b'{"type":"pulse","sensor":"s","boot":0}\n' * 1000], ids=len)
def test_what_a_file_held_before_is_never_deleted_unless_it_is_ours_and_under_the_cap(earlier):
    Path("out.jsonl").write_bytes(earlier)
    with reporting("out.jsonl", file_mb=0.05) as output:
        output.offer(list(map(pulse, range(1000))))
    assert Path("out.kept-000001.jsonl").read_bytes().startswith(earlier)


@every_kind
def test_a_file_that_is_moved_deleted_or_emptied_is_begun_again(suffix):
    path = Path(f"out{suffix}")
    with reporting(str(path)) as output:
        changes = [lambda: None, lambda: path.rename(f"moved{suffix}"), path.unlink, lambda: path.write_bytes(b"")]
        for seq, change in enumerate(changes):
            change()
            settle(output, [pulse(seq)])
            assert numbers(path) == [seq]
    assert numbers(f"moved{suffix}") == [0]
