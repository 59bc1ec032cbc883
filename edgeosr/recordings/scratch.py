"""Compressed samples, unpacked once to a temporary file so that any part of them can be read in little memory."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from edgeosr.errors import InputError

PIECE_BYTES = 1 << 20


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(PIECE_BYTES), b"")


def _remove(name: str, owner: int) -> None:
    if os.getpid() == owner:  # Training's forked workers share the file.
        Path(name).unlink(missing_ok=True)


class Scratch:
    """The file lasts as long as this object. `size` is what `source` says that the pieces come to."""

    def __init__(self, pieces: Iterable[bytes], size: int, source: Path) -> None:
        folder = tempfile.gettempdir()
        no_room = f"{source} unpacks to {size / 1e6:,.0f} MB, too much for {folder}; set TMPDIR to a larger disk"
        if size > 0.9 * shutil.disk_usage(folder).free:
            raise InputError(no_room)
        with tempfile.NamedTemporaryFile(prefix="edgeosr-", delete=False) as file:
            self._name = file.name
            weakref.finalize(self, _remove, file.name, os.getpid())
            for piece in pieces:
                if file.tell() + len(piece) > size:
                    raise ValueError("it unpacks to more than it says")
                try:
                    file.write(piece)
                except OSError:
                    raise InputError(no_room) from None
            if file.tell() < size:
                raise ValueError("it unpacks to less than it says")

    def __fspath__(self) -> str:
        return self._name
