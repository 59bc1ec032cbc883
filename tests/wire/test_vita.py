import struct

import numpy as np
import pytest
from receivers import START_S, difi_context, difi_packet, packed

from edgeosr.dsp.inputs import NO_TIME
from edgeosr.wire.frames import BadFrame
from edgeosr.wire.vita import PAYLOAD, read_packet
from edgeosr.wire.vita_payload import payload_of


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


@pytest.mark.parametrize("bits", range(4, 17))
def test_values_of_every_depth_come_out_at_their_share_of_full_scale(bits):
    payload = payload_of((0xA0000000 | (bits - 1) * 65) << 32)
    values = np.random.default_rng(bits).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (3, 2 * 37))
    data = b"".join(payload.unpacked([memoryview(packed(row, bits)) for row in values], 37))
    samples = payload.format.to_float(payload.format.values(data))
    np.testing.assert_array_equal(samples.view(np.float32), values.ravel() / 2 ** (bits - 1))


@pytest.mark.parametrize("word", [0xC00003CF, 0x200002CB, 0xA1000000, 0xA00005D7, 0xA00103CF])
def test_polar_loose_odd_and_tagged_payloads_are_refused(word):
    with pytest.raises(BadFrame, match=f"{word:08X}"):
        payload_of(word << 32)


def test_a_packet_may_lack_its_id_class_and_times_and_have_a_trailer():
    plain = read_packet(words(0x0403_0004, 7, 8, 0xFFFFFFFF))
    assert (plain.stream, plain.number, plain.start, plain.bits, plain.time_ns(1e6)) == (None, 3, 4, 64, NO_TIME)
    assert read_packet(difi_packet(1, 0, 0, bytes(8), padding=16)).bits == 48


@pytest.mark.parametrize(
    ("kinds", "seconds", "fraction", "time_ns"),
    [
        (0b0110, START_S, 250_000_001_000, START_S * 10**9 + 250_000_001),
        (0b0101, START_S, 500, START_S * 10**9 + 500_000),
        (0b1010, 1_167_264_018, 0, 1_483_228_800 * 10**9),  # The start of 2017, in GPS seconds.
        (0b0111, START_S, 500, NO_TIME),
    ],
)
def test_each_kind_of_timestamp_gives_utc(kinds, seconds, fraction, time_ns):
    packet = words(1 << 28 | kinds << 20 | 6, 9, seconds, *divmod(fraction, 2**32), 0)
    assert read_packet(packet).time_ns(1e6) == time_ns


def test_a_context_is_walked_by_its_bits():
    hertz = lambda value: divmod(value << 20, 2**32)  # noqa: E731
    fields = (0, *hertz(10**9), *hertz(5000), 77, *hertz(2_000_000), 25, 1, 2, 0x04004000, 0xA00001C7, 0)
    present = sum(1 << bit for bit in (27, 26, 22, 21, 18, 17, 16, 15, 1))
    context = read_packet(words(4 << 28 | 3 + len(fields), 9, present, *fields))
    assert (context.stream, context.rate, context.frequency, context.inverted) == (9, 2e6, 1_000_005_000, True)
    assert payload_of(context.fields[PAYLOAD]).format.name == "ci8"
    assert not read_packet(difi_context(state=1 << 14)).inverted


@pytest.mark.parametrize(("middle", "centre"), [(0, 1e9), (250e3, 1e9 - 250e3), (70e6, 1e9)])
def test_only_an_if_within_the_samples_moves_the_centre(middle, centre):
    assert read_packet(difi_context(frequency=1e9, middle=middle)).frequency == centre
