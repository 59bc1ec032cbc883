"""Changes that need no pulses: rates, limits, names, and going back."""

from msgspec.structs import replace

from edgeosr.errors import InputError
from edgeosr.field import commands
from edgeosr.field.host import Host
from edgeosr.field.proposals import Proposal, at_rate, check_label, successor
from edgeosr.field.state import State
from edgeosr.openset.decision import pulses_to_calibrate
from edgeosr.openset.policy import Policy
from edgeosr.openset.prototype import pulses_to_enrol
from edgeosr.openset.thresholds import Rule, Thresholds
from edgeosr.wire.emitters import FREQUENCY_SHARE, WIDTH_RATIO


class Tuner:
    """It serves one command."""

    def __init__(self, state: State, host: Host) -> None:
        self._state, self._host, self._fitter = state, host, host.fitter
        self._now = state.thresholds()
        self._next = successor(self._now)

    def set_rate(self, rate: float, label: str | None) -> Proposal:
        proposed = (
            at_rate(self._next, rate)
            if label is None
            else replace(self._next, by_label=self._now.by_label | {label: rate})
        )
        for each in self._policy_with(label, proposed).summary():
            # An enrolled class never has many pulses, so it does not hold up a change to every class.
            if each.supported > rate and (each.label == label or (label is None and each.source != "enrolled")):
                needed = (pulses_to_enrol if each.source == "enrolled" else pulses_to_calibrate)(rate)
                whose = {"bundle": self._fitter.bundle.id, "site": "the site's calibration"}.get(each.source, label)
                raise InputError(
                    f"a rate of {rate:g} needs {needed:,} pulses, and {whose} rests on {each.n:,}; "
                    f"ask for {each.supported * 1.005:.3g} or more, or give it more pulses"
                )
        return Proposal(proposed, f"a rate of {rate:g} for {'every class' if label is None else repr(label)}")

    def limit(self, command: commands.Limit) -> Proposal:
        self._policy_with(command.label)
        earlier = next(
            (each for each in self._now.rules if each.kind == "limits" and each.of_class == command.label), None
        )
        spans = {name: getattr(command, name) or getattr(earlier, name, None) for name in ("band_hz", "width_s")}
        rule = Rule(self._next.version, "limits", of_class=command.label, **spans)  # type: ignore[arg-type]
        rest = [each for each in self._now.rules if each is not earlier]
        return Proposal(replace(self._next, rules=[*rest, rule]), f"a {rule}")

    def name(self, number: int, name: str) -> Proposal:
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

    def roll_back(self, version: int | None) -> Proposal:
        if version is None and not self._now.version:
            raise InputError("the thresholds have never been changed, so there is nothing to roll back")
        earlier = self._state.thresholds(self._now.before if version is None else version)
        return Proposal(replace(earlier, version=self._next.version), f"a rollback to version {earlier.version}")

    def forget(self, version: int) -> Proposal:
        if not (rule := next((each for each in self._now.rules if each.version == version), None)):
            raise InputError(f"no rule in force came with version {version}; `edgeosr thresholds show` lists them")
        rates = self._now.by_label
        if rule.label not in self._fitter.bundle.manifest.labels:
            rates = {label: rate for label, rate in rates.items() if label != rule.label}
        rest = [each for each in self._now.rules if each is not rule]
        return Proposal(replace(self._next, rules=rest, by_label=rates), f"an end to the {rule}")

    def _policy_with(self, label: str | None, at_rates_of: Thresholds | None = None) -> Policy:
        """The rules in force, which must give this class."""
        policy = self._fitter.followed(self._now, at_rates_of)
        if label is not None and label not in policy.labels:
            known = ", ".join(map(repr, policy.labels))
            raise InputError(f"{self._fitter.bundle.id} has no class {label!r}; it has {known}")
        return policy
