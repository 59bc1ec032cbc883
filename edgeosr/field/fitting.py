"""From a version of the thresholds, and the raw pulses that its rules name, to a policy for one bundle."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import safetensors
import safetensors.numpy

from edgeosr.bundle.file import Arrays, Bundle
from edgeosr.bundle.manifest import Precision
from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.files import digest_of, write_atomically
from edgeosr.openset.decision import pulses_to_calibrate
from edgeosr.openset.policy import Policy, Site
from edgeosr.openset.prototype import Prototype
from edgeosr.openset.table import LEAST_DETECTED_SHARE, fit_table
from edgeosr.openset.thresholds import Rule, Thresholds
from edgeosr.recordings.kept import KeptPulse, read_pulses

if TYPE_CHECKING:
    from edgeosr.field.scoring import Scored
    from edgeosr.recognition.recogniser import Recogniser

# A class that nobody confirmed is still the site's to decide if this share of the confirmed pulses is taken for it.
_MISTAKEN_SHARE = 0.01
_SPARED_SHARE, _SCORES_KEPT = 0.03, 400


class Fitter:
    """`open_scorer` gives a recogniser of its own, so that scoring never breaks the daemon's stream.

    Scores are kept on disk, so only a new bundle or precision pays for them.
    """

    def __init__(
        self, state: State, bundle: Bundle, precision: Precision, open_scorer: Callable[[], "Recogniser"]
    ) -> None:
        self.bundle, self.precision, self._state, self._open_scorer = bundle, precision, state, open_scorer
        self._known = bundle.known(precision)
        self._scorer: Recogniser | None = None
        self._drafts: dict[str, Sequence[KeptPulse]] = {}
        self._site, self._prototype = cache(self._fit_site), cache(self._fit_prototype)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """A scorer that is opened within this is closed at its end, and drafts are forgotten."""
        try:
            yield
        finally:
            scorer, self._scorer, self._drafts = self._scorer, None, {}
            if scorer:
                scorer.backend.close()

    def draft(self, digest: str, pulses: Sequence[KeptPulse]) -> None:
        """Let a rule name pulses that are not yet in the state."""
        self._drafts[digest] = pulses

    def score(self, pulses: Sequence[KeptPulse]) -> "Scored":
        from edgeosr.field.scoring import score

        return score(self._recogniser(), pulses)

    def followed(self, thresholds: Thresholds, at_rates_of: Thresholds | None = None) -> Policy:
        """A rule that cannot be followed is left out, and the policy's notes say so."""
        site, prototypes, notes = None, [], list[str]()
        for rule in thresholds.rules:
            try:
                if rule.kind == "calibration":
                    site = self.site(rule, thresholds, notes)
                elif rule.pulses:
                    prototypes.append((rule, self.prototype(rule)))
            except InputError as error:
                notes.append(f"the {rule} is not in use: {error}")
        return Policy(self._known, at_rates_of or thresholds, site, prototypes, notes)

    def policy(self, thresholds: Thresholds) -> Policy:
        """Its notes also say which rates and classes this bundle cannot give."""
        policy = self.followed(thresholds)
        policy.notes += [
            f"the rate of {rate:g} for {label!r} is not in use: {self.bundle.id} has no such class"
            for label, rate in thresholds.by_label.items()
            if label not in policy.labels
        ]
        policy.notes += [
            f"the {rule} is not in use: {self.bundle.id} has no such class"
            for rule in thresholds.rules
            if rule.of_class not in (None, *policy.labels)
        ]
        if short := [each for each in policy.summary() if each.supported > each.asked]:
            worst = max(short, key=lambda each: each.supported)
            which = repr(worst.label) if len(short) == 1 else f"{len(short)} classes"
            policy.notes.append(
                f"the rate of {worst.asked:g} for {which} is {worst.supported:.3g} instead: "
                f"{worst.n:,} pulses support no less"
            )
        return policy

    def prototype(self, rule: Rule) -> Prototype:
        return self._prototype(rule.pulses, rule.label)

    def site(self, rule: Rule, thresholds: Thresholds, notes: list[str]) -> Site:
        site, foreign = self._site(rule.pulses)
        count = min(int(table.counts[-1, -1]) for table in site.tables)
        rate = min(np.array(thresholds.rates(self._known.labels))[site.covered])
        if count < (needed := pulses_to_calibrate(rate)):
            raise InputError(f"a rate of {rate:g} needs {needed:,} confirmed pulses, and there are {count:,}")
        if foreign:
            notes.append(f"{foreign:,} confirmed pulses are not in use: {self.bundle.id} lacks their classes")
        return site

    def _fit_site(self, digest: str) -> tuple[Site, int]:
        scored, classes = self._scores(digest, "calibration"), len(self._known.labels)
        usable = (scored["labels"] >= 0) & np.isfinite(scored["scores"])
        given, detected = usable & ~scored["detected"], usable & scored["detected"]
        if not given.any():
            raise InputError(f"none of its pulses is of a class of {self.bundle.id}")
        tables = []
        for rows, bundles in zip(
            (given, detected if detected.sum() >= LEAST_DETECTED_SHARE * given.sum() else given),
            self._known.tables,
            strict=True,
        ):
            scores, nearest, en0_db = (scored[name][rows] for name in ("scores", "nearest", "en0_db"))
            tables.append(fit_table(scores, nearest, en0_db, np.ones(len(scores)), classes, trend=bundles.trend))
        confirmed, taken_for = (np.bincount(scored[name][given], minlength=classes) for name in ("labels", "nearest"))
        covered = (confirmed > 0) | (taken_for > _MISTAKEN_SHARE * given.sum())
        misnamed = float(np.mean(scored["labels"][given] != scored["nearest"][given]))
        return Site(tables, covered, misnamed), int(((scored["labels"] < 0) & ~scored["detected"]).sum())

    def _fit_prototype(self, digest: str, label: str | None) -> Prototype:
        """A class whose pulses are mostly unknown gains little from a known neighbour's, and leaves those alone."""
        prototype = Prototype.from_arrays(self._scores(digest, "prototype"))
        if not label or prototype.passing > 0.5:
            return prototype
        alone = Policy(self._known, Thresholds(), prototypes=[(Rule(1, "class", label=label), prototype)])
        neighbours = (name for name, share in alone.shares_taken(1).items() if share > _SPARED_SHARE)
        return prototype._replace(spared=tuple(map(self._known.labels.index, neighbours)))

    def _recogniser(self) -> "Recogniser":
        self._scorer = self._scorer or self._open_scorer()
        return self._scorer

    def _scores(self, digest: str, purpose: str) -> Arrays:
        key = digest_of(f"{digest} {purpose} {self.bundle.id} {self.precision}".encode())
        path = self._state.made("scores") / f"{key}.safetensors"
        with contextlib.suppress(OSError, safetensors.SafetensorError):
            return safetensors.numpy.load(path.read_bytes())
        from edgeosr.field import scoring

        if not (pulses := self._drafts.get(digest)):
            taught = self._state.taught(digest)
            if not taught.is_file():
                raise InputError(f"{taught} is missing")
            pulses = read_pulses(taught)
        method = scoring.for_calibration if purpose == "calibration" else scoring.for_prototype
        scores = method(self._recogniser(), pulses)
        with contextlib.suppress(OSError):  # A full disk must not keep the daemon from starting.
            write_atomically(path, safetensors.numpy.save(scores))
            for old in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)[_SCORES_KEPT:]:
                old.unlink()
        return scores
