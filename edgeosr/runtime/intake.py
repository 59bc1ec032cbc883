"""The receiving stage: count what arrives, give it a time, and shed what there is no room for."""

import logging
import threading
import time
from typing import Literal

from edgeosr.dsp.inputs import NO_TIME, Chunk, CutPulses, Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.runtime.sources.host_clock import HostClock
from edgeosr.runtime.sources.opening import Source
from edgeosr.runtime.vitals import Vitals
from edgeosr.wire.status import Clock

log = logging.getLogger(__name__)

# After this long without samples, the pulses in hand are reported instead of waiting for the stream.
_SILENCE_S = 1.0
_LIVE_BYTES, _FILE_BYTES = 32 << 20, 4 << 20
_ITEM_BYTES, _ROOM_AGAIN = 1024, 0.5
# A source is reported after this long without samples. One that sends only pulses may simply have heard none.
_MISSING_S, _NO_PULSES_S = 5.0, 60.0


class Intake:
    def __init__(self, source: Source, counters: Counters) -> None:
        self.source, self._counters = source, counters
        self.queue: Mailbox[Input | Literal["silence", "wake"]] = Mailbox(_LIVE_BYTES if source.live else _FILE_BYTES)
        self.clock: Clock = "none"
        self.newest: Input | None = None
        self.vitals, self._host_clock = Vitals(), HostClock()
        self._heard_at, self._shedding, self._shed_when_asked = time.monotonic(), False, 0

    def expect_samples(self) -> None:
        """Silence is counted from now, so that a long start is not held against the source."""
        self._heard_at = time.monotonic()

    def input_trouble(self) -> str | None:
        if trouble := self.source.trouble():
            return trouble
        patience_s = _NO_PULSES_S if isinstance(self.newest, CutPulses) else _MISSING_S
        if time.monotonic() - self._heard_at < patience_s:
            return None
        return f"nothing has come from {self.source.name} {f'for over {patience_s:.0f} s' if self.newest else 'yet'}"

    def overload(self) -> str | None:
        """If any samples have been shed since the last call."""
        before, self._shed_when_asked = self._shed_when_asked, self._counters.samples_shed
        if before == self._shed_when_asked:
            return None
        return "the input is faster than this machine can follow; samples are shed and counted"

    def note_processed(self, item: Input) -> None:
        self._counters.samples_processed += len(item.values) // item.format.values_per_sample

    def receive(self, stop: threading.Event) -> None:
        """Until the source ends or `stop` is set; then, briefly, whatever a live source has already sent."""
        heard: float | None = None
        deadline = float("inf")
        for item in self.source.inputs:
            now = time.monotonic()
            if item:
                self._admit(item, now)
                heard = now
            elif self.source.live and heard and now - heard > _SILENCE_S:
                heard = None if self.queue.put("silence", _ITEM_BYTES, wait=False) else heard
            if stop.is_set():
                deadline = min(deadline, now + 0.2)
                if not item or not self.source.live or now > deadline:
                    break
        self.queue.close()

    def _admit(self, item: Input, now: float) -> None:
        counters = self._counters
        samples = len(item.values) // item.format.values_per_sample
        pulses = 0 if isinstance(item, Chunk) else len(item.places)
        counters.samples_in += samples
        counters.pulses_in += pulses
        if invalid := item.format.count_invalid(item.values):
            if not counters.samples_invalid:
                log.warning("the input has NaN, infinite or absurdly large samples; they are counted and read as zero")
            counters.samples_invalid += invalid
        if (item.time_ns if isinstance(item, Chunk) else item.places["time_ns"].min()) != NO_TIME:
            self.clock = "source"
        elif self.source.live:
            self.clock, item = "host", self._host_clock.stamp(item)
        self.newest = item
        if self.source.live:
            self.vitals.note_input(item, samples, now)
            self._heard_at = now
        # Shedding goes on until there is good room again, since every gap costs the pulses that it cuts.
        resting = self._shedding and self.queue.fullness > _ROOM_AGAIN
        size = item.values.nbytes + _ITEM_BYTES
        self._shedding = resting or not self.queue.put(item, size, wait=not self.source.live, since=now)
        if self._shedding:
            counters.samples_shed += samples
            counters.pulses_shed += pulses
