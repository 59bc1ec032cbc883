"""Which rows of which label table are about which recording."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from edgeosr.errors import InputError
from edgeosr.labels.table import NotLabels, Row, Table, is_table, read_table
from edgeosr.labels.walking import canonical
from edgeosr.recordings.opening import is_sigmf, looks_like_recording

log = logging.getLogger(__name__)

_OF_LABELS = re.compile(r"(^|[._ -])(labels?|annotations?|truth)$")


def _keys(path: Path | PureWindowsPath) -> set[str]:
    return {path.name.casefold(), path.stem.casefold()}


def _by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in dict.fromkeys(paths):
        for key in _keys(path):
            index[key].append(path)
    return index


def _subject(table: Path) -> str:
    """The recording that a table is named for; nothing for one such as labels.csv."""
    return _OF_LABELS.sub("", table.stem.casefold())


def _beside(table: Path) -> dict[str, list[Path]]:
    return _by_name(canonical(each) for each in sorted(table.parent.iterdir()) if looks_like_recording(each))


class Pairing:
    """`rows` grows as tables are offered. The first to speak of a recording keeps it."""

    def __init__(self, recordings: list[Path], unit: str | None) -> None:
        self.rows: dict[Path, tuple[Table, list[Row]]] = {}
        self._recordings, self._unit = recordings, unit
        self._known, self._named, self._read = set(recordings), _by_name(recordings), set[Path]()

    def _file_in(self, table: Table, cell: str, beside: dict[str, list[Path]]) -> Path | None:
        """By its path from the table's folder or else, as when it was written on another machine, by its name."""
        typed = PureWindowsPath(cell)
        path = table.path.parent / typed.as_posix()
        if len(cell) < 256 and "\0" not in cell and (path.is_file() or is_sigmf(path)):
            return canonical(path)
        name = typed.name.casefold().removesuffix(".sigmf-data")
        alike = self._named.get(name) or beside.get(name) or []
        alike = [each for each in alike if each.parent.name == typed.parent.name] or alike
        if len(alike) > 1:
            raise InputError(
                f"{table.path}, line {table.rows[cell][0].line}: {cell!r} may be {alike[0]} or {alike[1]}; "
                "write its path from the table's folder"
            )
        return alike[0] if alike else None

    def _pair_files(self, table: Table, strict: bool) -> list[Path]:
        paired: dict[Path, list[Row]] = defaultdict(list)
        beside = _beside(table.path)
        for cell, rows in table.rows.items():
            if path := self._file_in(table, cell, beside):
                paired[path] += rows
            elif strict:
                raise InputError(
                    f"{table.path}, line {rows[0].line}: there is no recording {cell!r}; "
                    "write its path from the table's folder, or give its folder too"
                )
        if lacking := sum(map(len, table.rows.values())) - sum(map(len, paired.values())):
            log.warning("%s: skipped %d rows about recordings that are not here", table.path, lacking)
        self.rows = {path: (table, rows) for path, rows in paired.items()} | self.rows
        return list(paired)

    def _namesakes(self, table: Path) -> list[Path]:
        return [each for each in self._named.get(_subject(table), []) if each.parent == table.parent]

    def add_given(self, path: Path, is_data: bool) -> list[Path]:
        """A table that the user named. Returns the recordings that it is about."""
        self._read.add(path)
        table = read_table(path, self._unit)
        if table.names_files:
            return self._pair_files(table, strict=is_data)
        alone = self._recordings if len(self._recordings) == 1 else []
        beside = _beside(path).get(_subject(path), []) if is_data else []
        about = self._namesakes(path) or self._named.get(_subject(path)) or beside or alone
        if not about:
            raise InputError(
                f"{path} does not say which recording it is about; "
                "give it with just one, name it after that one, or add a file column"
            )
        self.rows = dict.fromkeys(about, (table, table.rows[""])) | self.rows
        return about

    def add_met(self, path: Path) -> list[Path]:
        """A table that lay in a folder or beside a recording, and may be something else. Returns those it names."""
        if path in self._read:
            return []
        self._read.add(path)
        about = [each for each in self._namesakes(path) if each not in self.rows]
        try:
            table = read_table(path, self._unit)
        except NotLabels as error:
            if about or not _subject(path):
                raise
            log.info("skipped a file: %s", error)
            return []
        if table.is_report:
            log.info("skipped %s, which holds a model's verdicts; name it to have them taken as labels", path)
            return []
        if table.names_files:
            return self._pair_files(table, strict=False)
        if not about and not _subject(path):
            neighbours = {each for paths in _beside(path).values() for each in paths}
            about = list(neighbours) if len(neighbours) == 1 else []
        if not (about or self._namesakes(path)):
            log.warning("skipped %s: it has no file column, and is not named after a recording beside it", path)
        self.rows = dict.fromkeys(about, (table, table.rows[""])) | self.rows
        return []

    def add_neighbours(self, recordings: list[Path]) -> None:
        """The tables that lie beside these and are named after them, or just as labels.csv is."""
        for folder in dict.fromkeys(path.parent for path in recordings if path not in self.rows):
            tables = [each for each in sorted(folder.iterdir()) if is_table(each) and each.is_file()]
            for path in (*filter(self._namesakes, tables), *(each for each in tables if not _subject(each))):
                self.add_met(path)
