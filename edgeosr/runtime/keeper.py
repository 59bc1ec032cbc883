"""The stage that groups unknown pulses, and keeps some pulses for the operator. It holds up no report."""

import logging
import math
import threading
import time
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.errors import InputError
from edgeosr.field import sampling, stored_groups
from edgeosr.field.scoring import score
from edgeosr.field.state import State
from edgeosr.field.store import opened
from edgeosr.openset.grouping import NO_GROUP, Grouper
from edgeosr.recognition.keeping import keep
from edgeosr.recognition.recogniser import Verdicts, cpu_recogniser
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.wire.records import format_times

log = logging.getLogger(__name__)

_QUEUED_BYTES, _PENDING_BYTES = 8 << 20, 4 << 20
_SAVE_EVERY_S = 30
# Whatever the traffic, a live daemon writes no more than this for long, after twice its cap at the start.
_BYTES_PER_S = 20_000


class _Batch(NamedTuple):
    verdicts: Verdicts
    lots: np.ndarray
    bundle: Bundle


class Keeper:
    """With a `lossless` input the judging thread waits for it; with a live one, what has no room is counted."""

    def __init__(self, state: State, cap_bytes: float, boot: int, counters: Counters, lossless: bool) -> None:
        self._state, self._cap, self._boot, self._counters, self._lossless = state, cap_bytes, boot, counters, lossless
        self._queue: Mailbox[_Batch] = Mailbox(_QUEUED_BYTES)
        self._lock, self._counting = threading.Lock(), threading.Lock()
        self._pending: list[sampling.Arrival] = []
        self._pending_bytes, self._allowance = 0, 2 * cap_bytes
        self._saved_at, self._unsaved = time.monotonic(), False
        self._grouper: Grouper | None = None
        self._bundle_id, self.warning = "", ""
        self._bars, self._lottery = sampling.Bars(math.inf, {}, 0), sampling.Lottery([], boot)
        try:
            with opened(state) as store:
                self._lottery, self._bars = (
                    sampling.Lottery(sampling.held_lots(store), boot),
                    sampling.evict(store, cap_bytes),
                )
        except (InputError, OSError) as error:
            self._fail(error)

    def offer(self, verdicts: Verdicts, bundle: Bundle) -> None:
        lots = self._lottery.draw(len(verdicts.known))
        if wanted := int(((lots < self._bars.sample) | ~verdicts.known).sum()):
            size = verdicts.embeddings.nbytes + sum(values.nbytes for _, values in verdicts.source.raw.pieces)
            if not self._queue.put(_Batch(verdicts, lots, bundle), size, wait=self._lossless):
                self._count_unkept(wanted)

    def work(self) -> None:
        """Until `close`."""
        while (batch := self._queue.get(_SAVE_EVERY_S)) or not self._queue.finished:
            with self._lock:
                if batch:
                    self._take(batch)
                    self._unsaved = True
                full = self._pending_bytes > min(_PENDING_BYTES, self._cap / 4)
                if full or (self._unsaved and time.monotonic() - self._saved_at > _SAVE_EVERY_S):
                    self._save()
        self.save()

    def close(self) -> None:
        self._queue.close()

    def save(self) -> None:
        """Any thread may call this. It first gives the batches in hand a moment to be taken."""
        self._queue.wait_until_empty(0.5)
        with self._lock:
            self._save()

    def _count_unkept(self, count: int) -> None:
        with self._counting:
            self._counters.pulses_unkept += count

    def _fail(self, error: Exception) -> None:
        if not self.warning:
            log.warning("no pulses can be kept, and they are counted instead: %s", error)
        self.warning = f"no pulses can be kept: {error}"

    def _take(self, batch: _Batch) -> None:
        verdicts, lots, bundle = batch
        groups = np.full(len(lots), NO_GROUP)
        strange = ~verdicts.known & np.isfinite(verdicts.scores) & np.isfinite(verdicts.embeddings).all(axis=1)
        if strange.any() and (grouper := self._grouper_for(bundle)):
            groups[strange] = grouper.assign(verdicts.embeddings[strange])
        self._counters.unknown_ungrouped += int((~verdicts.known & (groups == NO_GROUP)).sum())
        sampled = lots < self._bars.sample
        bars = [self._bars.groups.get(each, math.inf) if each else -math.inf for each in groups.tolist()]
        if not len(rows := np.flatnonzero(sampled | (lots < bars))):
            return
        pulses, labels = verdicts.pulses[rows], verdicts.policy.labels
        columns = (
            *([each or None for each in groups[rows].tolist()], [self._boot] * len(rows), pulses["sample"].tolist()),
            format_times(pulses["time_ns"]),
            *(
                pulses[name].round(places).tolist()
                for name, places in (("frequency_hz", 1), ("width_s", 12), ("snr_db", 1))
            ),
            ["known" if each else "unknown" for each in verdicts.known[rows].tolist()],
            [labels[each] for each in verdicts.nearest[rows].tolist()],
            *(verdicts.p_values[rows].round(7).tolist(), lots[rows].tolist(), sampled[rows].tolist()),
        )
        kept = keep(verdicts.source, verdicts.pulses, rows)
        for row, values, pulse in zip(rows.tolist(), zip(*columns, strict=True), kept, strict=True):
            if len(pulse.samples) > self._bars.largest or (self._allowance < 0 and not self._lossless):
                self._count_unkept(1)
                continue
            embedding = stored_groups.packed(verdicts.embeddings[row]) if groups[row] else b""
            self._pending.append(sampling.Arrival(values, embedding, msgspec.msgpack.encode(pulse)))
            self._pending_bytes += self._pending[-1].size

    def _grouper_for(self, bundle: Bundle) -> Grouper | None:
        if bundle.id != self._bundle_id:
            self._save()
            self._grouper, self._bundle_id = None, bundle.id
            scorer = cache(lambda: cpu_recogniser(bundle))
            try:
                with opened(self._state) as store:
                    self._grouper = stored_groups.load_groups(
                        store,
                        bundle.id,
                        bundle.references.group_width,
                        lambda pulses: score(scorer(), pulses).embeddings,
                    )
            except (InputError, OSError) as error:
                self._fail(error)
        return self._grouper

    def _save(self) -> None:
        pending, self._pending, now = self._pending, [], time.monotonic()
        earned = (now - self._saved_at) * _BYTES_PER_S
        self._allowance = min(self._allowance + earned, 2 * self._cap) - self._pending_bytes
        self._pending_bytes, self._saved_at, self._unsaved = 0, now, False
        try:
            with opened(self._state) as store:
                sampling.add_pulses(store, pending)
                if self._grouper:
                    stored_groups.save_groups(store, self._grouper, self._bundle_id)
                self._bars = sampling.evict(store, self._cap)
            if self.warning and not self._grouper:
                self._bundle_id = ""
            self.warning = ""
        except (InputError, OSError) as error:
            self._count_unkept(len(pending))
            self._fail(error)
