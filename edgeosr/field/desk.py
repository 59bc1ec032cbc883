"""Where every command is carried out, whichever way it came and whether or not a daemon is running."""

import logging
import threading
from datetime import datetime, timezone
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.commands import Changed, Command, Listing, Offer, Selection, Shown
from edgeosr.field.host import Host
from edgeosr.field.installing import install
from edgeosr.field.keys import Keyring
from edgeosr.field.proposals import Proposal, check_label
from edgeosr.field.replay import replay
from edgeosr.field.state import State, utc_text
from edgeosr.field.store import opened
from edgeosr.field.teaching import Teacher
from edgeosr.field.transfers import Transfers
from edgeosr.field.tuning import Tuner
from edgeosr.openset.thresholds import MAX_RULES
from edgeosr.recordings.kept import pack_pulses, unpack_pulses
from edgeosr.recordings.opening import Stated

log = logging.getLogger(__name__)


class Desk:
    """Any thread may call it. Commands take turns, except the repeatable ones, which never wait."""

    def __init__(self, state: State, host: Host) -> None:
        self._state, self._host = state, host
        self.transfers = Transfers(state.folder / "transfers")
        self.turn = threading.Lock()

    @cached_property
    def keyring(self) -> Keyring:
        return Keyring(self._state.folder)

    def do(self, command: Command[Any], origin: str, key: str | None = None) -> Any:
        """`origin` says who asked, for the log. `key` is the one that signed, if the command came over a link."""
        match command:
            case commands.GetStatus():
                return self._host.status()
            case commands.Have():
                return self.transfers.have(command.digest)
            case commands.Put():
                return self.transfers.put(command.file, command.offset, command.piece)
            case commands.Get():
                return self.transfers.get(command.digest, command.offset)
            case commands.Drop():
                return self.transfers.drop(command.digest)
        with self.turn:
            return self._do_in_turn(command, origin, key)

    def _do_in_turn(self, command: Command[Any], origin: str, key: str | None) -> Any:
        match command:
            case commands.Change():
                with self._host.fitter.working():
                    return self._change(command, origin)
            case commands.Show():
                with (fitter := self._host.fitter).working():
                    policy = fitter.policy(self._state.thresholds())
                return Shown(policy.thresholds, fitter.bundle.id, policy.summary(), policy.notes)
            case commands.History():
                return [self._state.thresholds(each) for each in self._state.versions()[-command.newest :]]
            case commands.GetFrontEnd():
                return msgspec.to_builtins(self._host.fitter.bundle.manifest.front_end)
            case commands.ListEmitters():
                names = [rule for rule in self._state.thresholds().rules if rule.kind == "name"]
                return [replace(each, name=each.name_in(names)) for each in self._host.emitters()]
            case commands.ListPulses():
                return self._list(command.selection)
            case commands.Label():
                return self._label(command.selection, command.label)
            case commands.OfferPulses():
                return self._offer_pulses(command.selection)
            case commands.OfferClass():
                return self._offer_class(command.label)
            case commands.Install():
                return self._install(command, origin)
            case commands.Tune():
                Stated(rate=command.rate, frequency=command.frequency)  # Refuses what is neither.
                given = {"frequency": command.frequency, "rate": command.rate}
                return self._host.tune({k: v for k, v in given.items() if v is not None}, command.reset, origin)
            case commands.ChangeKeys():
                return self._change_keys(command, origin, key)

    def _propose(self, command: commands.Change, sent: str | None) -> Proposal:
        match command:
            case commands.SetRate():
                return Tuner(self._state, self._host).set_rate(command.false_reject, command.label)
            case commands.Limit():
                return Tuner(self._state, self._host).limit(command)
            case commands.NameEmitter():
                return Tuner(self._state, self._host).name(command.emitter, command.name)
            case commands.RollBack():
                return Tuner(self._state, self._host).roll_back(command.version)
            case commands.Forget():
                return Tuner(self._state, self._host).forget(command.version)
        pulses = unpack_pulses(self.transfers.path(sent).read_bytes(), "the file sent") if sent else []
        teacher = Teacher(self._state, self._host.fitter, pulses)
        match command:
            case commands.Calibrate():
                return teacher.calibrate(command.false_reject)
            case commands.Enrol():
                return teacher.enrol(command)
            case commands.Reject():
                return teacher.reject(command)
        assert isinstance(command, commands.Mute)
        return teacher.mute(command)

    def _change(self, command: commands.Change, origin: str) -> Changed:
        sent = command.sent if isinstance(command, commands.Calibrate | commands.Enrol) else None
        if command.dry_run or isinstance(
            command, commands.Calibrate | commands.Enrol | commands.Reject | commands.Mute
        ):
            self._host.save_pulses()
        if len((proposal := self._propose(command, sent)).thresholds.rules) > MAX_RULES:
            raise InputError(f"a sensor holds {MAX_RULES} rules at most; drop one with `edgeosr thresholds forget`")
        record = {"time": utc_text(datetime.now(timezone.utc)), "origin": origin, "change": proposal.change}
        policy = self._host.fitter.policy(thresholds := replace(proposal.thresholds, **record))
        notes = [*proposal.notes, *policy.notes]
        if command.dry_run:
            return Changed(proposal.change, notes, replay=replay(self._state, self._host.fitter, policy))
        if proposal.marked:
            label = command.label if isinstance(command, commands.Enrol) else None
            with opened(self._state) as store:
                store.mark(list(proposal.marked), label, rejected=label is None)
        if proposal.taught:
            self._state.add_taught(proposal.taught)
        self._state.add_version(thresholds)  # This one write makes the change.
        applied = self._host.use(policy)
        if sent:
            self.transfers.drop(sent)
        return Changed(proposal.change, notes, thresholds.version, applied)

    def _list(self, selection: Selection) -> Listing:
        self._host.save_pulses()
        with opened(self._state) as store:
            entries, groups = store.select(replace(selection, newest=None)), store.groups()
        present = {each.group for each in entries}
        newest = entries[-(selection.newest or 0) :]
        return Listing([each for each in groups if each.id in present], newest, len(entries))

    def _label(self, selection: Selection, label: str | None) -> int:
        if selection == Selection():
            raise InputError("name the pulses to label, such as 17 40-60 g3; `edgeosr pulses list` shows them")
        if label is not None and label not in self._host.fitter.bundle.manifest.labels:
            check_label(label)
        with opened(self._state) as store:
            store.mark(entries := store.some(selection), label)
        return len(entries)

    def _offer_pulses(self, selection: Selection) -> Offer:
        self._host.save_pulses()
        with opened(self._state) as store:
            pulses = store.pulses(entries := store.some(selection))
        for row, each in enumerate(entries):
            called = each.nearest if each.verdict == "known" else f"unknown (nearest {each.nearest})"
            group, rejected = f" of group g{each.group}" * bool(each.group), ", and rejected" * each.rejected
            pulses[row] = replace(pulses[row], comment=f"pulse {each.id}{group}, called {called}{rejected}")
        return self.transfers.add(pack_pulses(pulses))

    def _offer_class(self, label: str) -> Offer:
        for rule in self._state.thresholds().rules:
            if rule.label == label and rule.pulses:
                return self.transfers.add(self._state.taught(rule.pulses).read_bytes())
        raise InputError(f"no class {label!r} is enrolled; `edgeosr thresholds show` lists those that are")

    def _install(self, command: commands.Install, origin: str) -> commands.Installed:
        sent = self.transfers.path(command.sent) if command.sent else None
        installed = install(self._state, self._host, self.keyring, sent, command.dry_run)
        if not command.dry_run:
            log.info("%s was installed by %s", installed.bundle, origin)
            if command.sent:
                self.transfers.drop(command.sent)
        return installed

    def _change_keys(self, command: commands.ChangeKeys, origin: str, key: str | None) -> list[str]:
        if command.add:
            self.keyring.add(command.add)
        if command.remove:
            if command.remove == key:
                raise InputError("a key cannot remove itself, which could lock you out; sign with another")
            self.keyring.remove(command.remove)
        if command.add or command.remove:
            log.info("the keys were changed by %s, and are now: %s", origin, ", ".join(self.keyring.ids) or "none")
        return self.keyring.ids
