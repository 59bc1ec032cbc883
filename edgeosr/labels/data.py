"""DATA, as every command takes it: recordings, folders and label tables."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from edgeosr.errors import InputError
from edgeosr.labels.columns import unit_named
from edgeosr.labels.finding import with_found_pulses
from edgeosr.labels.marks import class_name, marked, relabelled, warn_of_twins
from edgeosr.labels.opening import open_all
from edgeosr.labels.pairing import Pairing
from edgeosr.labels.placing import with_rows
from edgeosr.labels.reading import Reading
from edgeosr.labels.table import Row, Table, is_table
from edgeosr.labels.walking import Found, canonical, check_class_folder, walk
from edgeosr.recordings.recording import Recording

log = logging.getLogger(__name__)

WAYS_TO_LABEL = "give SigMF annotations with a core:label, one folder per class, a CSV of times, or a label vector"


class _Entry(NamedTuple):
    """`whole` is the class of the pulses that have no label: empty for none, or None to leave it to the folder."""

    found: Found
    recording: Recording
    source: str
    whole: str | None = None


def _gather(
    names: list[str], reading: Reading, table: str | None, only: Collection[str] | None
) -> tuple[list[Found], Pairing]:
    def wanted(each: Found) -> bool:
        return only is None or str(each.path) in only

    given = [Path(name) for name in names if is_table(Path(name), named=True)]
    found, met = walk([name for name in names if Path(name) not in given], bool(reading.stated.format))
    found = list(filter(wanted, found))
    pairing = Pairing([each.path for each in found], unit_named(reading.time_unit or ""))
    if table and not {each.path for each in found}.intersection(pairing.add_given(canonical(Path(table)), False)):
        raise InputError(f"--labels {table} names none of the recordings that were given; check its file column")
    more = [Found(path) for each in given for path in pairing.add_given(canonical(each), True)]
    for path in met:
        more += [Found(each) for each in pairing.add_met(path) if path.parent in each.parents]
    pairing.add_neighbours([each.path for each in found if not each.root])
    paths = {each.path for each in found}
    return found + [each for each in dict.fromkeys(more) if each.path not in paths and wanted(each)], pairing


def _entry(found: Found, recording: Recording, paired: tuple[Table, list[Row]] | None, source: str) -> _Entry:
    if not paired:
        return _Entry(found, relabelled(recording), source)
    table, rows = paired
    if len(recording.annotations):
        log.info("%s: the labels in %s are used in place of its own", found.path, table.path)
    if table.ending:
        return _Entry(found, with_rows(recording, table, rows), "a table", "" if table.has_labels else None)
    if other := next((row for row in rows if class_name(row.label) != class_name(rows[0].label)), None):
        raise InputError(
            f"{table.path}, line {other.line}: {found.path.name} already has the class {rows[0].label!r}; "
            "add columns such as 'start (s)' and 'end (s)' to say where each pulse is"
        )
    own = recording.annotations
    unlabelled = marked(recording, own["start"], own["count"], [""] * len(own))
    return _Entry(found, unlabelled, "a table", rows[0].label)


def _folder_classes(entries: list[_Entry], lone_folders: bool) -> Iterator[str | None]:
    """Folders that hold labelled pulses of other names are sites or days, and so are those beside them."""
    of_sites, with_more = set(), set()
    for (_, root, folder), recording, _, whole in entries:
        others = root and {*recording.labels, whole} - {None, "", class_name(folder or root.name)}
        if others and folder:
            of_sites.add(root)
        if others or folder:
            with_more.add(root)
    for _, root, folder in (entry.found for entry in entries):
        if root and lone_folders and root not in with_more:
            yield root.name
        else:
            yield None if root in of_sites else folder


def _with_classes(entries: list[_Entry], reading: Reading, lone_folders: bool) -> list[_Entry]:
    entries, folders, unsearched = list(entries), list(_folder_classes(entries, lone_folders)), defaultdict(list)
    for index, (entry, folder) in enumerate(zip(entries, folders, strict=True)):
        label = class_name((folder or "") if entry.whole is None else entry.whole)
        if entry.recording.labels or not label:
            continue
        if not entry.whole:
            check_class_folder(entry.found)
            entry = entry._replace(source="folder names")
        entries[index] = entry._replace(recording=relabelled(entry.recording, label))
        if not len(entry.recording.annotations):
            unsearched[label].append(index)
    for label, indices in unsearched.items():
        searched = with_found_pulses([entries[index].recording for index in indices], label, reading.max_gap_s)
        for index, recording in zip(indices, searched, strict=True):
            entries[index] = entries[index]._replace(recording=recording)
    return entries


def open_data(
    names: list[str], reading: Reading | None = None, *, lone_folders: bool = True, only: Collection[str] | None = None
) -> dict[Path, Recording]:
    """Each recording by its file, with whatever labels it has as its annotations.

    With `lone_folders`, a named folder that has no other labels is itself a class. `only` leaves other files unopened.
    """
    reading = reading or Reading()
    table = reading.labels if reading.labels and is_table(Path(reading.labels), named=True) else None
    found, pairing = _gather(names, reading, table, only)
    opened = open_all([each.path for each in found], reading.stated, None if table else reading.labels)
    entries = [
        _entry(each, recording, pairing.rows.get(each.path), source)
        for each, (recording, source) in zip(found, opened, strict=True)
    ]
    entries = _with_classes(entries, reading, lone_folders)
    if sources := Counter(entry.source for entry in entries if entry.recording.labels):
        log.info("labels: %s", "; ".join(f"{count:,} file(s) by {source}" for source, count in sources.items()))
    warn_of_twins({label for entry in entries for label in entry.recording.labels})
    return {entry.found.path: entry.recording for entry in entries}
