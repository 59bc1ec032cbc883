"""The groups of unknown pulses, into the store and out of it."""

from collections.abc import Callable, Sequence

import numpy as np

from edgeosr.field.commands import PulseEntry
from edgeosr.field.store import PulseStore
from edgeosr.openset.grouping import Group, Grouper
from edgeosr.openset.references import unit
from edgeosr.recordings.kept import KeptPulse

Embed = Callable[[Sequence[KeptPulse]], np.ndarray]


def packed(embedding: np.ndarray) -> bytes:
    return np.nan_to_num(unit(embedding)).astype("<f2").tobytes()


def _unpacked(content: bytes) -> np.ndarray:
    return np.frombuffer(content, "<f2").astype(np.float32)


def most_typical(store: PulseStore, group: int) -> PulseEntry:
    """Of the first pulses that a group has kept, the one nearest to its centre."""
    run = store.database.execute
    centre = np.frombuffer(run("SELECT centre FROM groups WHERE id = ?", [group]).fetchone()[0], "<f4")
    members = run("SELECT id, embedding FROM pulses JOIN samples USING (id) WHERE group_id = ? LIMIT 32", [group])
    number, _ = max(members, key=lambda member: _unpacked(member[1]) @ centre)
    return store.entries(f"WHERE id = {number}")[0]


def load_groups(store: PulseStore, bundle: str, width: float, embed: Embed) -> Grouper:
    """Each bundle has an embedding of its own, so under another a group is found again from its kept pulses."""
    run, groups = store.database.execute, []
    for number, centre, *facts, fitted_for in run(
        "SELECT id, centre, heard, first_seen, last_seen, bundle FROM groups"
    ).fetchall():
        if fitted_for == bundle:
            groups.append(Group(number, np.frombuffer(centre, "<f4"), *facts))
        elif members := store.entries(f"WHERE group_id = {number}"):
            embeddings = list(map(packed, embed(store.pulses(members))))
            for embedding, member in zip(embeddings, members, strict=True):
                run("UPDATE samples SET embedding = ? WHERE id = ?", (embedding, member.id))
            groups.append(Group(number, np.sum(list(map(_unpacked, embeddings)), axis=0), *facts))
    last_id = run("SELECT total(seq) FROM sqlite_sequence WHERE name = 'groups'").fetchone()[0]
    save_groups(store, grouper := Grouper(width, groups, int(last_id)), bundle)
    return grouper


def save_groups(store: PulseStore, grouper: Grouper, bundle: str) -> None:
    """Its groups become the only ones, and the pulses of one that has split go to the nearer part."""
    run = store.database.execute
    for old, new in grouper.splits:
        towards_new = unit(new.centre) - unit(old.centre)
        members = run("SELECT id, embedding FROM pulses JOIN samples USING (id) WHERE group_id = ?", [old.id])
        for number, embedding in members.fetchall():
            if _unpacked(embedding) @ towards_new > 0:
                run("UPDATE pulses SET group_id = ? WHERE id = ?", (new.id, number))
    grouper.splits.clear()
    held = {number: rest for number, *rest in run("SELECT id, heard, bundle FROM groups")}
    for each in grouper.groups:
        if held.pop(each.id, None) != [each.count, bundle]:
            row = each.id, each.count, each.first_seen, each.last_seen, bundle, each.centre.astype("<f4").tobytes()
            run("REPLACE INTO groups VALUES (?, ?, ?, ?, ?, ?)", row)
    for number in held:
        run("DELETE FROM groups WHERE id = ?", [number])
        run("UPDATE pulses SET group_id = NULL WHERE group_id = ?", [number])
