"""Records of one type as CSV, safe to open in a spreadsheet."""

import codecs
import re
from contextlib import ExitStack
from functools import lru_cache
from operator import attrgetter
from pathlib import Path

import msgspec

from edgeosr.errors import InputError
from edgeosr.runtime.outputs.report_file import ReportFile
from edgeosr.runtime.outputs.rotation import Rotation
from edgeosr.wire.records import Record

# The first columns are the time and numbers, which JSON spells as CSV does, five times as fast. The rest are text.
_MEASURES = "frequency_hz bandwidth_hz width_s snr_db power_dbfs"
_COLUMNS = {
    "pulse": (
        f"time sample samples {_MEASURES} score p_value emitter thresholds boot seq",
        "verdict label nearest reason flags sensor bundle",
    ),
    "emitter": (
        f"time id count {_MEASURES} interval_s jitter p_value thresholds boot seq",
        "name verdict label nearest reason pattern stagger_s sensor",
    ),
    "event": ("time emitter boot seq", "event message sensor"),
    "heartbeat": (
        "time uptime_s input_rate noise_dbfs clipped_share latency_ms thresholds boot seq",
        "clock counters left_out sensor bundle",
    ),
}
# A spreadsheet that expects semicolons or tabs starts a cell after one, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_JSON = msgspec.json.Encoder()


def _cell(value: str | tuple | dict | None) -> str:
    if isinstance(value, dict):
        value = tuple(f"{name}={count}" for name, count in value.items())
    text = " ".join(map(str, value)) if isinstance(value, tuple) else _FORMULA.sub(r"\1'", value or "")
    return '"{}"'.format(text.replace('"', '""')) if text else ""


def _row_end(texts: tuple) -> bytes:
    return f",{','.join(map(_cell, texts))}\r\n".encode()


class Table(ReportFile):
    def __init__(self, path: Path, kind: str, rotation: Rotation, stack: ExitStack) -> None:
        super().__init__(path, rotation, stack)
        numbers, texts = map(str.split, _COLUMNS[kind])
        self._numbers, self._texts = attrgetter(*numbers), attrgetter(*texts)
        self._row_end = lru_cache(4096)(_row_end) if kind == "pulse" else _row_end
        self._header = ",".join(numbers + texts).encode() + b"\r\n"
        if not self._size:
            self._put(self._header)
        elif not self._is_ours():
            raise InputError(f"{path} exists and has other columns than {kind} reports; choose another name")
        elif line := self._unfinished_line():
            self._put(b'"' * (line.count(b'"') % 2) + b"\r\n")

    def _encode(self, records: list[Record]) -> bytes:
        numbers = _JSON.encode_lines(list(map(self._numbers, records))).replace(b"null", b"")[1:-2].split(b"]\n[")
        return b"".join(map(bytes.__add__, numbers, map(self._row_end, map(self._texts, records))))

    def _is_ours(self) -> bool:
        """It may have been saved again by a spreadsheet."""
        start = self._read(0, 2 * len(self._header)).removeprefix(codecs.BOM_UTF8)
        return start.replace(b'"', b"").splitlines()[:1] == self._header.splitlines()
