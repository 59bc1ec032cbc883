"""The running daemon, as commands and installs see it."""

import logging
import time

from edgeosr.bundle.file import Bundle
from edgeosr.field.commands import Tuned
from edgeosr.field.fitting import Fitter
from edgeosr.field.state import State
from edgeosr.openset.policy import Policy
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.sources.retuning import retune
from edgeosr.selection.chooser import Chooser
from edgeosr.selection.records import Choice
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.status import Status

log = logging.getLogger(__name__)

# A bundle has proved itself when it has been judging pulses for the first time, or has waited the second for any.
_JUDGING_S, _WAITING_S = 2.0, 60.0


class RunningHost:
    """A `pinned` daemon was told its bundle, and keeps to it whatever is installed."""

    def __init__(self, state: State, daemon: Daemon, chooser: Chooser, pinned: bool) -> None:
        self._state, self._daemon, self._chooser, self._pinned = state, daemon, chooser, pinned
        self._proved_at = self._judged_before = float("inf")

    def begin_with(self, bundle: Bundle) -> Choice:
        recogniser, choice = self._chooser.open(bundle)
        self.fitter = self._fitter(recogniser)
        with self.fitter.working():
            recogniser.policy = self.fitter.policy(self._state.thresholds())
        self._daemon.begin_with(recogniser)
        self._begin_trial()
        return choice

    def fitter_for(self, bundle: Bundle) -> Fitter:
        """The bundle is tested here as it would be run, so one that cannot run is refused before anything changes."""
        recogniser, _ = self._chooser.open(bundle)
        recogniser.backend.close()
        return self._fitter(recogniser)

    def status(self) -> Status:
        return self._daemon.status()

    def emitters(self) -> list[Emitter]:
        return self._daemon.tracker.roster.remembered().emitters

    def save_pulses(self) -> None:
        if self._daemon.keeper:
            self._daemon.keeper.save()

    def use(self, policy: Policy) -> bool:
        self._daemon.recogniser.policy = policy
        thresholds = policy.thresholds
        self._daemon.tell("thresholds", f"version {thresholds.version}: {thresholds.change}, by {thresholds.origin}")
        return True

    def switch(self, fitter: Fitter, policy: Policy) -> None:
        if self._pinned or fitter.bundle.id == self.fitter.bundle.id:
            return
        successor, choice = self._chooser.open(fitter.bundle)
        if successor.backend.precision != fitter.precision:
            with (fitter := self._fitter(successor)).working():
                policy = fitter.policy(policy.thresholds)
        successor.policy = policy
        self._daemon.switch_to(successor)
        self.fitter = fitter
        self._begin_trial()
        log.info("switched to %s on %s", fitter.bundle.id, choice)

    def tune(self, values: dict[str, float], reset: bool, origin: str) -> Tuned:
        tuned = retune(self._daemon.intake.source, self._state, values, reset)
        if values or reset:
            self._daemon.tell("input", f"tuned to {tuned}, by {origin}")
        return tuned

    def has_just_proved_itself(self) -> bool:
        """True until `end_trial`, once the bundle has run well for long enough."""
        now = time.monotonic()
        if self._daemon.judged > self._judged_before:
            self._proved_at = min(self._proved_at, now + _JUDGING_S)
        return now > self._proved_at

    def end_trial(self) -> None:
        self._proved_at = self._judged_before = float("inf")

    def _begin_trial(self) -> None:
        self._proved_at, self._judged_before = time.monotonic() + _WAITING_S, float(self._daemon.judged)

    def _fitter(self, like: Recogniser) -> Fitter:
        bundle = like.bundle
        return Fitter(self._state, bundle, like.backend.precision, lambda: self._chooser.open(bundle)[0])
