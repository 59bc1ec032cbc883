"""Whether an output's reports are arriving, and if not, why."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from edgeosr.runtime.outputs.holdover import UNSURE_S

log = logging.getLogger(__name__)

_STALLED_S = 3.0


class Trouble:
    """The output's thread tells it what happens, and any may read `sentence`. An outage is logged at each end."""

    def __init__(self, name: str) -> None:
        self._name = "standard output" if name == "-" else name
        self._cause: str | None = None
        self._busy_since = self._well_at = math.inf

    @property
    def sentence(self) -> str | None:
        if cause := self._cause:
            return f"cannot write to {self._name}: {cause}"
        waited = time.monotonic() - self._busy_since
        return f"{self._name} has taken nothing for {waited:.0f} s" if waited > _STALLED_S else None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For a call that may never return."""
        self._busy_since = time.monotonic()
        try:
            yield
        finally:
            self._busy_since = math.inf

    def began(self, cause: str) -> None:
        if cause != self._cause:
            log.warning("cannot write to %s (%s); what it misses is held or counted", self._name, cause)
        self._cause, self._well_at = cause, math.inf

    def went_well(self, wrote: bool, certain: bool) -> None:
        """It is over once something has been written, and the link has had time to refuse it."""
        if not self._cause:
            return
        if wrote:
            self._well_at = min(self._well_at, time.monotonic() + (0 if certain else UNSURE_S))
        if time.monotonic() >= self._well_at:
            log.info("%s takes reports again", self._name)
            self._cause = None
