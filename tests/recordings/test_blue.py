import struct
from pathlib import Path

import numpy as np
import pytest
from saving import FREQUENCY, RATE, blue, floats_of, samples_of, some_pairs

from edgeosr.errors import InputError
from edgeosr.recordings.blue import MAX_EXTENDED_BYTES
from edgeosr.recordings.opening import open_recording

PATH = Path("x.prm")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("code", "dtype", "half"),
    [(b"SB", "i1", 64), (b"SO", "u1", 192), (b"SI", "i2", 2**14), (b"SL", "i4", 2**30), (b"SD", "f8", 0.5)],
)
def test_half_of_full_scale_in_each_type(code, dtype, half, order):
    blue(PATH, np.full(5, half, dtype), code, order)
    assert samples_of(open_recording(PATH)).tolist() == [0.5] * 5


def test_detached_frames_that_follow_on_are_a_time_series():
    blue(PATH, pairs := some_pairs(), kind=2000, adjunct=(0, 1 / RATE, 1, 100, 0, 100 / RATE, 1), detached=True)
    recording = open_recording(PATH)
    np.testing.assert_array_equal(samples_of(recording), floats_of(pairs))
    assert (recording.path.name, recording.captures[0].frequency) == ("x.det", FREQUENCY)


def test_the_timecode_counts_from_1950_and_keeps_nanoseconds():
    since_1950 = (np.datetime64("2027-01-02T10:00:00") - np.datetime64("1950-01-01")).astype(float)
    blue(PATH, some_pairs(), adjunct=(7e-9, 2e-7, 1, 0, 0, 0, 0), timecode=since_1950 + 0.5)
    first = next(open_recording(PATH).chunks())
    assert (str(np.datetime64(first.time_ns, "ns")), first.rate) == ("2027-01-02T10:00:00.500000007", 5e6)


@pytest.mark.parametrize(
    ("how", "problem"),
    [
        ({"adjunct": (0, 1, 3, 0, 0, 0, 0)}, "not a time series"),  # A spectrum.
        ({"kind": 2000, "adjunct": (0, 1, 1, 100, 0, 500, 1)}, "not a time series"),
        ({"kind": 3000}, "not a time series"),
        ({"code": b"VF"}, "format 'VF'"),
    ],
)
def test_what_is_no_series_of_samples_is_refused(how, problem):
    blue(PATH, some_pairs(), **how)
    with pytest.raises(InputError, match=problem):
        open_recording(PATH)


def test_the_extended_header_has_a_limit():
    blue(PATH, some_pairs())
    PATH.write_bytes((whole := PATH.read_bytes())[:28] + struct.pack("<i", MAX_EXTENDED_BYTES + 1) + whole[32:])
    with pytest.raises(InputError, match="over 4 MB"):
        open_recording(PATH)


def test_fuzzed_headers_raise_nothing_but_input_errors():
    blue(PATH, some_pairs(8), timecode=2e9)
    whole, rng, refused = PATH.read_bytes(), np.random.default_rng(0), 0
    doubles = [struct.pack("<d", each) for each in (np.nan, np.inf, -np.inf, -1, 0, 5e-324, 1e300, 2.0**61, 512.5)]
    words = [struct.pack("<i", each) for each in (0, 1, 8, -1, 2000, 2**31 - 1, -(2**31))]
    places = [*range(8, 64, 4), 160, 164, *range(256, 300, 4), *range(1024, len(whole), 4)]
    for _ in range(1000):
        content = bytearray(whole)
        for place in rng.choice(places, rng.integers(1, 4)):
            patch = [*doubles, *words, rng.bytes(1), rng.bytes(8)][rng.integers(len(doubles) + len(words) + 2)]
            content[place : place + len(patch)] = patch
        PATH.write_bytes(content)
        try:
            assert sum(each.values.nbytes for each in open_recording(PATH).chunks()) <= len(content)
        except InputError:
            refused += 1
    assert 100 < refused < 900
