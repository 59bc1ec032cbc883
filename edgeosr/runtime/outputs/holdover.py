"""Events and emitter summaries that wait out a link's outage, and a restart during it."""

import contextlib
import logging
import time
from collections import Counter, deque
from operator import countOf
from pathlib import Path

import msgspec

from edgeosr.files import write_atomically
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.records import RECORD_TYPES, Event, Record, kind_of, to_lines

log = logging.getLogger(__name__)

# A link may tell of a loss this long after it took the record.
UNSURE_S = 1.0
# It is tried with one record when it has not failed for the first time, and with the rest after the second.
_QUIET_S, _PROBE_S = 1.5, 0.3
# The disk is written no faster than this; and for summaries alone, which the next ones replace, only this often.
_BYTES_PER_S, _SUMMARIES_EVERY_S = 20_000, 60.0
_HELD = msgspec.json.Decoder(Event | Emitter)


def _key(record: Record) -> tuple:
    return (record.boot, "emitter", record.id) if isinstance(record, Emitter) else (record.boot, "event", record.seq)


def _worth_holding(records: list[Record]) -> list[Record]:
    return [each for each in records if type(each) is Event or type(each) is Emitter]


class Holdover:
    """Only an emitter's latest summary is held. Past the cap, the oldest summaries go and then the oldest events.

    A record may be sent twice, since a link cannot say which of its last ones arrived.
    """

    def __init__(self, path: Path | None, cap_bytes: float) -> None:
        self._path, self._cap = path, cap_bytes
        self._unsure: deque[tuple[float, Record]] = deque()
        self._held: dict[str, dict[tuple, tuple[Record, int]]] = {"emitter": {}, "event": {}}
        self._size, self._saved_size, self._saved_at, self._save_at = 0, 0, float("-inf"), float("inf")
        self._try_at, self._probing = 0.0, False
        self.left_out: Counter[str] = Counter()
        try:
            if path and path.exists():
                self.hold([*_HELD.decode_lines(path.read_bytes())])
        except (OSError, msgspec.DecodeError) as error:
            log.warning("the reports that were waiting in %s are lost: %s", path, error)

    def __len__(self) -> int:
        return sum(map(len, self._held.values()))

    @property
    def busy(self) -> bool:
        """Whether `tend` has anything to do in time."""
        return bool(len(self) or self._unsure or self._save_at < float("inf"))

    def sent(self, records: list[Record], certain: bool) -> None:
        for record in _worth_holding(records):
            self._forget(kind_of(record), _key(record))
            if not certain:
                self._unsure.append((time.monotonic(), record))

    def failed(self) -> int:
        """The link has told of a loss, so what it took lately is held again. Returns how many records that is."""
        doubtful = [record for _, record in self._unsure]
        self._unsure.clear()
        self.hold(doubtful)
        self._try_at, self._probing = time.monotonic() + _QUIET_S, False
        return len(doubtful)

    def hold(self, records: list[Record]) -> None:
        for kind in ("pulse", "heartbeat"):
            self.left_out[kind] += countOf(map(type, records), RECORD_TYPES[kind])
        for record in _worth_holding(records):
            kind = kind_of(record)
            self._forget(kind, _key(record))
            self._held[kind][_key(record)] = record, (size := len(to_lines([record])))
            self._size += size
            self._plan_save(_SUMMARIES_EVERY_S if kind == "emitter" else 1.0)
        while self._size > self._cap:
            kind = "emitter" if self._held["emitter"] else "event"
            self._forget(kind, next(iter(self._held[kind])))

    def tend(self) -> list[Record]:
        """The records to try again now, which are held no longer."""
        now = time.monotonic()
        while self._unsure and now - self._unsure[0][0] > UNSURE_S:
            self._unsure.popleft()
        if now > self._save_at:
            self.save()
        if not len(self) or now < self._try_at:
            return []
        every = [(kind, key) for kind in ("event", "emitter") for key in self._held[kind]]
        trying = every if self._probing else every[:1]
        self._try_at, self._probing = now + _PROBE_S, not self._probing
        if len(trying) == len(every):
            self._plan_save(_SUMMARIES_EVERY_S)
        return [self._release(kind, key) for kind, key in trying]

    def save(self) -> None:
        held = [record for kind in self._held.values() for record, _ in kind.values()]
        self._saved_size, self._saved_at, self._save_at = self._size, time.monotonic(), float("inf")
        # On a full disk they are still held in memory.
        with contextlib.suppress(OSError):
            if self._path and held:
                write_atomically(self._path, to_lines(held))
            elif self._path:
                self._path.unlink(missing_ok=True)

    def _plan_save(self, after_s: float) -> None:
        soonest = self._saved_at + max(after_s, self._saved_size / _BYTES_PER_S)
        self._save_at = min(self._save_at, soonest)

    def _release(self, kind: str, key: tuple) -> Record:
        record, size = self._held[kind].pop(key)
        self._size -= size
        return record

    def _forget(self, kind: str, key: tuple) -> None:
        if key in self._held[kind]:
            self._release(kind, key)
            self.left_out[kind] += 1
