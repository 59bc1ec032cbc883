"""Numbers as spreadsheets save them in any country."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from edgeosr.labels.columns import unit_named

_WITH_UNIT = re.compile(r"(.*\d) ?([^\W\d]+)")
_GROUP_SPACE = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}_](?=\d{3}(?!\d))")
_CLOCK = re.compile(r"(?:(\d+):)?([0-5]?\d):([0-5]\d(?:[.,]\d+)?)")
_PLAIN = re.compile(r"\+?(?:\d+([.,])?\d*|([.,])\d+)(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}((?:\1\d{3})*)((?!\1)[.,]\d*)?")
_OTHER = {".": ",", ",": "."}
_LONGEST = 60


class Number(NamedTuple):
    """`mark` is the decimal mark that it shows to be in use.

    A `doubtful` one, such as 1,234, is read with `mark` as a decimal mark, and may be a thousand times as much.
    """

    value: float
    unit: str | None = None
    mark: str | None = None
    doubtful: bool = False


def parse_number(text: str) -> Number | None:
    """None for anything but a number of zero or more."""
    if len(text) > _LONGEST:
        return None
    if text.isdecimal():
        return Number(float(text))
    text, unit = _GROUP_SPACE.sub("", unicodedata.normalize("NFKC", text)), None
    if text[-1:].isalpha() and (parts := _WITH_UNIT.fullmatch(text)) and (unit := unit_named(parts[2])):
        text = parts[1]
    if grouped := _GROUPED.fullmatch(text):
        separator = grouped[1]
        if not (grouped[2] or grouped[3]):
            return Number(float(text.replace(",", ".")), unit, separator, doubtful=True)
        return Number(float(text.replace(separator, "").replace(",", ".")), unit, _OTHER[separator])
    if plain := _PLAIN.fullmatch(text):
        return Number(float(text.replace(",", ".")), unit, plain[1] or plain[2])
    if clock := _CLOCK.fullmatch(text):
        return Number(3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", ".")), "s")
    return None


def decimal_mark(numbers: Iterable[Number]) -> str | None:
    """The one that the plain numbers agree on, if they show any."""
    marks = {number.mark for number in numbers if number.mark and not number.doubtful}
    return marks.pop() if len(marks) == 1 else None
