"""A CSV of times or sample ranges, as people and spreadsheets save it."""

import csv
import io
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgeosr.errors import InputError
from edgeosr.labels.columns import SAMPLES, Column, columns_of, unit_named
from edgeosr.labels.numbers import Number, decimal_mark, parse_number

log = logging.getLogger(__name__)

MOST_BYTES = 64 << 20
_HEADER_WITHIN = 50
_ENDS = ("end", "last", "length")


class NotLabels(InputError):
    """The file is no label table at all."""


class Row(NamedTuple):
    """`numbers` are the start and then the end or length, as typed in `cells`. A row may name just a file's class."""

    line: int
    label: str
    numbers: list[Number]
    cells: list[str]


class Table(NamedTuple):
    """`rows` go by the file that they name, or by "" with no such column. `ending` is the second number's role."""

    path: Path
    delimiter: str
    decimal_mark: str | None
    ending: str | None
    rows: dict[str, list[Row]]
    has_labels: bool
    is_report: bool

    @property
    def names_files(self) -> bool:
        return "" not in self.rows


def is_table(path: Path, named: bool = False) -> bool:
    """A .txt file is one only if the user has `named` it."""
    return path.suffix.lower() in (".csv", ".tsv", *[".txt"] * named) and not path.is_dir()


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line on which it starts."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells
        line = reader.line_num + 1


def _is_header(columns: dict[str, Column]) -> bool:
    return any(role in columns for role in _ENDS) if "start" in columns else {"file", "label"} <= columns.keys()


def _header(path: Path, text: str) -> tuple[str, list[str], Iterator[tuple[int, list[str]]]]:
    """The delimiter, the header and the rows below it. Titles and notes may come first."""
    for delimiter in ",;\t|":
        lines = _lines(text, delimiter)
        for _, cells in itertools.islice(lines, _HEADER_WITHIN):
            if _is_header(columns_of(cells[:1000])):
                return delimiter, cells, lines
    raise NotLabels(
        f"{path} has no header that names a start column and an end or length column; "
        "begin it with a row such as: start (s),end (s),label"
    )


def _with_units(spans: list[Column], ending: str | None, stated_unit: str | None) -> list[Column]:
    """An end is in its start's unit. A length need not be, as with a time in seconds and a width in microseconds."""
    shared = next((column.unit for column in spans if column.unit), None)
    if ending == "length" and spans[0].unit != SAMPLES:
        shared = None
    return [column._replace(unit=column.unit or stated_unit or shared) for column in spans]


def _number(cell: str, column: Column, path: Path, line: int) -> Number:
    if not (number := parse_number(cell)) or number.value > 2**60:
        raise InputError(
            f"{path}, line {line}: {column.title} is {cell[:60]!r}, which is not a number from 0 up; "
            "correct it, or delete the row"
        )
    if not (number.unit or column.unit):
        raise InputError(
            f"{path}: the column {column.title!r} has no unit; name one in its header, as in "
            f"'{column.title} (ms)', or give --time-unit s, ms, us, ns or samples"
        )
    return number if number.unit else Number(number.value, column.unit, number.mark, number.doubtful)


def _parse(path: Path, text: str, stated_unit: str | None) -> Table:
    delimiter, header, lines = _header(path, text)
    columns = columns_of(header[:1000])
    ending = next((role for role in _ENDS if role in columns), None) if "start" in columns else None
    if not ending and (stray := next((columns[role] for role in _ENDS if role in columns), None)):
        raise InputError(f"{path} has the column {stray.title!r}, but none such as 'start (s)'; add one, or remove it")
    spans = [columns["start"], columns[ending]] if ending else []
    for below in itertools.islice(lines, 1):
        units = [unit_named("".join(below[1][column.place :][:1])) for column in spans]
        if any(units):
            spans = [column._replace(unit=unit or column.unit) for column, unit in zip(spans, units, strict=True)]
        else:
            lines = itertools.chain([below], lines)
    if "label" not in columns:
        log.warning("%s has no column named label or class, so it gives only where the pulses are", path)
    spans, rows = _with_units(spans, ending, stated_unit), defaultdict(list)
    for line, cells in lines:
        if cells[0].startswith(("#", "```")) and not any(cells[1:]):
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: there are more cells than the header's {len(header)}; "
                f"put quotes round any value with a {delimiter!r} in it"
            )
        cells += [""] * (len(header) - len(cells))
        label, file = (cells[columns[role].place] if role in columns else "" for role in ("label", "file"))
        if "\n" in label:
            raise InputError(f"{path}, line {line}: the label runs on to the next line; close its quote, or join it up")
        if "file" in columns and not file:
            raise InputError(f"{path}, line {line}: {columns['file'].title} is empty; name the recording in every row")
        typed = [cells[column.place] for column in spans]
        numbers = [_number(cell, column, path, line) for cell, column in zip(typed, spans, strict=True)]
        rows[file].append(Row(line, label, numbers, typed))
    if not rows:
        raise InputError(f"{path} has no rows below its header; add one for each pulse")
    mark = decimal_mark(number for each in rows.values() for row in each for number in row.numbers)
    return Table(path, delimiter, mark, ending, dict(rows), "label" in columns, {"verdict", "p_value"} <= set(header))


def read_table(path: Path, stated_unit: str | None) -> Table:
    """`stated_unit` is for columns that name none."""
    if path.stat().st_size > MOST_BYTES:
        raise NotLabels(f"{path} is over {MOST_BYTES >> 20} MB, too large for a label table; split it")
    try:
        return _parse(path, path.read_text(encoding="utf-8-sig"), stated_unit)
    except UnicodeDecodeError:
        raise NotLabels(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise NotLabels(f"{path} is not a CSV file: {error}; look for a quote that is not closed") from None
