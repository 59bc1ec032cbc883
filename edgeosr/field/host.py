"""What commands need of the daemon, and what stands in for one when none is running."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from edgeosr.bundle.file import Bundle, open_bundle, shipped_bundles
from edgeosr.field.commands import Tuned
from edgeosr.field.fitting import Fitter
from edgeosr.field.state import Retuning, State
from edgeosr.openset.policy import Policy
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.status import Status

if TYPE_CHECKING:
    from edgeosr.recognition.recogniser import Recogniser


class Host(Protocol):
    @property
    def fitter(self) -> Fitter:
        """For the bundle in use."""

    def fitter_for(self, bundle: Bundle) -> Fitter: ...

    def status(self) -> Status | None:
        """None if no daemon is running."""

    def emitters(self) -> list[Emitter]: ...

    def save_pulses(self) -> None:
        """Put those that are kept only in memory into the store."""

    def use(self, policy: Policy) -> bool:
        """Returns whether a daemon now decides by it."""

    def switch(self, fitter: Fitter, policy: Policy) -> None: ...

    def tune(self, values: dict[str, float], reset: bool, origin: str) -> Tuned: ...


class NoDaemon:
    """It judges commands on the CPU: by the bundle named, or else the one that ran or was installed last."""

    def __init__(self, state: State, bundle: str | None) -> None:
        self._state, self._bundle = state, bundle

    @cached_property
    def fitter(self) -> Fitter:
        named = self._state.named_bundle()
        still_there = named and (named in shipped_bundles() or Path(named).is_file())
        return self.fitter_for(open_bundle(self._bundle or (still_there and named) or self._state.bundle_name()))

    def fitter_for(self, bundle: Bundle) -> Fitter:
        precision = bundle.manifest.precisions[0]

        def open_scorer() -> "Recogniser":
            # Most commands score nothing, and this takes half a second to import.
            from edgeosr.recognition.recogniser import cpu_recogniser

            return cpu_recogniser(bundle)

        return Fitter(self._state, bundle, precision, open_scorer)

    def status(self) -> None:
        return None

    def emitters(self) -> list[Emitter]:
        return self._state.emitters().emitters

    def save_pulses(self) -> None:
        """All are in the store already."""

    def use(self, policy: Policy) -> bool:
        return False

    def switch(self, fitter: Fitter, policy: Policy) -> None:
        self._state.note_named_bundle(None)

    def tune(self, values: dict[str, float], reset: bool, origin: str) -> Tuned:
        before = Retuning() if reset else self._state.retuning()
        saved = before.values | values
        if values or reset:
            # New values hold at the next start, whatever its options are.
            options = {name: was for name, was in before.options.items() if name not in values}
            self._state.note_retuning(Retuning(values=saved, options=options))
        return Tuned(saved.get("frequency"), saved.get("rate"), applied=False)
