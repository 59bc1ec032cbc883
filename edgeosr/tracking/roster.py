"""The emitters that have been heard, so that one keeps its id, and is new only once."""

import math

import numpy as np

from edgeosr.wire.emitters import FREQUENCY_SHARE, WIDTH_RATIO, Emitter, Remembered

MAX_REMEMBERED = 10_000


class Roster:
    def __init__(self, remembered: Remembered) -> None:
        self._last_id, self._latest = remembered.last_id, {each.id: each for each in remembered.emitters}
        # Those that no train is following, with columns to search.
        self._absent = {each.id: self._place(each) for each in remembered.emitters}
        self._table: np.ndarray | None = None
        self.summaries = self.newcomers = 0

    @staticmethod
    def _place(emitter: Emitter) -> tuple[float, ...]:
        return emitter.id, emitter.frequency_hz, emitter.bandwidth_hz, math.log(emitter.width_s)

    def remembered(self) -> Remembered:
        """Any thread may call this."""
        return Remembered(1, self._last_id, list(self._latest.copy().values()))

    def identify(self, emitter: Emitter) -> tuple[int, bool]:
        """The id for a train that has just been confirmed, and whether it is new."""
        if self._table is None:
            self._table = np.array(list(self._absent.values())).reshape(-1, 4)
        ids, frequencies, bandwidths, widths = self._table.T
        apart = np.maximum(
            np.abs(frequencies - emitter.frequency_hz)
            / (FREQUENCY_SHARE * np.maximum(bandwidths, emitter.bandwidth_hz)),
            np.abs(widths - math.log(emitter.width_s)) / math.log(WIDTH_RATIO),
        )
        near = np.flatnonzero(apart < 1)
        for number in ids[near[np.argsort(apart[near])]].astype(int).tolist():
            if number in self._absent and self._latest[number].is_like(emitter.label, emitter.nearest):
                del self._absent[number]
                return number, False
        self._last_id, self.newcomers = self._last_id + 1, self.newcomers + 1
        return self._last_id, True

    def note(self, emitter: Emitter) -> None:
        self._latest.pop(emitter.id, None)
        self._latest[emitter.id] = emitter
        self.summaries += 1

    def lose(self, number: int) -> None:
        """Its train has made way for another."""
        self._absent[number], self._table = self._place(self._latest[number]), None
        while len(self._latest) > MAX_REMEMBERED:
            del (
                self._absent[oldest := next(each for each in self._latest if each in self._absent)],
                self._latest[oldest],
            )
