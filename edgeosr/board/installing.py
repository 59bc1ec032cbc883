"""Making a bundle the one in force. Nothing changes until it has passed on this machine."""

import hashlib
from typing import NamedTuple

from edgeosr.bundle.file import SUFFIX, open_bundle
from edgeosr.errors import InputError
from edgeosr.files import write_atomically
from edgeosr.runtime.control import ask
from edgeosr.runtime.state import State
from edgeosr.runtime.status import Status
from edgeosr.selection.chooser import Chooser
from edgeosr.selection.records import Choice


class Switch(NamedTuple):
    """`daemon` is the status afterwards of the one that is running, if one is."""

    choice: Choice
    daemon: Status | None


def install(name: str, state: State, chooser: Chooser) -> Switch:
    source = open_bundle(name).path
    assert source
    content = source.read_bytes()
    kept = state.folder / "bundles" / (hashlib.sha256(content).hexdigest()[:16] + SUFFIX)
    with state.installing():
        before = state.installed()
        write_atomically(kept, content)
        try:
            return _switch(state, chooser, before if before[-1:] == [kept.name] else [*before, kept.name], afresh=True)
        finally:
            if kept.name not in state.installed():
                kept.unlink()


def roll_back(state: State, chooser: Chooser) -> Switch:
    with state.installing():
        if not state.installed():
            raise InputError(f"no bundle has been installed in {state.folder}, so there is none to go back from")
        return _switch(state, chooser, state.installed()[:-1], afresh=False)


def _switch(state: State, chooser: Chooser, installed: list[str], afresh: bool) -> Switch:
    bundle, before = open_bundle(state.bundle_name(installed)), state.installed()
    choice = chooser.choose(bundle, afresh)
    assert choice.chosen
    state.note_installed(installed)
    try:
        # It may have engines of its own to build, if it was started with other options.
        daemon = ask(state.folder, "switch", wait_s=None)
    except InputError:
        state.note_installed(before)
        raise InputError(
            f"the running daemon could not take up {bundle.id}, so nothing has changed; see its log"
        ) from None
    if not daemon:
        state.note_bundle(bundle.calibrated(choice.chosen.precision))
    return Switch(choice, daemon)
