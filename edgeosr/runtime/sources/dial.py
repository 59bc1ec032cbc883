"""Where the receiver is tuned, as far as the daemon knows."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from edgeosr.recordings.opening import Stated


class Tuning(NamedTuple):
    rate: float | None = None
    frequency: float | None = None


class Dial:
    """It starts at the options. After that the latest word holds, whether the stream's or the operator's.

    `check` raises InputError for a tuning that the receiver cannot take.
    """

    def __init__(self, stated: Stated) -> None:
        self.options = self.tuning = Tuning(stated.rate, stated.frequency)
        self.check: Callable[[Tuning], None] = lambda _: None
        self._announced: dict[str, float] = {}
        self._lock = threading.Lock()

    def turn(self, **values: float | None) -> None:
        with self._lock:
            self.tuning = self.tuning._replace(**values)

    def announce(self, **values: float | None) -> None:
        """A stream that only repeats itself does not overrule the operator."""
        news = {name: value for name, value in values.items() if value not in (None, self._announced.get(name))}
        self._announced |= news
        self.turn(**news)

    def untold(self) -> dict[str, float | None]:
        """What it would show if the operator had said nothing; but a stream is never left without a rate."""
        return {"rate": self.options.rate or self.tuning.rate, "frequency": self.options.frequency} | self._announced
