"""What all report files share, and those of JSON lines and of frames."""

import contextlib
import os
import re
import stat
from abc import abstractmethod
from contextlib import ExitStack
from io import FileIO
from pathlib import Path

from edgeosr.runtime.outputs.rotation import Rotation
from edgeosr.runtime.outputs.sinks import Sink, to_stuffed_frames, write_all
from edgeosr.wire.frames import MAGIC, Kind
from edgeosr.wire.records import Record, to_lines

_LONGEST_LINE = 1 << 16


class ReportFile(Sink):
    """It writes to whatever file has its name now, and leaves no part of a record behind when a write fails."""

    certain = gathers = True
    _flags, _header = os.O_RDWR | os.O_CREAT | os.O_APPEND, b""

    def __init__(self, path: Path, rotation: Rotation, stack: ExitStack) -> None:
        self._path, self._rotation = path, rotation
        self._open()
        stack.callback(lambda: self._file.close())

    def write(self, records: list[Record]) -> int:
        data = self._encode(records)
        if len(data) > self._rotation.part_bytes / 2 and (half := len(records) // 2):
            return self.write(records[:half]) + self.write(records[half:])
        self._follow()
        self._add(data)
        return len(data)

    @abstractmethod
    def _encode(self, records: list[Record]) -> bytes: ...

    @abstractmethod
    def _is_ours(self) -> bool:
        """Whether it begins as the files that this writes do."""

    def _add(self, data: bytes) -> None:
        if self._lacks_room_for(data):
            self._rotate()
        self._put(data if self._size else self._header + data)

    def _open(self) -> None:
        self._file = FileIO(self._path, "r+", opener=lambda path, _: os.open(path, self._flags, 0o666))
        self._opened = os.fstat(self._file.fileno())
        self._size, self._regular = self._opened.st_size, stat.S_ISREG(self._opened.st_mode)

    def _reopen(self) -> None:
        earlier = self._file
        self._open()
        earlier.close()

    def _follow(self) -> None:
        """Another program may have moved, deleted or emptied it."""
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(named := self._path.stat(), self._opened):
                self._size = named.st_size if self._regular else self._size
                return
        self._reopen()

    def _read(self, start: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, start) if self._size else b""

    def _unfinished_line(self) -> bytes:
        """A power cut may have left one, which must not spoil the next."""
        return self._read(max(self._size - _LONGEST_LINE, 0), _LONGEST_LINE).rpartition(b"\n")[2]

    def _lacks_room_for(self, data: bytes) -> bool:
        full = self._size + len(data) > self._rotation.part_bytes
        return full and self._size > len(self._header) and self._regular

    def _rotate(self) -> None:
        # One that was this large when it was opened was made under no such cap, and would be the next to go.
        ours = self._is_ours() and self._opened.st_size < self._rotation.cap / 2
        self._rotation.set_aside(self._path.resolve(), ours)
        self._reopen()

    def _put(self, data: bytes, over: bytes = b"") -> None:
        """At the end of the file, in place of its last bytes, which are `over`."""
        descriptor, start = self._file.fileno(), self._size - len(over)
        if not self._flags & os.O_APPEND:
            self._file.seek(start)
        try:
            write_all(descriptor, data)
        except OSError:
            if self._regular:
                with contextlib.suppress(OSError):
                    os.ftruncate(descriptor, self._size)
                    os.pwrite(descriptor, over, start)
            raise
        self._size = start + len(data)


class LinesFile(ReportFile):
    def __init__(self, path: Path, rotation: Rotation, stack: ExitStack) -> None:
        super().__init__(path, rotation, stack)
        if self._unfinished_line():
            self._put(b"\n")

    def _encode(self, records: list[Record]) -> bytes:
        return to_lines(records)

    def _is_ours(self) -> bool:
        return bool(re.match(rb'{"type":"[a-z]+","sensor":".*","boot":', self._read(0, 1024)))


class FramesFile(ReportFile):
    def _encode(self, records: list[Record]) -> bytes:
        return to_stuffed_frames(records)

    def _is_ours(self) -> bool:
        # A zero and COBS's first byte come before the frame. A file of samples begins alike, up to its kind.
        first = self._read(2, len(MAGIC) + 2)
        return first.startswith(MAGIC) and first[-1] in (Kind.REPORT, Kind.RECORD, Kind.EMITTER)
