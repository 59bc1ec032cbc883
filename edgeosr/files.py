"""Typed reading and atomic writing of small files."""

import hashlib
import os
from importlib import resources
from pathlib import Path
from typing import TypeVar

import msgspec

from edgeosr.errors import InputError

T = TypeVar("T")


def read_document(path: Path, kind: type[T], what: str, *, toml: bool = False) -> T:
    """Read a JSON or TOML file as `kind`. `what` names it in the error. 100.0 and "100" both mean 100."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return (msgspec.toml.decode if toml else msgspec.json.decode)(text, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a valid {what}: {error}") from None


def shipped_folder(name: str) -> Path:
    """The build maps calibration/ and targets/ into the package; in a checkout they lie beside it."""
    package = Path(str(resources.files("edgeosr")))
    return package / name if (package / name).is_dir() else package.with_name(name)


def shipped_documents(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder(folder).glob("*.toml"))}


def read_named(name: str, folder: str, kind: type[T], what: str) -> T:
    """A shipped TOML file by its name, or the user's own by its path."""
    shipped = shipped_documents(folder)
    if name not in shipped and not Path(name).is_file():
        raise InputError(f"there is no {what} {name}; give a TOML file or one of {', '.join(shipped)}")
    return read_document(shipped.get(name, Path(name)), kind, what, toml=True)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, even if the power fails."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        _sync(path.parent.parent)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
