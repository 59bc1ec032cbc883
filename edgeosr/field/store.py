"""The pulses that the daemon has kept, their groups, and what the operator has said of them."""

import contextlib
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timezone

import msgspec
from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field.commands import GroupEntry, PulseEntry, Selection
from edgeosr.field.state import State, utc_text
from edgeosr.recordings.kept import KeptPulse, check_amount

FORMAT = 1
# Samples have a table of their own, so that sorting pulses does not read them.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE pulses (
    id INTEGER PRIMARY KEY AUTOINCREMENT, group_id INTEGER, boot INTEGER, sample INTEGER, time TEXT,
    frequency_hz REAL, width_s REAL, snr_db REAL, verdict TEXT, nearest TEXT, p_value REAL,
    label TEXT, rejected INTEGER DEFAULT 0, lot REAL, sampled INTEGER, size INTEGER
);
CREATE TABLE samples (id INTEGER PRIMARY KEY REFERENCES pulses ON DELETE CASCADE, embedding BLOB, pulse BLOB);
CREATE TABLE groups (
    id INTEGER PRIMARY KEY AUTOINCREMENT, heard INTEGER, first_seen REAL, last_seen REAL, bundle TEXT, centre BLOB
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ENTRIES = """SELECT id, group_id, boot, sample, time, frequency_hz, width_s, snr_db, verdict, nearest, p_value,
    label, rejected FROM pulses"""
_KEPT_GROUPS = "groups WHERE id IN (SELECT group_id FROM pulses)"
_PULSE = msgspec.msgpack.Decoder(KeptPulse)


class StoreFailure(InputError):
    """The disk is full or the file is damaged."""


def _passes(entry: PulseEntry, wanted: Selection) -> bool:
    return (
        (not wanted.band_hz or wanted.band_hz[0] <= entry.frequency_hz <= wanted.band_hz[1])
        and wanted.verdict in (None, entry.verdict)
        and wanted.nearest in (None, entry.nearest)
        and wanted.labelled in (None, entry.label)
    )


def _group_entry(number: int, heard: int, first_seen: float, last_seen: float, own: list[PulseEntry]) -> GroupEntry:
    first, last = (utc_text(datetime.fromtimestamp(each, timezone.utc)) for each in (first_seen, last_seen))
    frequencies, widths = [each.frequency_hz for each in own], [each.width_s for each in own]
    nearest = Counter(each.nearest for each in own).most_common(1)[0][0]
    label = next((each.label for each in reversed(own) if each.label), None)
    spans = (min(frequencies), max(frequencies)), (min(widths), max(widths))
    return GroupEntry(number, heard, len(own), first, last, *spans, nearest, label)


class PulseStore:
    """One transaction on the store. `opened` makes one."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def entries(self, where: str = "") -> list[PulseEntry]:
        rows = self.database.execute(f"{_ENTRIES} {where} ORDER BY id")
        return [PulseEntry(*row[:-1], bool(row[-1])) for row in rows]  # type: ignore[call-arg]

    def select(self, wanted: Selection) -> list[PulseEntry]:
        """Oldest first. A pulse or a group that is named and not there is an error; a range may have holes."""
        entries, singles = self.entries(), {first for first, last in wanted.ids if first == last}
        if absent := singles - {each.id for each in entries}:
            raise InputError(f"pulse {min(absent)} is not kept, or has made way for another; see `edgeosr pulses list`")
        if absent := set(wanted.groups) - {each.group for each in entries}:
            raise InputError(f"there is no group g{min(absent)}; see `edgeosr pulses list`")
        if wanted.ids or wanted.groups:
            ranges, groups = [each for each in wanted.ids if each[0] < each[1]], set(wanted.groups)
            entries = [
                each
                for each in entries
                if each.id in singles or each.group in groups or any(low <= each.id <= high for low, high in ranges)
            ]
        return [each for each in entries if _passes(each, wanted)][-(wanted.newest or 0) :]

    def some(self, wanted: Selection) -> list[PulseEntry]:
        if not (entries := self.select(wanted)):
            raise InputError("no kept pulse matches that; see `edgeosr pulses list`")
        return entries

    def pulses(self, entries: list[PulseEntry]) -> list[KeptPulse]:
        pulses, size = [], 0
        for entry in entries:
            (packed,) = self.database.execute("SELECT pulse FROM samples WHERE id = ?", [entry.id]).fetchone()
            check_amount(len(entries), size := size + len(packed))
            pulses.append(replace(_PULSE.decode(packed), label=entry.label))
        return pulses

    def groups(self, most: int = -1) -> list[GroupEntry]:
        """Those with kept pulses, the most heard first."""
        chosen, members = f"FROM {_KEPT_GROUPS} ORDER BY heard DESC, id LIMIT {most}", defaultdict(list)
        for entry in self.entries(f"WHERE group_id IN (SELECT id {chosen})"):
            members[entry.group].append(entry)
        rows = self.database.execute(f"SELECT id, heard, first_seen, last_seen {chosen}")
        return [_group_entry(*row, members[row[0]]) for row in rows]  # type: ignore[call-arg]

    def count_groups(self) -> int:
        return self.database.execute(f"SELECT count() FROM {_KEPT_GROUPS}").fetchone()[0]

    def mark(self, entries: list[PulseEntry], label: str | None, rejected: bool = False) -> None:
        rows = ((label, rejected, each.id) for each in entries)
        self.database.executemany("UPDATE pulses SET label = ?, rejected = ? WHERE id = ?", rows)


@contextlib.contextmanager
def opened(state: State, writing: bool = True) -> Iterator[PulseStore]:
    """All that is done within this is kept, or none of it."""
    path = state.made("pulses.sqlite")
    try:
        if not path.exists():
            path.touch(0o600)
        with contextlib.closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            if not (version := database.execute("PRAGMA user_version").fetchone()[0]):
                database.executescript(_SCHEMA)
            elif version != FORMAT:
                raise StoreFailure(f"{path} has format {version}, and this edgeosr reads {FORMAT}; upgrade edgeosr")
            begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
            database.executescript(f"PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF; {begin}")
            with database:
                yield PulseStore(database)
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise StoreFailure(f"{path} cannot be used ({error}); free some disk or, if it is damaged, move it") from None
