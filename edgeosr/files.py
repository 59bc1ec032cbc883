"""Typed reading and atomic writing of small files."""

import difflib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from importlib import resources
from pathlib import Path
from typing import TypeVar

import msgspec

from edgeosr.errors import InputError

T = TypeVar("T")

MOST_TOML_BYTES, MOST_JSON_BYTES = 256 << 10, 32 << 20
# The TOML parser's time and memory grow as the square of a dotted key's depth.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){32}""")
_TOML_EXAMPLES = 'key = 2.5e6 (a decimal point, no unit), key = "text", key = true or # a comment'


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that is not one of `choices`."""
    spellings = {choice.casefold(): choice for choice in choices}
    typed = wrong[:100].casefold()
    close = difflib.get_close_matches(typed, spellings, 1) or [each for each in spellings if typed in each]
    return f"did you mean {spellings[close[0]]}?" if close else f"choose from {', '.join(spellings.values())}"


def _keys(kind: msgspec.inspect.Type, table: str = "") -> Iterator[tuple[str, str]]:
    """Every key that a document may have, with the dotted name of its table."""
    for field in getattr(kind, "fields", ()):
        yield table, field.encode_name
        yield from _keys(field.type, f"{table}.{field.encode_name}".lstrip("."))
    for inner in (*getattr(kind, "types", ()), getattr(kind, "item_type", None), getattr(kind, "value_type", None)):
        if inner:
            yield from _keys(inner, table)


def _place(table: str) -> str:
    return f"under [{table}]" if table else "at the top, before any [table]"


def _unknown_key(key: str, table: str, kind: type) -> str:
    keys = list(_keys(msgspec.inspect.type_info(kind)))
    if homes := [home for home, name in keys if name == key]:
        return f"{key} is {_place(table)}, but belongs {_place(homes[0])}"
    advice = suggestion(key, (name for home, name in keys if home == table))
    return f"there is no key {key[:100]!r}{f' under [{table}]' if table else ''}; {advice}"


def _explained(error: Exception, text: str, kind: type) -> str:
    if unknown := re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$\.?(.*)`)?", str(error), re.DOTALL):
        return _unknown_key(unknown[1], re.sub(r"\[.*?\]", "", unknown[2] or ""), kind)
    if place := re.search(r"\(at line (\d+), column \d+\)$", str(error)):
        line = text.split("\n")[int(place[1]) - 1].strip()[:100]
        return f"{error} in {line!r}; write lines such as {_TOML_EXAMPLES}"
    return str(error)


def read_document(path: Path, kind: type[T], what: str, *, toml: bool = False, most: int = MOST_JSON_BYTES) -> T:
    """Read a JSON or TOML file as `kind`. `what` names it in the error. 100.0 and "100" both mean 100."""
    limit = MOST_TOML_BYTES if toml else most
    try:
        with path.open(encoding="utf-8-sig") as file:
            # A pipe has no size until it is read.
            if path.stat().st_size > limit or len(text := file.read(limit + 1 if toml else -1)) > limit:
                raise InputError(f"{path} is over {limit >> 10:,} KB, too large for a {what}; is it the right file?")
        if toml and _DEEP_KEY.search(text):
            raise RecursionError
        return (msgspec.toml.decode if toml else msgspec.json.decode)(text, type=kind, strict=False)
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text; save it as UTF-8"
    except RecursionError:
        problem = "it is nested too deeply; is it the right file?"
    except (msgspec.DecodeError, ValueError) as error:
        problem = _explained(error, text, kind)
    raise InputError(f"{path} is not a valid {what}: {problem}")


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
