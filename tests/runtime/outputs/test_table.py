"""CSV, read back by the standard library."""

import csv
import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import event, heartbeat, pulse, reporting, summary

from edgeosr.errors import InputError


def written(records, destination="out.csv"):
    with reporting(destination, live=False) as output:
        output.offer(records)
    with Path(destination.partition("?")[0]).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_has_what_the_json_has_and_negative_numbers_stay_numbers():
    record = pulse(7, time="2027-01-02T10:00:00.020978220Z", flags=("clipped", "truncated"), emitter=3, reason="width")
    unsure = pulse(8, label=None, nearest="null", score=float("nan"))
    row, other = written([heartbeat(5), event(6), record, unsure])
    expected = json.loads(msgspec.json.encode(record)) | {"flags": "clipped truncated"}
    del expected["type"]
    assert {name: type(value)(row[name]) for name, value in expected.items()} == expected
    assert (set(row), row["snr_db"]) == (set(expected), "-3.5")
    assert [other[name] for name in ("time", "label", "score", "emitter", "nearest")] == ["", "", "", "", "null"]


def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_at():
    names = ["=1+1", "+1", "-6 dB", "@SUM(A1)", " =1", "\t=1", "a;=1+1", 'a";"=1', "a\n=1", "\uff1d1"]
    rows = written([pulse(seq, label=name, nearest=name, sensor=name, bundle=name) for seq, name in enumerate(names)])
    assert rows[0]["label"] == rows[0]["nearest"] == rows[0]["sensor"] == rows[0]["bundle"] == "'=1+1"
    assert [row["label"].replace("'", "") for row in rows] == names
    for delimiter in ",;\t":
        with Path("out.csv").open(encoding="utf-8", newline="") as file:
            cells = [cell.strip() for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert {cell for cell in cells if cell.startswith(tuple("=+-@\uff1d"))} <= {"-3.5", "-31.0"}


@given(st.lists(st.text(',"\r\n][ nul<>é雷', min_size=1), min_size=1, max_size=5))
def test_any_other_text_comes_back_as_it_was(names):
    Path("out.csv").unlink(missing_ok=True)
    assert [row["label"] for row in written([pulse(0, label=name) for name in names])] == names


def test_adding_to_a_table_keeps_one_header_even_after_a_cut_row():
    assert written([]) == []
    written([pulse(0)])
    with Path("out.csv").open("a") as file:
        file.write('"2027-01-')
    assert [row["seq"] for row in written([pulse(1)])] == ["0", None, "1"]


def test_a_table_with_other_columns_is_left_alone():
    Path("labels.csv").write_text("start,end,label\n1,2,a")
    with pytest.raises(InputError, match="other columns"):
        written([pulse(0)], "labels.csv")
    assert Path("labels.csv").read_text() == "start,end,label\n1,2,a"


def test_the_other_types_of_record_have_tables_of_their_own():
    emitter = msgspec.structs.replace(summary(1, 4), name="=x", stagger_s=(0.001, 0.002))
    every = [pulse(0), emitter, event(2), msgspec.structs.replace(heartbeat(3), counters={"known": 2, "unknown": 1})]
    rows = {kind: written(every, f"{kind}.csv?reports={kind}") for kind in ("emitters", "events", "heartbeats")}
    for (row,), record in zip(rows.values(), every[1:], strict=True):
        assert set(row) == set(record.__struct_fields__)
    assert (rows["emitters"][0]["name"], rows["emitters"][0]["stagger_s"]) == ("'=x", "0.001 0.002")
    assert rows["heartbeats"][0]["counters"] == "known=2 unknown=1"
    with pytest.raises(InputError, match="one type"):
        written(every, "both.csv?reports=pulses,events")
