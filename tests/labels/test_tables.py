from pathlib import Path

import numpy as np
import pytest
from helpers import noise, save_sigmf
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.errors import InputError
from edgeosr.labels.data import open_data
from edgeosr.labels.numbers import parse_number
from edgeosr.labels.reading import Reading
from edgeosr.recordings.stated import Stated

PULSES = [(20_500, 600, "=1+1"), (24_000, 1250, "é, <b>/雷")]
CLEAN = 'start (ms),end (ms),label\n20.5,21.1,=1+1\n24,25.25,"é, <b>/雷"\n'


def pulses_of(*names, **reading):
    return {
        path.stem: [(start, count, [*each.labels, None][label]) for start, count, label, _ in each.pulses.tolist()]
        for path, each in open_data(list(names), Reading(**reading)).items()
    }


def read(text, **reading):
    save_sigmf("a", noise(30_000))
    Path("a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return pulses_of("a", **reading)["a"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Site 4, Tuesday\n\n" + CLEAN.replace("\n2", "\n,,\n  \n2") + ",,\n",
        "sep=;\nSTART [MS];End [ms];Class\n20,5;21,1;=1+1\n24;25,25;e\u0301, <b>/雷",
        "Label\tToA (s)\tPW (µs)\tStart frequency (Hz)\n=1+1\t0,0205\t600\t5\né, <b>/雷\t2,4E-2\t1 250\t5",
        "start;end;label\nms;ms;\n20,500;21,100;=1+1\n24,000;25,250;é, <b>/雷",
        "start_us;end_us;label\n20.500,0;21.100,0;=1+1\n24.000;25.250;é, <b>/雷",
        "# startSample;numSamples;name\n20500.0; 600 ; =1+1 \n2.4e4;1250;é, <b>/雷",
        "first sample;last sample;label\n20500;21099;=1+1\n24000;25249;é, <b>/雷",
        "start;duration;label\n00:00.0205;600 us;=1+1\n0:00:00,024;1,25ms;é, <b>/雷",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(text):
    assert read(text) == PULSES


def test_a_unit_is_never_guessed():
    bare = CLEAN.replace(" (ms)", "")
    with pytest.raises(InputError, match=r"'start' has no unit.*--time-unit"):
        read(bare)
    assert read(bare, time_unit="ms") == PULSES
    with pytest.raises(InputError, match="'width' has no unit"):
        read("start (s),width,label\n0.01,600,a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('start sample,length,label\n5,600,a\n"1,234",600,a', "line 3: 1,234 may be 1.234 or 1234; write 1234"),
        ("start sample,length,label\n1.234,600,a", "line 2: 1.234 may be 1.234 or 1234; write 1234"),
        ("start (us);length (us);label\n1.234;600;a", "line 2: 1.234 may be"),
        ("start sample,length,label\n1.5,600,a", "line 2: 1.5 is not a whole number"),
        ("start (ms),end (ms),label\n20,5,21,1,a", "line 2: there are more cells"),
        ("start (ms),end (ms),label\n\n#REF!,2,a", r"line 3: start \(ms\) is '#REF!'"),
        ("start (ms),end (ms),label\n20,0.6,a", "line 2: the end, 0.6, is before the start"),
        ("start (s),end (s),label\n20.5,21.1,a", "past the end of .*check the unit"),
        ('start (ms),end (ms),label\n1,2,"a\n3,4,b\n', "line 2: .*quote"),
        ("20.5,21.1,a", "no header"),
        (CLEAN[:26], "no rows"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_line_and_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.integers(0, 10**12), st.sampled_from([",.", ".,", "\u202f,", "'.", " ."]))
def test_grouped_numbers_of_any_country_keep_their_value(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text) == (hundredths / 100, None, marks[1], False)


def test_one_table_serves_many_recordings_of_their_own_rates():
    Path("site/deep").mkdir(parents=True)
    save_sigmf("site/a", noise(9000), [(1, 20, "old")])
    save_sigmf("site/b", noise(9000), rate=2e6)
    noise(9000).tofile("site/deep/c.bin")
    rows = "file,start_ms,length_ms,class\na,1,1,x\nC:\\old\\B.sigmf-data,1,1,y\ndeep/c.bin,1,1,\na.sigmf-meta,3,1,y\n"
    Path("site/labels.csv").write_text(rows)
    Path("site/prices.csv").write_text("part,price\nantenna,5\n")
    stated = Stated("cf32_le", 4e6)
    every = {"a": [(1000, 1000, "x"), (3000, 1000, "y")], "b": [(2000, 2000, "y")], "c": [(4000, 4000, None)]}
    assert pulses_of("site", stated=stated) == pulses_of("site/labels.csv", stated=stated) == every
    assert pulses_of("site/b") == pulses_of("site/b", labels="site/labels.csv") == {"b": every["b"]}
    with pytest.raises(InputError, match=r"c\.bin.*--format"):
        pulses_of("site")
    Path("site/deep/c.bin").unlink()
    with pytest.raises(InputError, match=r"line 4: there is no recording 'deep/c\.bin'"):
        pulses_of("site/labels.csv")


@pytest.mark.parametrize(
    ("name", "data"), [("a.cs16.csv", "a.cs16"), ("A_labels.TSV", "A_labels.TSV"), ("x.txt", "a.cs16 x.txt")]
)
def test_a_table_finds_its_recording_by_name_or_by_being_given_with_it(name, data):
    np.zeros(60_000, np.int16).tofile("a.cs16")
    Path(name).write_text(CLEAN, encoding="utf-8")
    assert pulses_of(*data.split(), stated=Stated(rate=1e6)) == {"a": PULSES}
    with pytest.raises(InputError, match="--rate"):
        pulses_of(*data.split())


def test_a_models_own_verdicts_are_labels_only_if_named():
    assert read("sample,samples,p_value,verdict,label\n100,300,0.5,known,LFM\n") == []
    assert pulses_of("a.csv") == {"a": [(100, 300, "LFM")]}
