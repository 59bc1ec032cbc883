import struct
import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk
from edgeosr.wire.frames import BadFrame, Kind, Splitter, seal, stuff, unseal, unstuff
from edgeosr.wire.record_frames import from_frame, to_frame
from edgeosr.wire.records import PulseReport, from_line, to_lines
from edgeosr.wire.samples import SampleFramer, read_pulse

REPORT = PulseReport(
    *("mast-1", 17, 812, 2**40 + 1, 300, "2027-01-02T10:00:00.020978220Z", 6e-6, 9410400000.5, 4.1e6, 3.2, -31.0),
    *("unknown", None, "P3 <é>", 7.9, 0.002, ("clipped", "out_of_range"), "radar@3f9c1a2b", 4, 7),
)


def test_a_version_1_sample_frame_is_laid_out_as_documented():
    chunk = Chunk(np.array([1, -2], "<i2"), sample_format("ci16_le"), 5, 1e6, 2.0, 7)
    body = bytes.fromhex(
        "454f 01 01 00000000  0500000000000000 0700000000000000 0000000080842e41 0000000000000040 00 00 0000  0100 feff"
    )
    assert list(SampleFramer(1472).frames(chunk)) == [body + struct.pack("<I", zlib.crc32(body))]


@pytest.mark.parametrize(
    "changes", [{}, {"verdict": "known", "label": "P3 <é>", "flags": ()}, {"time": None, "score": None}]
)
def test_a_report_is_the_same_as_a_frame_and_as_a_line(changes):
    report = msgspec.structs.replace(REPORT, **changes)
    assert msgspec.json.encode(from_frame(to_frame(report))) == msgspec.json.encode(from_line(to_lines([report])))


@given(st.integers(0, 8 * len(to_frame(REPORT)) - 1))
def test_any_flipped_bit_is_caught(bit):
    frame = bytearray(to_frame(REPORT))
    frame[bit // 8] ^= 1 << bit % 8
    with pytest.raises(BadFrame):
        unseal(bytes(frame))


@given(st.binary(max_size=300), st.binary(max_size=300), st.integers(0, 600))
def test_the_frame_after_noise_arrives_whole(noise, payload, place):
    line, splitter = noise + stuff([seal(Kind.SAMPLES, 9, payload)]), Splitter(b"\0")
    pieces = splitter.split(line[:place]) + splitter.split(line[place:])
    assert unseal(unstuff(pieces[-1])) == (Kind.SAMPLES, 9, payload)


@pytest.mark.parametrize(
    ("rate", "lead", "count", "total"),
    [(0, 0, 1, 1), (np.nan, 0, 1, 1), (1e6, 0, 0, 1), (1e6, 1, 1, 1), (1e6, 0, 1, 2**31)],
)
def test_an_impossible_pulse_is_refused(rate, lead, count, total):
    with pytest.raises(BadFrame):
        read_pulse(struct.pack("<QqddBB2xIIIIfhh", 0, 0, rate, 0, 0, 0, lead, count, total, 0, 0, 1, 1))
