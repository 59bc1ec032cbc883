"""SigMF archives: a tar, which is read in place, or a compressed tar or a zip."""

import dataclasses
import os
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from edgeosr.errors import InputError
from edgeosr.files import MOST_JSON_BYTES
from edgeosr.recordings.damage import reading
from edgeosr.recordings.npy import locate_in_zip
from edgeosr.recordings.recording import Recording
from edgeosr.recordings.scratch import Scratch, pieces_of
from edgeosr.recordings.sigmf import DATA, META, Metadata, described, read_metadata
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import Run

ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
MAX_MEMBERS = 10_000


class _Member(NamedTuple):
    """`locate` gives a file that holds its bytes, and their offset there."""

    size: int
    open: Callable[[], IO[bytes]]
    locate: Callable[[], tuple[os.PathLike, int]]


def _tar_members(path: Path, stack: ExitStack) -> dict[str, _Member]:
    plain = path.suffix.lower() == ".sigmf"
    archive = stack.enter_context(tarfile.open(path, "r:" if plain else "r:*"))

    def member(entry: tarfile.TarInfo) -> _Member:
        def open_it() -> IO[bytes]:
            return tarfile.ExFileObject(archive, entry)

        def locate() -> tuple[os.PathLike, int]:
            if plain and not entry.issparse():
                return path, entry.offset_data
            return Scratch(pieces_of(open_it()), entry.size, path), 0

        return _Member(entry.size, open_it, locate)

    entries = zip(range(MAX_MEMBERS + 1), archive, strict=False)
    return {entry.name + ("" if entry.isfile() else "/"): member(entry) for _, entry in entries}


def _zip_members(path: Path, stack: ExitStack) -> dict[str, _Member]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def member(entry: zipfile.ZipInfo) -> _Member:
        return _Member(entry.file_size, lambda: archive.open(entry), lambda: locate_in_zip(path, entry))

    return {entry.filename: member(entry) for entry in archive.infolist()}


def _chosen(path: Path, names: list[str], wanted: str | None) -> str:
    # macOS adds a hidden twin of each file.
    metas = [PurePosixPath(name) for name in names if name.endswith(META) and not Path(name).name.startswith("._")]
    matching = [each for each in metas if wanted in (None, each.stem, str(each.with_suffix("")))]
    if len(matching) == 1:
        return next(name for name in names if PurePosixPath(name) == matching[0])
    if not metas:
        raise InputError(f"{path} holds no {META} file; is it cut short, or another kind of archive?")
    held = ", ".join(repr(str(each.with_suffix(""))) for each in metas[:12])
    raise InputError(f"{path} holds {len(metas)} recordings; give --variable one of {held}")


def _metadata(path: Path, member: _Member) -> Metadata:
    if member.size > MOST_JSON_BYTES:
        raise InputError(f"{path} has over {MOST_JSON_BYTES >> 20} MB of metadata; split the recording")
    copy = Scratch(pieces_of(member.open()), member.size, path)
    try:
        return read_metadata(Path(copy))
    except InputError as error:
        raise InputError(str(error).replace(os.fspath(copy), f"the metadata in {path}")) from None


def read_archive(path: Path, stated: Stated) -> Recording:
    with reading(path, "a SigMF archive"), ExitStack() as stack:
        members = (_zip_members if path.suffix.lower() == ".zip" else _tar_members)(path, stack)
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{path} holds over {MAX_MEMBERS:,} files; unpack it, and give those")
        name = _chosen(path, list(members), stated.variable)
        metadata, (folder, slash, _) = _metadata(path, members[name]), name.rpartition("/")
        dataset = metadata.header.dataset
        data_name = folder + slash + Path(dataset).name if dataset else name.removesuffix(META) + DATA
        if data_name not in members:
            raise InputError(f"{path} lacks {data_name!r}, which holds its samples; is it cut short?")
        place, offset = members[data_name].locate()
    recording = described(metadata, path, place, Run(offset, members[data_name].size), stated)
    return dataclasses.replace(recording, path=path)
