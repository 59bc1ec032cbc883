"""Reading a zip that may be hostile. Nothing is extracted, and no member unpacks past the size that it claims."""

import io
import os
import zipfile
from functools import partial
from pathlib import PureWindowsPath

MAX_BYTES, MAX_MEMBERS = 512 << 20, 256
_MAX_INDEX_BYTES, _PIECE_BYTES = 1 << 17, 1 << 16
_TOO_MANY = f"it has over {MAX_MEMBERS} members"


class ZipOnDisk(io.FileIO):
    """It refuses large reads, since zipfile reads the whole index at once and makes an object of every entry."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MAX_INDEX_BYTES:
            raise ValueError(_TOO_MANY)
        return super().read(size)


class Archive:
    """It raises ValueError for what is past a limit, and whatever zipfile does for damage."""

    def __init__(self, file: ZipOnDisk) -> None:
        size = os.fstat(file.fileno()).st_size
        self._zip = zipfile.ZipFile(file)
        self.names, members = self._zip.namelist(), self._zip.infolist()
        if len(members) > MAX_MEMBERS:
            raise ValueError(_TOO_MANY)
        if max(size, sum(each.file_size for each in members)) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the {MAX_BYTES >> 20} MB that a bundle may hold")
        if sum(each.compress_size for each in members) > size:
            raise ValueError("its members overlap")
        # No name is ever used as a path here, but the file may go on to a tool that would.
        for name in self.names:
            if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
                raise ValueError(f"its member {name[:80]!r} points outside its folder")

    def packed_bytes(self, name: str) -> int:
        return self._zip.getinfo(name).compress_size

    def read(self, name: str, most: int) -> bytes:
        member = self._zip.getinfo(name)
        if member.file_size > most:
            raise ValueError(f"{name[:80]!r} unpacks to more than the {most:,} bytes that it may")
        # zipfile puts no bound on what the other methods unpack, nor on a member that is read in one go.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name[:80]!r} is packed by a method other than deflate")
        content = io.BytesIO()
        with self._zip.open(member) as stream:
            content.writelines(iter(partial(stream.read, _PIECE_BYTES), b""))
        return content.getvalue()
