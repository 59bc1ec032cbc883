"""Making a bundle the one in force, and going back if no daemon can run it."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from edgeosr.bundle.file import SUFFIX, Bundle, open_bundle
from edgeosr.errors import GpuFault, InputError
from edgeosr.field.commands import Installed
from edgeosr.field.host import Host
from edgeosr.field.keys import Keyring
from edgeosr.field.signing import check_signed
from edgeosr.field.state import Installs, State
from edgeosr.field.teaching import describe_shares
from edgeosr.files import write_atomically

log = logging.getLogger(__name__)
T = TypeVar("T")

# A power cut ends a daemon just as a crash does, so one silent end is no proof of a bad bundle.
_MOST_TRIAL_STARTS = 3


def earlier_bundle(state: State) -> Bundle:
    if not (bundles := state.installs().bundles):
        raise InputError(f"no bundle has been installed in {state.folder}, so there is none to go back from")
    return open_bundle(state.bundle_name(bundles[:-1]))


def install(state: State, host: Host, keyring: Keyring, sent: Path | None, dry_run: bool) -> Installed:
    """The file `sent`, which is named by its digest, or else the bundle before this. One write makes the change."""
    before = state.installs()
    if sent:
        check_signed(bundle := open_bundle(str(sent)), keyring)
        name = sent.name + SUFFIX
        after = before if before.bundles[-1:] == [name] else Installs(bundles=[*before.bundles, name], trial_starts=0)
    else:
        bundle, after = earlier_bundle(state), Installs(bundles=before.bundles[:-1])
    fitter = host.fitter_for(bundle)
    with fitter.working():
        policy = fitter.policy(thresholds := state.thresholds())
    notes = policy.notes + [
        f"{bundle.id} cannot tell the {rule} from its own classes, so that takes {taken}"
        for rule in thresholds.rules
        if (taken := describe_shares(policy.shares_taken(rule.version)))
    ]
    if not dry_run:
        if sent:
            write_atomically(state.folder / "bundles" / after.bundles[-1], sent.read_bytes())
        state.note_installs(after)
        try:
            host.switch(fitter, policy)
        except (InputError, GpuFault) as error:
            state.note_installs(before)
            raise InputError(f"the daemon could not take up {bundle.id}, so nothing has changed: {error}") from None
    return Installed(bundle.id, notes, host.status())


def revert(state: State, cause: object) -> None:
    """Give up the bundle in force, if it is still on trial."""
    if (installs := state.installs()).trial_starts is None:
        return
    reason = f"the last bundle installed was given up for the one before it, because {cause}"
    state.note_installs(Installs(bundles=installs.bundles[:-1], reverted=reason))
    log.warning("%s", reason)


def end_trial(state: State) -> None:
    if (installs := state.installs()).trial_starts is not None:
        state.note_installs(replace(installs, trial_starts=None))


def start_installed(state: State, start: Callable[[Bundle], T]) -> T:
    """Start the bundle in force; or, if it is on trial and fails, the one before it.

    A start stays counted until the trial ends, since a daemon that hangs is killed with no chance to say so.
    """
    if (installs := state.installs()).trial_starts is None:
        return start(open_bundle(state.bundle_name()))
    try:
        if installs.trial_starts >= _MOST_TRIAL_STARTS:
            raise InputError(f"{installs.trial_starts} daemons in a row died or hung with it")
        state.note_installs(replace(installs, trial_starts=installs.trial_starts + 1))
        return start(open_bundle(state.bundle_name()))
    except KeyboardInterrupt:
        state.note_installs(installs)
        raise
    except (InputError, GpuFault) as error:
        revert(state, error)
        return start(open_bundle(state.bundle_name()))
