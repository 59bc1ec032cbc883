import struct

import pytest

from edgeosr.wire.frames import BadFrame
from edgeosr.wire.gnuradio import MAX_DEPTH, MAX_VALUES, read_message


def message(value):
    return memoryview(struct.pack("<HBQQQ", 0x5FF0, 1, 40, 1, 41) + b"\2\0\1k" + value + b"\1samples")


def test_a_long_dictionary_is_not_taken_for_a_deep_one():
    first_item, (tag,), items = read_message(message(b"\x09\7\2\0\1a\0" * 1000 + b"\6"))
    assert (first_item, tag.item, tag.key, bytes(items)) == (40, 41, b"k", b"samples")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"\x0c\0\0\0\1" * (MAX_DEPTH + 1) + b"\6", "nest"),
        (b"\7" * 100_000, "nest"),
        (b"\x08\xff\xff\xff\xff" + bytes(2 * MAX_VALUES), "hold over"),
        (b"\x0a\x0b\xff\xff\xff\xff\0", "cut short"),
        (b"\x63", "no known kind"),
    ],
    ids=["tuples", "pairs", "long", "short", "odd"],
)
def test_tags_past_the_limits_are_refused(value, reason):
    with pytest.raises(BadFrame, match=reason):
        read_message(message(value))
