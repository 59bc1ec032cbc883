"""The files behind the names that a user gives."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgeosr.errors import InputError
from edgeosr.labels.table import is_table
from edgeosr.recordings.opening import is_sigmf, looks_like_recording
from edgeosr.recordings.sigmf import DATA, META, sigmf_pair

log = logging.getLogger(__name__)

# With --format, these may be bare samples too.
_BARE_SUFFIXES = ("", ".bin", ".dat", ".data", ".pcm", ".s8", ".u8", ".s16", ".i16", ".f32", ".iq8", ".iq16", ".iq32")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_OUR_VERDICTS = b'"core:recorder":"edgeosr"'


class Found(NamedTuple):
    """`root` is the folder that was named, if the file lies in one; `folder` is the first below it on the way."""

    path: Path
    root: Path | None = None
    folder: str | None = None


def canonical(path: Path) -> Path:
    """One name for each recording. A link keeps its own, since that may give its format and its label table."""
    path = sigmf_pair(path)[0] if (path.suffix in (META, DATA) or not path.is_file()) and is_sigmf(path) else path
    return path.parent.resolve() / path.name


def _files_under(root: Path) -> Iterator[Path]:
    """Links are followed, each folder once."""
    seen = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _holds_verdicts(path: Path) -> bool:
    """The annotations that `run` writes are a model's opinion, and no labels."""
    if path.suffix != META:
        return False
    with path.open("rb") as file:
        return _OUR_VERDICTS in file.read(1024)


def _first_folder(root: Path, path: Path) -> str | None:
    return next(iter(path.relative_to(root).parts[:-1]), None)


def _walk(root: Path, bare: bool) -> tuple[list[Found], list[Path]]:
    recordings, tables, others = [], [], []
    for path in sorted(_files_under(root)):
        if is_table(path):
            tables.append(canonical(path))
        elif (looks_like_recording(path) or (bare and path.suffix.lower() in _BARE_SUFFIXES)) and path.is_file():
            if _holds_verdicts(path):
                log.info("skipped %s, which holds a model's verdicts; name it to have them taken as labels", path)
            else:
                recordings.append(Found(canonical(path), root, _first_folder(root, path)))
        elif path.suffix != DATA or not is_sigmf(path):
            others.append(path)
    # A class must not go missing for want of an option.
    used = {each.folder for each in recordings}
    for path in others:
        bare_alone = path.suffix and path.suffix.lower() in _BARE_SUFFIXES and _first_folder(root, path) not in used
        if not tables and (not used or (bare_alone and path.parent != root)):
            fix = "name it as DATA" if bare else "give --format and --rate"
            raise InputError(f"{path} is not named as a recording is; if it is one, {fix}, or else move it away")
    if not (recordings or tables):
        raise InputError(f"{root} holds no recordings; give a folder that does")
    if others:
        log.info(
            "%s: skipped %d files that are neither recordings nor tables by name, such as %s",
            root,
            len(others),
            others[0],
        )
    return recordings, tables


def check_class_folder(found: Found) -> None:
    if found.root and found.folder and found.folder.lower() in _SPLITS:
        folder = found.root / found.folder
        if found.path.parent != folder.resolve():
            raise InputError(f"{folder} seems to hold classes, and not to be one; give it in place of {found.root}")


def walk(names: list[str], bare: bool) -> tuple[list[Found], list[Path]]:
    """The recordings, each once, and the tables in the folders. `bare` says that a sample format was given."""
    recordings: dict[Path, Found] = {}
    tables: list[Path] = []
    for path in map(Path, names):
        if not (path.exists() or is_sigmf(path)):
            raise InputError(f"{path} does not exist; give recordings, folders of them, a label table or a recipe")
        inside, more = (
            _walk(path.resolve() if path.name in ("", "..") else path, bare)
            if path.is_dir()
            else ([Found(canonical(path))], [])
        )
        for each in inside:
            recordings.setdefault(each.path.resolve(), each)
        tables += more
    if odd := next((path for path, *_ in recordings.values() if re.search("[\ud800-\udfff]", str(path))), None):
        raise InputError(f"{str(odd)!a} has a name that is not UTF-8; rename it")
    return list(recordings.values()), list(dict.fromkeys(tables))
