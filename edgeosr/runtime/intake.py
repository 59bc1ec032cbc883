"""The receiving stage: count what arrives, give it a time, and shed what there is no room for."""

import logging
import threading
import time
from typing import Literal

from edgeosr.dsp.inputs import NO_TIME, Chunk, Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.runtime.sources.host_clock import HostClock
from edgeosr.runtime.sources.opening import Source
from edgeosr.wire.status import Clock

log = logging.getLogger(__name__)

# After this long without samples, the pulses in hand are reported instead of waiting for the stream.
_SILENCE_S = 1.0
_LIVE_BYTES, _FILE_BYTES = 64 << 20, 8 << 20
_ITEM_BYTES = 1024


class Intake:
    def __init__(self, source: Source, counters: Counters) -> None:
        self.source, self._counters = source, counters
        self.queue: Mailbox[Input | Literal["silence", "wake"]] = Mailbox(_LIVE_BYTES if source.live else _FILE_BYTES)
        self.clock: Clock = "none"
        self.newest: Input | None = None
        self._host_clock = HostClock()

    def receive(self, stop: threading.Event) -> None:
        """Until the source ends or `stop` is set; then, briefly, whatever a live source has already sent."""
        heard: float | None = None
        deadline = float("inf")
        for item in self.source.inputs:
            now = time.monotonic()
            if item:
                self._admit(item)
                heard = now
            elif self.source.live and heard and now - heard > _SILENCE_S:
                heard = None if self.queue.put("silence", _ITEM_BYTES, wait=False) else heard
            if stop.is_set():
                deadline = min(deadline, now + 0.2)
                if not item or not self.source.live or now > deadline:
                    break
        self.queue.close()

    def _admit(self, item: Input) -> None:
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
        if not self.queue.put(item, item.values.nbytes + _ITEM_BYTES, wait=not self.source.live):
            if self.source.live and not counters.samples_shed:
                log.warning("the input is faster than this machine can follow; samples are shed and counted")
            counters.samples_shed += samples
            counters.pulses_shed += pulses
