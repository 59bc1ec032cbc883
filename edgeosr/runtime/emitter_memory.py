"""Keeping the roster of emitters on disk, so that a restart makes none of them new again."""

import contextlib
import logging
import time

from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.tracking.roster import Roster
from edgeosr.wire.emitters import Remembered

log = logging.getLogger(__name__)

# A newcomer is saved soon, though less soon the longer the list. Counts and levels can wait.
_NEWCOMER_S, _S_PER_EMITTER, _OTHERWISE_S = 1.0, 0.025, 3600.0


class EmitterMemory:
    """A recording starts with none, so that it gives the same reports every time."""

    def __init__(self, state: State, live: bool, kept: bool) -> None:
        self._state, self._live, self._kept = state, live, kept
        remembered = Remembered()
        try:
            remembered = state.emitters(live=True) if live else remembered
        except InputError as error:
            log.warning("%s; every emitter will be new again", error)
        self.roster = Roster(remembered)
        self._saved_at, self._saved_newcomers, self._saved_size = time.monotonic(), 0, len(remembered.emitters)

    def save_if_due(self) -> None:
        soon = self.roster.newcomers > self._saved_newcomers
        wait_s = _NEWCOMER_S + _S_PER_EMITTER * self._saved_size if soon else _OTHERWISE_S
        if time.monotonic() - self._saved_at > wait_s:
            self.save()

    def save(self) -> None:
        self._saved_at, self._saved_newcomers = time.monotonic(), self.roster.newcomers
        self._saved_size = len((remembered := self.roster.remembered()).emitters)
        # On a full disk they are still remembered until the daemon ends.
        with contextlib.suppress(OSError):
            if self._kept and self.roster.summaries:
                self._state.note_emitters(remembered, self._live)
