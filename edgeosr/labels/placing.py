"""From a table's rows to a recording's samples."""

import numpy as np

from edgeosr.errors import InputError
from edgeosr.labels.columns import SAMPLES, SECONDS
from edgeosr.labels.marks import in_file, marked
from edgeosr.labels.table import Row, Table
from edgeosr.recordings.recording import Recording


def _refusal(table: Table, row: Row, problem: str) -> InputError:
    return InputError(f"{table.path}, line {row.line}: {problem}")


def _in_samples(table: Table, row: Row, place: int, recording: Recording) -> float:
    number, typed = row.numbers[place], row.cells[place]
    counted = number.unit == SAMPLES
    value = number.value * (1 if counted else SECONDS[str(number.unit)] * recording.required_rate())
    if number.doubtful and table.decimal_mark not in (None, number.mark):
        value *= 1000
    elif number.doubtful and not table.decimal_mark:
        # A point in a file of commas is a decimal point, and no time lies past the recording's end.
        plain = (table.delimiter, number.mark) == (",", ".") or 1000 * value > recording.sample_count
        if counted or not plain:
            whole = typed.replace(str(number.mark), "")
            fix = f"write {whole} with no separator" + ("" if counted else ", or give it a fourth decimal place")
            raise _refusal(table, row, f"{typed} may be {number.value:g} or {1000 * number.value:g}; {fix}")
    if counted and abs(value - round(value)) > 1e-3:
        raise _refusal(table, row, f"{typed} is not a whole number of samples; round it, or correct the column's unit")
    return value


def _span(table: Table, row: Row, recording: Recording) -> tuple[float, float]:
    start, other = (_in_samples(table, row, place, recording) for place in (0, 1))
    if table.ending == "length":
        return start, start + other
    if other < start:
        raise _refusal(table, row, f"the end, {row.cells[1]}, is before the start, {row.cells[0]}; is it a length?")
    return start, other + (table.ending == "last" and row.numbers[1].unit == SAMPLES)


def with_rows(recording: Recording, table: Table, rows: list[Row]) -> Recording:
    """Times and sample numbers count from the recording's first sample, which is 0."""
    spans = np.rint([_span(table, row, recording) for row in rows]).clip(0, 2**60).astype(np.int64)
    starts, ends = in_file(recording, spans).T
    if (starts >= recording.sample_count).all():
        raise _refusal(
            table,
            rows[0],
            f"{rows[0].cells[0]} is past the end of {recording.path}, which has {recording.sample_count:,} samples, "
            "and so are all its other rows; check the unit, --rate and --format",
        )
    return marked(recording, starts, ends - starts, [row.label for row in rows])
