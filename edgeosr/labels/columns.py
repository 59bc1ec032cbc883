"""What the header of a label table says its columns hold."""

import re
import unicodedata
from typing import NamedTuple

SAMPLES = "samples"
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millisecond milliseconds",
    "us": "us \N{GREEK SMALL LETTER MU}s usec \N{GREEK SMALL LETTER MU}sec microsecond microseconds",
    "ns": "ns nsec nanosecond nanoseconds",
    SAMPLES: "sample samples samp smp index idx",
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_COUNTS = {"count", "nsamples"}
_FILLERS = {"core", "pulse", "burst", "packet", "in", "of", "name", "path", "time"}
# The likeliest name comes first. `last` is the last sample of a pulse, and `end` the one after it.
_NAMES = {
    "start": "start begin beginning onset first from toa arrival t0 tstart starttime",
    "end": "end stop finish until to t1 tend endtime stoptime",
    "last": "last",
    "length": "length len count duration dur width pw pulsewidth n num number nsamples",
    "label": "label labels class classname category waveform modulation type signal device emitter tag annotation",
    "file": "file filename filepath recording capture",
}
_ROLES = {word: (role, rank) for role, words in _NAMES.items() for rank, word in enumerate(words.split())}
# These mean something only if no better name is there.
_ALONE = {"sample": "start", "time": "start", "samples": "length", "name": "label", "path": "file"}
_LAST_RANK = 99


class Column(NamedTuple):
    place: int
    title: str
    unit: str | None


def unit_named(text: str) -> str | None:
    return UNITS.get(unicodedata.normalize("NFKC", text).strip(" ()[]").lower())


def _meaning(title: str) -> tuple[str, int, str | None] | None:
    """The role, how good a name it has, and the unit."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", title[:100]))
    words = re.findall(r"[^\W_]+", spaced.lower())
    unit = next((UNITS[word] for word in words if word in UNITS), SAMPLES if _COUNTS & set(words) else None)
    rest = [word for word in words if word not in UNITS and word not in _FILLERS]
    rest = [word for word in rest if word not in ("t", "number", "no")] or rest
    if not rest:
        return next(((_ALONE[word], _LAST_RANK, unit) for word in words if word in _ALONE), None)
    if not all(word in _ROLES for word in rest) or (rest[0] in ("n", "num", "number") and "samples" not in words):
        return ("start", _LAST_RANK, unit) if rest == ["t"] or (rest == ["number"] and unit) else None
    roles = {_ROLES[word][0] for word in rest}
    return (roles.pop(), _ROLES[rest[0]][1], unit) if len(roles) == 1 else None


def columns_of(header: list[str]) -> dict[str, Column]:
    """By role. Of two for one role, the one in samples is taken, since it is exact."""
    meanings = [(meaning, place) for place, title in enumerate(header) if (meaning := _meaning(title))]
    meanings.sort(key=lambda each: (each[0][2] != SAMPLES, each[0][2] is None, each[0][1]))
    columns: dict[str, Column] = {}
    for (role, _, unit), place in meanings:
        columns.setdefault(role, Column(place, header[place], unit))
    return columns
