"""From a command to the next version of the thresholds. Nothing here is saved or applied."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.commands import PulseEntry, Replay, Selection, Shift
from edgeosr.field.host import Host
from edgeosr.field.sampling import SAMPLE_PULSES
from edgeosr.field.state import State
from edgeosr.field.store import opened
from edgeosr.files import digest_of
from edgeosr.openset.decision import pulses_to_calibrate
from edgeosr.openset.policy import Policy
from edgeosr.openset.prototype import FEWEST_PULSES, pulses_to_enrol
from edgeosr.openset.references import unit
from edgeosr.openset.thresholds import Rule, RuleKind, Thresholds
from edgeosr.recordings.kept import KeptPulse, pack_pulses, unpack_pulses
from edgeosr.wire.emitters import FREQUENCY_SHARE, WIDTH_RATIO

MAX_RULES, MAX_LABEL = 200, 64
# More pulses would not make a prototype better.
_PROTOTYPE_PULSES = 100
# The share of a known class that a new rule may take before the operator must insist.
TOLERATED_SHARE = 0.1
# Pulses without labels are taken to be traffic with a newcomer in it, if this share of them is unknown.
_NEWCOMER_SHARE = 0.05
# One of those that is no more like any other than this, by cosine, is a stray.
_STRAY_LIKENESS = 0.3
_TOLERATED_MISNAMED = 0.03
_IDS_SHOWN = 8


class Proposal(NamedTuple):
    """`taught` is the file of pulses that a new rule names. `marked` are the kept pulses that went into it."""

    thresholds: Thresholds
    change: str
    notes: tuple[str, ...] = ()
    taught: bytes | None = None
    marked: tuple[PulseEntry, ...] = ()


def check_label(label: str) -> None:
    if not (label.isprintable() and label == label.strip() and 0 < len(label) <= MAX_LABEL):
        raise InputError(f"{label!r} cannot be a name; use 1 to {MAX_LABEL} printable characters, and no end spaces")


def describe_shares(shares: dict[str, float]) -> str:
    return ", ".join(f"{share:.0%} of {label!r}" for label, share in shares.items() if share > TOLERATED_SHARE)


def _outcomes(policy: Policy, *scored: np.ndarray) -> list[str]:
    made = policy.decide(*scored)
    rows = zip(made.nearest.tolist(), made.known.tolist(), made.muted_by.tolist(), strict=True)
    return ["muted" if muted else policy.labels[nearest] if known else "unknown" for nearest, known, muted in rows]


class Tuner:
    """It serves one command. `sent` are the pulses that came with it."""

    def __init__(self, state: State, host: Host, sent: list[KeptPulse]) -> None:
        self._state, self._host, self._fitter, self._sent = state, host, host.fitter, sent
        self._now = state.thresholds()
        self._next = replace(self._now, version=self._now.version + 1, before=self._now.version)

    def propose(self, command: commands.Change) -> Proposal:
        match command:
            case commands.SetRate():
                proposal = self._set_rate(command.false_reject, command.label)
            case commands.Calibrate():
                proposal = self._calibrate(command.false_reject)
            case commands.RollBack():
                proposal = self._roll_back(command.version)
            case commands.Forget():
                proposal = self._forget(command.version)
            case commands.Enrol():
                proposal = self._enrol(command)
            case commands.Reject():
                proposal = self._reject(command)
            case commands.Mute():
                proposal = self._mute(command)
            case commands.NameEmitter():
                proposal = self._name(command.emitter, command.name)
            case commands.Limit():
                proposal = self._limit(command)
        if len(proposal.thresholds.rules) > MAX_RULES:
            raise InputError(f"a sensor holds {MAX_RULES} rules at most; drop one with `edgeosr thresholds forget`")
        return proposal

    def replay(self, proposed: Policy) -> Replay:
        """On the random sample, so that the shares are those of the site's traffic."""
        with opened(self._state) as store:
            entries = store.entries("WHERE sampled")[-SAMPLE_PULSES:]
            pulses = store.pulses(entries)
        shifts = defaultdict(list)
        if pulses:
            scored = self._fitter.score(pulses)
            outcomes = (_outcomes(policy, *scored) for policy in (self._fitter.policy(self._now), proposed))
            for entry, before, after in zip(entries, *outcomes, strict=True):
                if before != after:
                    shifts[before, after].append(entry.id)
        ordered = sorted(shifts.items(), key=lambda each: -len(each[1]))
        return Replay(len(pulses), [Shift(*pair, len(ids), ids[-_IDS_SHOWN:]) for pair, ids in ordered])

    def _policy_with(self, label: str | None) -> Policy:
        """The one in force, which must have this class."""
        policy = self._fitter.policy(self._now)
        if label is not None and label not in policy.labels:
            known = ", ".join(map(repr, policy.labels))
            raise InputError(f"{self._fitter.bundle.id} has no class {label!r}; it has {known}")
        return policy

    def _set_rate(self, rate: float, label: str | None) -> Proposal:
        policy = self._policy_with(label)
        proposed = (
            self._at_rate(rate) if label is None else replace(self._next, by_label=self._now.by_label | {label: rate})
        )
        for each in policy.with_rates(proposed).summary():
            # An enrolled class never has many pulses, so it does not hold up a change to every class.
            if each.supported > rate and (each.label == label or (label is None and each.source != "enrolled")):
                needed = (pulses_to_enrol if each.source == "enrolled" else pulses_to_calibrate)(rate)
                whose = {"bundle": self._fitter.bundle.id, "site": "the site's calibration"}.get(each.source, label)
                raise InputError(
                    f"a rate of {rate:g} needs {needed:,} pulses, and {whose} rests on {each.n:,}; "
                    f"ask for {each.supported * 1.005:.3g} or more, or give it more pulses"
                )
        return Proposal(proposed, f"a rate of {rate:g} for {'every class' if label is None else repr(label)}")

    def _at_rate(self, rate: float | None) -> Thresholds:
        return self._next if rate is None else replace(self._next, false_reject=rate, by_label={})

    def _calibrate(self, rate: float | None) -> Proposal:
        pulses, labels = self._sent, set(self._fitter.bundle.manifest.labels)
        notes = []
        if not pulses:
            with opened(self._state) as store:
                enrolled = {rule.label for rule in self._now.rules} - labels
                pulses = store.pulses(
                    [each for each in store.entries("WHERE label NOT NULL") if each.label not in enrolled]
                )
                if picked := len([each for each in store.entries("WHERE NOT sampled") if each.label in labels]):
                    notes.append(f"{picked:,} of the pulses were kept for being unknown, so the rate will err low")
        if unlabelled := sum(each.label is None for each in pulses):
            notes.append(f"{unlabelled:,} pulses have no label, and are left out")
        if not any(each.label in labels for each in pulses):
            raise InputError(
                f"no pulse is labelled with a class of {self._fitter.bundle.id}; "
                "give labelled recordings, or confirm pulses with `edgeosr pulses label`"
            )
        rest = [rule for rule in self._now.rules if rule.kind != "calibration"]
        proposal = self._teach(
            replace(self._at_rate(rate), rules=rest), "calibration", [each for each in pulses if each.label]
        )
        site = self._fitter.site(proposal.thresholds.rules[-1], proposal.thresholds, [])
        if site.misnamed > _TOLERATED_MISNAMED:
            notes.append(
                f"the network misnames {site.misnamed:.0%} of these pulses, so thresholds that accept them let more "
                "strangers by; `edgeosr pulses save` and `train --from` would teach it this site"
            )
        return proposal._replace(
            change=proposal.change + (f", at a rate of {rate:g}" if rate else ""), notes=tuple(notes)
        )

    def _roll_back(self, version: int | None) -> Proposal:
        if version is None and not self._now.version:
            raise InputError("the thresholds have never been changed, so there is nothing to roll back")
        earlier = self._state.thresholds(self._now.before if version is None else version)
        return Proposal(replace(earlier, version=self._next.version), f"a rollback to version {earlier.version}")

    def _forget(self, version: int) -> Proposal:
        if not (rule := next((each for each in self._now.rules if each.version == version), None)):
            raise InputError(f"no rule in force came with version {version}; `edgeosr thresholds show` lists them")
        rates = self._now.by_label
        if rule.label not in self._fitter.bundle.manifest.labels:
            rates = {label: rate for label, rate in rates.items() if label != rule.label}
        rest = [each for each in self._now.rules if each is not rule]
        return Proposal(replace(self._next, rules=rest, by_label=rates), f"an end to the {rule}")

    def _enrol(self, command: commands.Enrol) -> Proposal:
        check_label(label := command.label)
        entries, pulses = self._kept(command.selection) if command.selection else ([], [])
        newcomers = self._newcomers(self._sent)
        earlier = next((rule for rule in self._now.rules if rule.label == label), None)
        if earlier and earlier.pulses and (path := self._state.taught(earlier.pulses)).is_file():
            pulses = unpack_pulses(path.read_bytes(), path) + pulses
        pulses = list({each.samples: replace(each, label=label) for each in pulses + newcomers}.values())
        if len(pulses) < FEWEST_PULSES:
            raise InputError(
                f"a class needs {FEWEST_PULSES} different pulses, or better 20, and there are {len(pulses)}"
            )
        rest = replace(self._next, rules=[rule for rule in self._now.rules if rule is not earlier])
        proposal = self._teach(rest, "class", pulses, label, command.anyway)
        left_out = len(self._sent) - len(newcomers)
        notes = (
            (f"{left_out:,} pulses in the recordings are known already or unlike the rest, and are left out",)
            if left_out
            else ()
        )
        return proposal._replace(marked=tuple(entries), notes=notes + proposal.notes)

    def _newcomers(self, pulses: list[KeptPulse]) -> list[KeptPulse]:
        if not pulses or any(each.label for each in pulses):
            return pulses
        scored = self._fitter.score(pulses)
        made = self._fitter.policy(self._now).decide(*scored)
        # Among much known traffic, some is rejected by chance, and those would not be the strangest.
        strange = ~made.known & (made.p_values <= max(made.p_values.min(), 1 / (1 + made.known.sum())))
        if strange.sum() < max(FEWEST_PULSES, _NEWCOMER_SHARE * len(pulses)):
            strange[:] = True
        rows = np.flatnonzero(strange)
        likeness = unit(scored.embeddings[rows]) @ unit(scored.embeddings[rows[:_PROTOTYPE_PULSES]]).T
        # A stray would widen the class until it took in anything. Each pulse is most like itself.
        if len(rows) > FEWEST_PULSES:
            rows = rows[np.sort(likeness)[:, -2] > _STRAY_LIKENESS]
        return [pulses[row] for row in rows]

    def _reject(self, command: commands.Reject) -> Proposal:
        entries, pulses = self._kept(command.selection)
        return self._teach(self._next, "rejection", pulses, anyway=command.anyway)._replace(marked=tuple(entries))

    def _mute(self, command: commands.Mute) -> Proposal:
        taught = Proposal(self._next, "")
        rule = Rule(self._next.version, "mute")
        if command.selection or not command.band_hz:
            taught = self._teach(self._next, "mute", self._kept(command.selection or Selection())[1])
            rule = taught.thresholds.rules[-1]
        rule = replace(rule, band_hz=command.band_hz)
        return taught._replace(thresholds=replace(self._next, rules=[*self._now.rules, rule]), change=f"a {rule}")

    def _name(self, number: int, name: str) -> Proposal:
        """It is known by where it is, so that the name finds it again after any restart."""
        check_label(name)
        if not (emitter := next((each for each in self._host.emitters() if each.id == number), None)):
            raise InputError(f"there is no emitter {number}; see `edgeosr emitters list`")
        reach, ratio = FREQUENCY_SHARE * emitter.bandwidth_hz, WIDTH_RATIO
        band = emitter.frequency_hz - reach, emitter.frequency_hz + reach
        widths = emitter.width_s / ratio, emitter.width_s * ratio
        rule = Rule(self._next.version, "name", band_hz=band, width_s=widths, name=name, of_class=emitter.label)
        rest = [each for each in self._now.rules if each.kind != "name" or not emitter.name_in([each])]
        others = [str(each.id) for each in self._host.emitters() if each.id != number and each.name_in([rule])]
        notes = (f"the name also fits emitter {', '.join(others)}",) if others else ()
        return Proposal(replace(self._next, rules=[*rest, rule]), f"a {rule}", notes)

    def _limit(self, command: commands.Limit) -> Proposal:
        self._policy_with(command.label)
        earlier = next(
            (each for each in self._now.rules if each.kind == "limits" and each.of_class == command.label), None
        )
        spans = {name: getattr(command, name) or getattr(earlier, name, None) for name in ("band_hz", "width_s")}
        rule = Rule(self._next.version, "limits", of_class=command.label, **spans)  # type: ignore[arg-type]
        rest = [each for each in self._now.rules if each is not earlier]
        return Proposal(replace(self._next, rules=[*rest, rule]), f"a {rule}")

    def _kept(self, selection: Selection) -> tuple[list[PulseEntry], list[KeptPulse]]:
        if selection == Selection():
            raise InputError("name some pulses or groups, such as 17 40-60 g3; `edgeosr pulses list` shows them")
        with opened(self._state) as store:
            return (entries := store.some(selection)), store.pulses(entries)

    def _teach(
        self, base: Thresholds, kind: RuleKind, pulses: list[KeptPulse], label: str | None = None, anyway: bool = False
    ) -> Proposal:
        notes = []
        if kind == "calibration":  # A pulse that is given twice must not count twice.
            pulses = list({each.samples: each for each in pulses}.values())
        elif len(pulses) > _PROTOTYPE_PULSES:
            notes.append(
                f"{_PROTOTYPE_PULSES} of the {len(pulses):,} pulses are enough, and are spread evenly over them"
            )
            pulses = [pulses[row] for row in np.linspace(0, len(pulses) - 1, _PROTOTYPE_PULSES).astype(int)]
        content = pack_pulses(pulses)
        rule = Rule(base.version, kind, digest_of(content), len(pulses), label)
        self._fitter.draft(digest_of(content), pulses)
        proposed = replace(base, rules=[*base.rules, rule])
        if kind != "calibration" and (blank := len(pulses) - self._fitter.prototype(rule).pulses):
            notes.append(f"{blank} of the pulses hold no signal, and are left out")
        if kind in ("class", "rejection") and (
            taken := describe_shares(self._fitter.policy(proposed).shares_taken(rule.version))
        ):
            if not anyway:
                raise InputError(
                    f"{self._fitter.bundle.id} cannot tell these pulses from a class that it knows: they would take "
                    f"{taken}; give --anyway if you mean that"
                )
            notes.append(f"it takes {taken}")
        return Proposal(proposed, f"a {rule}", tuple(notes), content)
