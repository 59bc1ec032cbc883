"""Pulses as SigMF annotations. The file is valid and in order after every write, and none of it is kept in memory."""

import os
from bisect import bisect_right
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import Struct

from edgeosr.dsp.settings import MAX_PULSE_SAMPLES
from edgeosr.recordings.recording import Capture
from edgeosr.runtime.outputs.dataset import in_the_way
from edgeosr.runtime.outputs.report_file import ReportFile
from edgeosr.runtime.outputs.rotation import Rotation
from edgeosr.wire.records import PulseReport, Record

_CORE = ("sample_start", "sample_count", "freq_lower_edge", "freq_upper_edge", "label", "generator")
# Each annotation has a line, which begins with a comma or, if it is the first, a space.
_LINE_START, _END = b'{"core:sample_start":', b"]}\n"
_OF_A_STREAM = b'{"global":{"core:recorder":"edgeosr","core:metadata_only":true,'
# A pulse is reported when it ends. One that begins further back than this is from a counter that has started again.
_FURTHEST_BACK = 4 * MAX_PULSE_SAMPLES
_JSON = msgspec.json.Encoder()


class _Annotation(Struct, rename=lambda name: f"{'core' if name in _CORE else 'edgeosr'}:{name}", gc=False):
    sample_start: int
    sample_count: int
    freq_lower_edge: float
    freq_upper_edge: float
    label: str
    verdict: str
    nearest: str
    p_value: float
    time: str | None
    generator: str = "edgeosr"


def _start_of(line: bytes) -> int:
    return int(line[len(_LINE_START) : line.index(b",")])


class Annotations(ReportFile):
    """`description` has the keys `global` and `captures`. `captures` are the recording's, if it has one."""

    _flags = os.O_RDWR | os.O_CREAT

    def __init__(
        self, path: Path, description: dict[str, Any], captures: list[Capture], rotation: Rotation, stack: ExitStack
    ) -> None:
        super().__init__(path, rotation, stack)
        self._header = _JSON.encode(description)[:-1] + b',\n"annotations":[\n'
        # A report counts the samples that were lost, and a data file does not hold them.
        self._captures = captures if any(each.lost for each in captures) else []
        self._stream_starts = [each.start + each.lost for each in self._captures]
        self._written: int | None = None
        self._latest: int | None = None
        self.used = False
        if self._size and not self._is_ours():
            raise in_the_way(path)
        self._begin()

    def finish(self) -> None:
        self.used = True

    def _is_ours(self) -> bool:
        """Annotations of a stream, which nobody is seen to have changed."""
        return self._written in (None, self._size) and self._read(0, len(_OF_A_STREAM)) == _OF_A_STREAM

    def _begin(self) -> None:
        if self._size:
            self._rotate()
        self._put(self._header + _END)
        self._written, self._latest = self._size, None

    def _encode(self, records: list[Record]) -> bytes:
        annotations = [
            _Annotation(
                each.sample,
                each.samples,
                each.frequency_hz - each.bandwidth_hz / 2,
                each.frequency_hz + each.bandwidth_hz / 2,
                each.label or "unknown",
                each.verdict,
                each.nearest,
                each.p_value,
                each.time,
            )
            for each in cast(list[PulseReport], records)
        ]
        for each in annotations if self._captures else ():
            each.sample_start -= self._captures[bisect_right(self._stream_starts, each.sample_start) - 1].lost
        return _JSON.encode_lines(sorted(annotations, key=attrgetter("sample_start")))

    def _add(self, data: bytes) -> None:
        first, self.used = _start_of(data), True
        restarted = self._latest is not None and first < self._latest - _FURTHEST_BACK
        if self._size != self._written or restarted or self._lacks_room_for(data):
            self._begin()
        over = self._lines_back_to(first) if self._latest is not None and first < self._latest else b""
        if over:
            lines = [line[1:] for line in over.splitlines(keepends=True)] + data.splitlines(keepends=True)
            data = b"".join(sorted(lines, key=_start_of))
        lead = b"," if self._size > len(self._header) + len(over) + len(_END) else b" "
        self._put(lead + data[:-1].replace(b"\n", b"\n,") + b"\n" + _END, over + _END)
        self._written, self._latest = self._size, _start_of(data[data.rfind(b"\n", 0, -1) + 1 :])

    def _lines_back_to(self, sample: int) -> bytes:
        """The last lines of the file, with all that start after `sample` among them."""
        end, count = self._size - len(_END), 4096
        while end - count > len(self._header):
            lines = self._read(end - count, count).partition(b"\n")[2]
            if lines and _start_of(lines[1:]) <= sample:
                return lines
            count *= 4
        return self._read(len(self._header), end - len(self._header))
