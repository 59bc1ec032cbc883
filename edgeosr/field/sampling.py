"""Which pulses are worth their room on disk.

Each pulse draws a lot, and the lowest are kept: of all pulses, which gives a random sample, and of each group of
unknown ones, which gives a varied sample. Lots fall slowly with time, so both follow the site.
"""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgeosr.field.store import PulseStore

SAMPLE_PULSES, GROUP_PULSES = 2000, 32
# A pulse's chance falls by e in this time. It sets the steady rate of writing: one sample's worth as often.
_MEMORY_S = 6 * 3600
# What a pulse costs beyond its bytes, and the share of the cap that the database's pages are sure to hold.
_ROW_BYTES, _PACKING = 1024, 0.75
_NEARLY_FULL = 0.9
_FREE = "label IS NULL AND NOT rejected"


class Bars(NamedTuple):
    """The lots that a pulse must get under, for the sample and for each full group; and the most bytes it may have."""

    sample: float
    groups: dict[int, float]
    largest: float


class Arrival(NamedTuple):
    """`columns` are `group_id` to `p_value`, and then `lot` and `sampled`. Only a group's has an `embedding`."""

    columns: tuple
    embedding: bytes
    pulse: bytes

    @property
    def size(self) -> int:
        return len(self.pulse) + len(self.embedding) + _ROW_BYTES


class Lottery:
    """At first a new pulse stands level with those held, however many those were picked from."""

    def __init__(self, held: list[float], seed: int) -> None:
        self._level = float(np.median(held)) - math.log(math.log(2)) if held else 0.0
        self._started, self._rng = time.monotonic(), np.random.default_rng(seed)

    def draw(self, count: int) -> np.ndarray:
        return self._level - self._rng.gumbel(size=count) - (time.monotonic() - self._started) / _MEMORY_S


def held_lots(store: PulseStore) -> list[float]:
    return [lot for (lot,) in store.database.execute(f"SELECT lot FROM pulses WHERE sampled AND {_FREE}")]


def add_pulses(store: PulseStore, rows: Iterable[Arrival]) -> None:
    columns = (
        "group_id, boot, sample, time, frequency_hz, width_s, snr_db, verdict, nearest, p_value, lot, sampled, size"
    )
    for row in rows:
        added = store.database.execute(
            f"INSERT INTO pulses ({columns}) VALUES (?{', ?' * 12})", (*row.columns, row.size)
        )
        store.database.execute("INSERT INTO samples VALUES (?, ?, ?)", (added.lastrowid, row.embedding, row.pulse))


def evict(store: PulseStore, cap_bytes: float) -> Bars:
    """What the operator has marked always stays. The sample and the groups each get half of the room that is left."""
    run = store.database.execute
    marked, centres = (
        run(f"SELECT total({size}) FROM {rows}").fetchone()[0]
        for size, rows in (("size", f"pulses WHERE NOT ({_FREE})"), ("length(centre)", "groups"))
    )
    half = max(_PACKING * cap_bytes - marked - centres, 0) / 2
    run(
        f"""UPDATE pulses SET sampled = 0 WHERE id IN (SELECT id FROM (
            SELECT id, row_number() OVER lots AS place, sum(size) OVER lots AS bytes FROM pulses
            WHERE sampled AND {_FREE} WINDOW lots AS (ORDER BY lot)) WHERE place > ? OR bytes > ?)""",
        (SAMPLE_PULSES, half),
    )
    # Every group keeps its first pulse before any keeps its second.
    run(
        f"""CREATE TEMPORARY TABLE varied AS SELECT * FROM (
            SELECT *, sum(size) OVER (ORDER BY place, lot) AS bytes FROM (
                SELECT id, group_id, lot, size, row_number() OVER (PARTITION BY group_id ORDER BY lot) AS place
                FROM pulses WHERE {_FREE} AND group_id IN (SELECT id FROM groups))) WHERE place <= ? AND bytes <= ?""",
        (GROUP_PULSES, half),
    )
    run(f"DELETE FROM pulses WHERE {_FREE} AND NOT sampled AND id NOT IN (SELECT id FROM varied)")
    count, size, highest = run(
        f"SELECT count(), total(size), max(lot) FROM pulses WHERE sampled AND {_FREE}"
    ).fetchone()
    full = count >= SAMPLE_PULSES or (count and size >= _NEARLY_FULL * half)
    depth, size = run("SELECT max(place), total(size) FROM varied").fetchone()
    depth = depth - 1 if depth and size >= _NEARLY_FULL * half else GROUP_PULSES
    groups = dict(run("SELECT group_id, max(lot) FROM varied GROUP BY group_id HAVING count() >= ?", [depth]))
    run("DROP TABLE varied")
    # Free pages are used again, and are given back only past the cap, since moving them trebles the writing.
    pages, free, page_bytes = (
        run(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    for _ in range(min(free, math.ceil(pages - cap_bytes / page_bytes))):
        run("PRAGMA incremental_vacuum(1)").fetchall()
    return Bars(highest if full else math.inf, groups, (1 - _NEARLY_FULL) * half)
