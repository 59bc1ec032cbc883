"""Sorting unknown pulses into groups of like waveform, as they come."""

import time
from dataclasses import dataclass, field

import numpy as np

from edgeosr.openset.references import unit

MAX_GROUPS, NO_GROUP = 256, 0
# A centre is the mean of about this many of its latest pulses, so that it follows a slow change.
_MEMORY = 500
# With every place taken, a group gives way to a new one only this often, or noise would wear out the disk.
_REPLACE_EVERY_S = 5.0
# A group's latest pulses are looked over whenever it has doubled, and then after every so many.
_FIRST_REVIEW, _REVIEW_EVERY, _REVIEWED = 12, 256, 48
# Two halves part when each has this many, and their squared distance is this many times their own squared spread.
_FEWEST_APART, _PLAINLY_APART = 5, 2.0
# One emitter's pulses are much alike. Its group narrows to this many times their spread, but no further than this.
_SPREADS, _NARROWEST = 8, 0.05


@dataclass
class Group:
    """`centre` is the sum of its pulses' unit embeddings, with the older ones faded. The last three are not stored."""

    id: int
    centre: np.ndarray
    count: int = 0
    first_seen: float = 0.0
    last_seen: float = 0.0
    width: float = np.inf
    latest: list[np.ndarray] = field(default_factory=list)
    until_review: int = _FIRST_REVIEW


def _smaller_half(rows: np.ndarray) -> np.ndarray | None:
    """By two-means, if the rows plainly have two."""
    offsets = rows - rows.mean(axis=0)
    side = np.linalg.eigh(offsets @ offsets.T)[1][:, -1] > 0
    for _ in range(3):
        if min(side.sum(), (~side).sum()) < _FEWEST_APART:
            return None
        centres = np.array([rows[~side].mean(axis=0), rows[side].mean(axis=0)])
        squares = np.square(rows[:, None] - centres).sum(axis=2)
        side = squares[:, 1] < squares[:, 0]
    apart = np.square(centres[0] - centres[1]).sum() > _PLAINLY_APART * squares.min(axis=1).mean()
    return (side if 2 * side.sum() < len(side) else ~side) if apart and 0 < side.sum() < len(side) else None


class Grouper:
    """A pulse joins the nearest group within `width`, in cosine distance, or else starts one. Ids are never reused.

    A group that turns out to hold two waveforms gives the rarer a new id. `splits` gets both, for the caller to clear.
    """

    def __init__(self, width: float, groups: list[Group], last_id: int) -> None:
        self._width, self.groups, self._last_id = width, groups, last_id
        self._replaced = -np.inf
        self.splits: list[tuple[Group, Group]] = []

    def assign(self, embeddings: np.ndarray) -> np.ndarray:
        # A few at a time, so that a group narrows or splits early in a large batch.
        parts = np.split(unit(embeddings), range(_REVIEWED, len(embeddings), _REVIEWED))
        return np.concatenate([self._assign(rows, time.time()) for rows in parts])

    def _assign(self, rows: np.ndarray, now: float) -> np.ndarray:
        ids = np.full(len(rows), NO_GROUP)
        if self.groups:
            distances = 1 - rows @ unit(np.array([group.centre for group in self.groups])).T
            distances[distances > np.minimum([group.width for group in self.groups], self._width)] = np.inf
            nearest = np.array([group.id for group in self.groups])[distances.argmin(axis=1)]
            ids = np.where(np.isfinite(distances.min(axis=1)), nearest, NO_GROUP)
        while (waiting := np.flatnonzero(ids == NO_GROUP)).size and self._make_room(ids, now):
            group = self._add(0 * rows[0], 0, now, now)
            ids[waiting[rows[waiting] @ rows[waiting[0]] >= 1 - self._width]] = ids[waiting[0]] = group.id
        present = set(ids.tolist())
        for group in [each for each in self.groups if each.id in present]:
            own = rows[ids == group.id]
            group.centre = group.centre * np.float32(np.exp(-len(own) / _MEMORY)) + own.sum(axis=0)
            group.count, group.last_seen = group.count + len(own), now
            group.latest = [*group.latest, *own.astype(np.float16)][-_REVIEWED:]
            group.until_review -= len(own)
            if group.until_review <= 0:
                self._review(group)
        return ids

    def _add(self, centre: np.ndarray, count: int, first_seen: float, last_seen: float) -> Group:
        self._last_id += 1
        self.groups.append(Group(self._last_id, centre, count, first_seen, last_seen))
        return self.groups[-1]

    def _review(self, group: Group) -> None:
        rows, group.until_review = np.array(group.latest, np.float32), min(group.count, _REVIEW_EVERY)
        if len(self.groups) >= MAX_GROUPS or (leaving := _smaller_half(rows)) is None:
            group.width = max(_SPREADS * float(np.median(1 - rows @ unit(group.centre))), _NARROWEST)
            return
        # Its earlier pulses are taken to have been mixed as these are, as far back as its centre remembers.
        count = round(min(group.count, _MEMORY) * leaving.mean())
        new = self._add(rows[leaving].sum(axis=0), count, group.last_seen, group.last_seen)
        group.centre, group.count = rows[~leaving].sum(axis=0), group.count - count
        self.splits.append((group, new))
        for each, own in ((group, rows[~leaving]), (new, rows[leaving])):
            each.latest = list(own.astype(np.float16))
            self._review(each)

    def _make_room(self, in_use: np.ndarray, now: float) -> bool:
        if len(self.groups) < MAX_GROUPS:
            return True
        if time.monotonic() - self._replaced < _REPLACE_EVERY_S:
            return False
        present = set(in_use.tolist())
        if not (idle := [group for group in self.groups if group.id not in present]):
            return False
        self._replaced = time.monotonic()
        # A day's silence counts as much as having half the pulses.
        weakest = min(idle, key=lambda group: group.count / (1 + max(now - group.last_seen, 0) / 86400))
        self.groups = [group for group in self.groups if group is not weakest]
        return True
