"""SigMF archives: a tar, which is read in place, or a compressed tar or a zip."""

import dataclasses
import itertools
import os
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edgeosr.errors import InputError
from edgeosr.recordings.damage import reading
from edgeosr.recordings.npy import locate_in_zip
from edgeosr.recordings.recording import Recording
from edgeosr.recordings.scratch import Scratch, pieces_of
from edgeosr.recordings.sigmf import DATA, META, MOST_METADATA_BYTES, Metadata, described, read_metadata
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import Run

ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
MAX_MEMBERS = 10_000


class _Member(NamedTuple):
    """`locate` gives a file that holds its bytes, and their offset there."""

    size: int
    locate: Callable[[], tuple[os.PathLike, int]]


def _tar_members(path: Path) -> dict[str, _Member]:
    plain = path.suffix.lower() == ".sigmf"

    def member(entry: tarfile.TarInfo) -> _Member:
        if plain and not entry.issparse():
            return _Member(entry.size, lambda: (path, entry.offset_data))
        # Coming back to it later would unpack everything before it a second time.
        unpacked = Scratch(pieces_of(tarfile.ExFileObject(archive, entry)), entry.size, path)
        return _Member(entry.size, lambda: (unpacked, 0))

    with tarfile.open(path, "r:" if plain else "r:*") as archive:
        entries = itertools.islice(archive, MAX_MEMBERS + 1)
        return {entry.name: member(entry) for entry in entries}


def _zip_members(path: Path) -> dict[str, _Member]:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    return {each.filename: _Member(each.file_size, partial(locate_in_zip, path, each)) for each in entries}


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
    if member.size > MOST_METADATA_BYTES:
        raise InputError(f"{path} has over {MOST_METADATA_BYTES >> 20} MB of metadata; split the recording")
    place, offset = member.locate()
    with Path(place).open("rb") as file:
        file.seek(offset)
        copy = Scratch([file.read(member.size)], member.size, path)
    try:
        return read_metadata(Path(copy))
    except InputError as error:
        raise InputError(str(error).replace(os.fspath(copy), f"the metadata in {path}")) from None


def read_archive(path: Path, stated: Stated) -> Recording:
    with reading(path, "a SigMF archive"):
        members = (_zip_members if path.suffix.lower() == ".zip" else _tar_members)(path)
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
