"""Changes that learn from pulses: calibrations, classes, rejections and mutes."""

import numpy as np
from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.commands import PulseEntry, Selection
from edgeosr.field.fitting import Fitter
from edgeosr.field.proposals import Proposal, at_rate, check_label, successor
from edgeosr.field.state import State
from edgeosr.field.store import opened
from edgeosr.files import digest_of
from edgeosr.openset.prototype import FEWEST_PULSES
from edgeosr.openset.references import unit
from edgeosr.openset.thresholds import Rule, RuleKind, Thresholds
from edgeosr.recordings.kept import KeptPulse, pack_pulses, read_pulses

# More pulses would not make a prototype better.
_PROTOTYPE_PULSES = 100
# The share of a known class that a new rule may take before the operator must insist.
_TOLERATED_SHARE = 0.15
# Pulses without labels are taken to be traffic with a newcomer in it, if this share of them is unknown.
_NEWCOMER_SHARE = 0.05
# One of those that is no more like any other than this, by cosine, is a stray.
_STRAY_LIKENESS = 0.3
_TOLERATED_MISNAMED = 0.03


def describe_shares(shares: dict[str, float]) -> str:
    return ", ".join(f"{share:.0%} of {label!r}" for label, share in shares.items() if share > _TOLERATED_SHARE)


class Teacher:
    """It serves one command. `sent` are the pulses that came with it."""

    def __init__(self, state: State, fitter: Fitter, sent: list[KeptPulse]) -> None:
        self._state, self._fitter, self._sent = state, fitter, sent
        self._now = state.thresholds()
        self._next = successor(self._now)

    def calibrate(self, rate: float | None) -> Proposal:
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
            replace(at_rate(self._next, rate), rules=rest), "calibration", [each for each in pulses if each.label]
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

    def enrol(self, command: commands.Enrol) -> Proposal:
        check_label(label := command.label)
        entries, pulses = self._kept(command.selection) if command.selection else ([], [])
        newcomers = self._newcomers(self._sent)
        earlier = next((rule for rule in self._now.rules if rule.label == label), None)
        if earlier and earlier.pulses and (path := self._state.taught(earlier.pulses)).is_file():
            pulses = read_pulses(path) + pulses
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

    def reject(self, command: commands.Reject) -> Proposal:
        entries, pulses = self._kept(command.selection)
        return self._teach(self._next, "rejection", pulses, anyway=command.anyway)._replace(marked=tuple(entries))

    def mute(self, command: commands.Mute) -> Proposal:
        taught = Proposal(self._next, "")
        rule = Rule(self._next.version, "mute")
        if command.selection or not command.band_hz:
            taught = self._teach(self._next, "mute", self._kept(command.selection or Selection())[1])
            rule = taught.thresholds.rules[-1]
        rule = replace(rule, band_hz=command.band_hz)
        return taught._replace(thresholds=replace(self._next, rules=[*self._now.rules, rule]), change=f"a {rule}")

    def _newcomers(self, pulses: list[KeptPulse]) -> list[KeptPulse]:
        if not pulses or any(each.label for each in pulses):
            return pulses
        scored = self._fitter.score(pulses)
        made = self._fitter.followed(self._now).decide(*scored)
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
        digest = digest_of(content)
        rule = Rule(base.version, kind, digest, len(pulses), label)
        self._fitter.draft(digest, pulses)
        proposed = replace(base, rules=[*base.rules, rule])
        if kind != "calibration" and (blank := len(pulses) - self._fitter.prototype(rule).pulses):
            notes.append(f"{blank} of the pulses hold no signal, and are left out")
        if kind in ("class", "rejection") and (
            taken := describe_shares(self._fitter.followed(proposed).shares_taken(rule.version))
        ):
            if not anyway:
                raise InputError(
                    f"{self._fitter.bundle.id} cannot tell these pulses from a class that it knows: they would take "
                    f"{taken}; give --anyway if you mean that"
                )
            notes.append(f"it takes {taken}")
        return Proposal(proposed, f"a {rule}", tuple(notes), content)
