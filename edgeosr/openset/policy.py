"""One version of the thresholds, made ready for one bundle: everything that turns outputs into verdicts."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeosr.openset.decision import Decider
from edgeosr.openset.prototype import Prototype
from edgeosr.openset.references import References
from edgeosr.openset.table import ScoreTable
from edgeosr.openset.thresholds import REASONS, ClassSupport, Rule, Thresholds

# Of pulses like those that were rejected or muted, this share is let through.
_MISSED = 0.01


class Known(NamedTuple):
    """What a bundle knows, in one precision. `tables` are for given bounds and for detected ones."""

    labels: list[str]
    tables: Sequence[ScoreTable]
    references: References
    plain_score: float | None = None


class Site(NamedTuple):
    """Tables fitted on confirmed pulses, and which of the bundle's classes they decide.

    `misnamed` is the share of those pulses whose nearest class is not theirs.
    """

    tables: Sequence[ScoreTable]
    covered: np.ndarray
    misnamed: float


class Decisions(NamedTuple):
    """`nearest` indexes the policy's labels. `taught` marks what a rule decided.

    `muted_by` is the version of the rule that hides a pulse, or 0. `reasons` index REASONS.
    """

    nearest: np.ndarray
    p_values: np.ndarray
    known: np.ndarray
    taught: np.ndarray
    muted_by: np.ndarray
    reasons: np.ndarray


def _worst_cells(deciders: list[Decider]) -> list[tuple[float, int, bool]]:
    """For each class: the highest rate, the fewest pulses, and whether any cell is pooled with other classes."""
    rows, _, counts, rates = map(np.hstack, zip(*(each.support for each in deciders), strict=True))
    pooled = (rows != np.arange(len(rows))[:, None]).any(axis=1)
    return list(zip(rates.max(axis=1).tolist(), counts.min(axis=1).tolist(), pooled.tolist(), strict=True))


class Policy:
    """It never changes, so a batch that is decided by one call is decided by one version.

    `notes` say what the thresholds ask that this bundle cannot give.
    """

    def __init__(
        self,
        known: Known,
        thresholds: Thresholds,
        site: Site | None = None,
        prototypes: Sequence[tuple[Rule, Prototype]] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.thresholds, self.notes = thresholds, list(notes)
        self._known, self._site, self._rates = known, site, thresholds.rates(known.labels)
        self.labels = list(dict.fromkeys([*known.labels, *(rule.label for rule, _ in prototypes if rule.label)]))
        self._deciders = [Decider(table, self._rates, known.plain_score) for table in known.tables]
        self._site_deciders = [Decider(table, self._rates, known.plain_score) for table in site.tables] if site else []
        self._claims = [each for each in prototypes if each[0].kind != "mute"]
        self._mutes: list[tuple[Rule, Prototype | None]] = [
            (rule, None) for rule in thresholds.rules if rule.kind == "mute" and not rule.pulses
        ]
        self._mutes += [each for each in prototypes if each[0].kind == "mute"]
        self.names = [rule for rule in thresholds.rules if rule.kind == "name"]
        limits = {rule.of_class: rule for rule in thresholds.rules if rule.kind == "limits"}
        spans = [(rule.band_hz, rule.width_s) if (rule := limits.get(label)) else (None, None) for label in self.labels]
        self._limits = np.array([[span or (-np.inf, np.inf) for span in pair] for pair in spans]) if limits else None

    def rates_for(self, label: str) -> tuple[float, float]:
        """The rate in force, which may be higher than the one asked; and the lowest that could be."""
        return self._rates_in_force.get(label, (self.thresholds.false_reject, 0.0))

    @cached_property
    def _rates_in_force(self) -> dict[str, tuple[float, float]]:
        return {each.label: (each.supported, 1 / (1 + each.n)) for each in reversed(self.summary())}

    def decide(self, pulses: np.ndarray, nearest: np.ndarray, scores: np.ndarray, embeddings: np.ndarray) -> Decisions:
        count = len(pulses)
        made = Decisions(
            nearest.copy(),
            np.empty(count),
            np.empty(count, bool),
            np.zeros(count, bool),
            *np.zeros((2, count), np.int64),
        )
        at_site = self._site.covered[nearest] if self._site else np.False_
        for deciders, chosen in ((self._deciders, ~at_site), (self._site_deciders, at_site)):
            for detected, decider in enumerate(deciders):
                if (rows := chosen & (pulses["detected"] == detected)).any():
                    decided = decider.decide(nearest[rows], scores[rows], pulses["en0_db"][rows])
                    made.p_values[rows], made.known[rows] = decided
        if self._claims:
            self._let_prototypes_claim(made, nearest, pulses["en0_db"], embeddings, scores)
        if self._limits is not None:
            self._hold_to_limits(made, pulses, self._limits[made.nearest])
        for rule, prototype in self._mutes:
            low, high = rule.band_hz or (-np.inf, np.inf)
            hidden = (pulses["frequency_hz"] >= low) & (pulses["frequency_hz"] <= high)
            if prototype and (hidden := hidden & ~made.known & np.isfinite(scores)).any():
                hidden[hidden] = self._match(rule, prototype, embeddings[hidden], pulses["en0_db"][hidden])[2]
            made.muted_by[hidden] = rule.version
        return made

    @staticmethod
    def _hold_to_limits(made: Decisions, pulses: np.ndarray, limits: np.ndarray) -> None:
        for row, (column, reason) in enumerate((("frequency_hz", "frequency"), ("width_s", "width"))):
            outside = made.known & ((pulses[column] < limits[:, row, 0]) | (pulses[column] > limits[:, row, 1]))
            made.known[outside], made.p_values[outside] = False, 0
            made.taught[outside], made.reasons[outside] = True, REASONS.index(reason)

    def _rate_of(self, rule: Rule, prototype: Prototype) -> float:
        return max(self.thresholds.rates([rule.label])[0] if rule.label else _MISSED, prototype.lowest_rate)

    def _match(
        self, rule: Rule, prototype: Prototype, embeddings: np.ndarray, en0_db: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Distances, p-values, and which pulses are within the prototype."""
        distances = prototype.cloud.distances(embeddings)
        p_values = prototype.p_values(distances, en0_db)
        return distances, p_values, p_values > self._rate_of(rule, prototype)

    def _let_prototypes_claim(
        self, made: Decisions, nearest: np.ndarray, en0_db: np.ndarray, embeddings: np.ndarray, scores: np.ndarray
    ) -> None:
        """The nearest that a pulse lies within takes it. A known pulse's own class competes too.

        An enrolled class takes no known pulse that is plainer than any of its own, since that could only be a loss.
        """
        best, unmeasured = np.full(len(nearest), np.inf), made.known.copy()
        known = made.known.copy()
        for rule, prototype in self._claims:
            distances, p_values, within = self._match(rule, prototype, embeddings, en0_db)
            if rule.label:
                within &= ~known | ((scores >= prototype.least_score) & ~np.isin(nearest, prototype.spared))
            if (rows := within & unmeasured).any():
                best[rows], unmeasured[rows] = self._known.references.distances(embeddings[rows], nearest[rows]), False
            rows = within & np.isfinite(scores) & (distances < best)
            best[rows], made.taught[rows], made.known[rows] = distances[rows], True, rule.kind == "class"
            made.p_values[rows] = p_values[rows] if rule.label else 0
            made.reasons[rows] = REASONS.index(None if rule.label else "rejected")
            made.nearest[rows] = self.labels.index(rule.label) if rule.label else nearest[rows]

    def shares_taken(self, version: int) -> dict[str, float]:
        """How much of each other class of the bundle's a rule takes, going by the references."""
        references, shares = self._known.references, {}
        for rule, prototype in self._claims:
            if rule.version == version:
                distances, _, within = self._match(rule, prototype, references.embeddings, references.en0_db)
                for number in sorted(set(references.classes[within].tolist()) - set(prototype.spared)):
                    own = references.classes == number
                    taken = within[own] & (distances[own] < references.own_distances(number))
                    least = np.full(own.sum(), max(prototype.least_score if rule.label else -np.inf, -1e30))
                    as_strange = self._deciders[0].decide(references.classes[own], least, references.en0_db[own])[0]
                    shares[self.labels[number]] = float(min(taken.mean(), as_strange.mean()))
                shares.pop(rule.label or "", None)
        return shares

    def summary(self) -> list[ClassSupport]:
        return self._summary

    @cached_property
    def _summary(self) -> list[ClassSupport]:
        rows = []
        by_source = [_worst_cells(each) for each in (self._deciders, self._site_deciders) if each]
        for row, (label, rate) in enumerate(zip(self._known.labels, self._rates, strict=True)):
            at_site = bool(self._site and self._site.covered[row])
            rows.append(ClassSupport(label, rate, *by_source[at_site][row], "site" if at_site else "bundle"))
        for rule, prototype in self._claims:
            if rule.label:
                rates = self.thresholds.rates([rule.label])[0], self._rate_of(rule, prototype)
                rows.append(ClassSupport(rule.label, *rates, prototype.pulses, False, "enrolled"))
        return rows
