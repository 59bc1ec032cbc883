"""The groups of unknown pulses, as the page shows them."""

import threading
import time

from msgspec import Struct

from edgeosr.field.commands import GroupEntry
from edgeosr.field.state import State
from edgeosr.field.store import StoreFailure, opened
from edgeosr.field.stored_groups import most_typical
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.web.spectra import Picture, picture

_MOST_SHOWN, _FRESH_S = 12, 3


class Gallery(Struct, frozen=True):
    """The most heard of `total` groups, each with the picture of a typical pulse. `note` says why there are none."""

    total: int = 0
    groups: list[tuple[GroupEntry, Picture]] = []
    note: str | None = None


class Groups:
    """Any thread may call it. The store is read at most every few seconds, and a pulse is drawn once."""

    def __init__(self, state: State, daemon: Daemon) -> None:
        self._state, self._daemon, self._lock = state, daemon, threading.Lock()
        self._gallery, self._read_s, self._saved_at_count = Gallery(), -float("inf"), 0
        self._pictures: dict[int, Picture] = {}

    def gallery(self) -> Gallery:
        if not (keeper := self._daemon.keeper):
            return Gallery(note="This daemon keeps no pulses, so it makes no groups")
        with self._lock:
            if time.monotonic() - self._read_s > _FRESH_S:
                # The keeper writes seldom, to spare the disk. It is hurried only while the store is far behind.
                if (unknown := self._daemon.status().counters["unknown"]) > 2 * self._saved_at_count:
                    keeper.save()
                    self._saved_at_count = unknown
                try:
                    self._gallery = self._read()
                except (StoreFailure, OSError) as error:
                    self._gallery = Gallery(note=str(error))
                self._read_s = time.monotonic()
            return self._gallery

    def _read(self) -> Gallery:
        with opened(self._state, writing=False) as store:
            total, groups = store.count_groups(), store.groups(_MOST_SHOWN)
            typical = [most_typical(store, each.id) for each in groups]
            new = [each for each in typical if each.id not in self._pictures]
            pulses = store.pulses(new)
        drawn = {entry.id: picture(pulse, entry.frequency_hz) for entry, pulse in zip(new, pulses, strict=True)}
        self._pictures = {each.id: drawn.get(each.id) or self._pictures[each.id] for each in typical}
        return Gallery(total, list(zip(groups, self._pictures.values(), strict=True)))
