"""Following the trains in a stream of verdicts, and summing each one up."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.openset.combining import combined_verdict, sum_is_known
from edgeosr.openset.policy import Policy
from edgeosr.openset.thresholds import REASONS
from edgeosr.recognition.cutter import DESCRIPTION
from edgeosr.recognition.recogniser import Verdicts
from edgeosr.tracking import trains
from edgeosr.tracking.intervals import Pattern, pattern_of
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.stacking import Stacker
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.records import format_times

_PLACES = trains.MAX_EMITTERS + trains.MAX_CANDIDATES + 1
# A live emitter is summed up once a second, or less often when that would make over this many summaries a second.
_PERIOD_S, _SUMMARIES_PER_S = 1.0, 50
# Earlier intervals count towards the mean for as long as the latest agree with them this closely.
_SAME_INTERVAL, _MOST_INTERVALS = 0.05, 4096


class Summary(NamedTuple):
    """It belongs after the batch's pulses up to `row`. The emitter is `new` if it was never heard before."""

    row: int
    emitter: Emitter
    new: bool = False


class Tracker:
    """What it gives depends only on the pulses, never on how they were batched.

    A recording is summed up by the count of pulses too, since it may pass far faster than real time.
    """

    def __init__(self, roster: Roster, live: bool) -> None:
        self.roster = roster
        self._trains, self._bands = np.zeros(_PLACES, trains.TRAIN), np.zeros((_PLACES, 2))
        self._times = np.zeros((_PLACES, trains.TIMES_KEPT))
        self._verdicts = np.zeros((_PLACES, trains.VERDICTS_KEPT), trains.VERDICT)
        self._progresses, self._sighting = np.zeros(1, trains.PROGRESS), np.zeros(1, trains.SIGHTING)
        self._state = self._trains, self._bands, self._times, self._verdicts, self._progresses, self._sighting
        self._progress = self._progresses[0]
        self._progress["period_s"], self._progress["period_pulses"] = _PERIOD_S, 1 if live else trains.TIMES_KEPT
        self._progress["latest"] = -np.inf
        self._counts_before = np.zeros(_PLACES, np.int64)
        self._stacker = Stacker()
        self._patterns: dict[int, Pattern] = {}
        # Classes are numbered here for good, since each policy has its own order.
        self._labels: list[str] = []
        self._policy: Policy | None = None

    def load_compiled_code(self) -> None:
        """So that the first pulse does not wait for it."""
        trains.follow(*self._state, *(np.zeros(0, kind) for kind in (DESCRIPTION, "i8", "?", "f8", "i8", "i8")))
        pattern_of(np.array([0.0, 1.0, 2.3]), 0)

    def _use(self, policy: Policy, bundle: Bundle) -> None:
        if policy is not self._policy:
            self._labels = list(dict.fromkeys([*self._labels, *policy.labels]))
            numbers = {label: number for number, label in enumerate(self._labels)}
            self._bundle = bundle
            self._policy, self._numbers = policy, np.array([numbers[label] for label in policy.labels])

    def follow(self, verdicts: Verdicts, bundle: Bundle) -> tuple[np.ndarray, list[Summary]]:
        """Each pulse's emitter, or 0 while it has none."""
        self._use(verdicts.policy, bundle)
        ids, summaries, progress = np.zeros(len(verdicts.known), np.int64), [], self._progress
        columns = verdicts.pulses, self._numbers[verdicts.nearest], verdicts.known, verdicts.p_values, verdicts.reasons
        progress["row"] = row = 0
        while outcome := trains.follow(*self._state, *columns, ids):
            self._stacker.gather(verdicts, ids, slice(row, row := int(progress["row"])))
            place = int(progress["train"])
            if outcome == trains.DUE:
                summaries.append(Summary(row, self._report(place)))
                continue
            summaries += (Summary(row, each) for each in self._make_room())
            ids[row - 1], new = self.roster.identify(self._describe(place))
            self._trains["id"][place] = ids[row - 1]
            progress["emitters"] += 1
            progress["period_s"] = max(_PERIOD_S, progress["emitters"] / _SUMMARIES_PER_S)
            summaries.append(Summary(row, self._report(place), new))
        self._stacker.gather(verdicts, ids, slice(row, None))
        return ids, summaries

    def stopped(self) -> list[Emitter]:
        """Summaries of those with unreported pulses and none since the last call, which would never fall due."""
        counts, before = self._trains["count"].copy(), self._counts_before
        quiet = (self._trains["id"] > 0) & (counts == before) & (counts > self._trains["reported"])
        self._counts_before = counts
        return [self._report(place) for place in np.flatnonzero(quiet)[:_SUMMARIES_PER_S].tolist()]

    def last_summaries(self) -> list[Emitter]:
        places = np.flatnonzero(self._trains["id"])
        return [self._report(place) for place in places[np.argsort(self._trains["id"][places])].tolist()]

    def _make_room(self) -> Iterator[Emitter]:
        if self._progress["emitters"] >= trains.MAX_EMITTERS:
            place = int(np.where(self._trains["id"] > 0, self._trains["last"], np.inf).argmin())
            yield (last := self._report(place))
            self.roster.lose(last.id)
            self._stacker.forget(last.id)
            del self._patterns[place]
            self._trains["id"][place], self._bands[place] = 0, -np.inf
            self._progress["emitters"] -= 1

    def _report(self, place: int) -> Emitter:
        self.roster.note(emitter := self._describe(place))
        train = self._trains[place]
        train["reported"], train["reported_at"] = train["count"], train["last"]
        return emitter

    def _pattern(self, place: int, count: int, fresh: int, timing_error_s: float) -> Pattern:
        pattern = pattern_of(np.sort(self._times[place, :count]), timing_error_s)
        earlier = self._patterns.get(place)
        if earlier and earlier.name == pattern.name == "jittered" and count > trains.TIMES_KEPT:
            interval, before = (each.span_s / each.intervals for each in (pattern, earlier))
            if abs(interval / before - 1) < _SAME_INTERVAL:
                old, new = min(earlier.intervals, _MOST_INTERVALS), min(fresh, pattern.intervals)
                pattern = pattern._replace(span_s=before * old + interval * new, intervals=old + new)
        self._patterns[place] = pattern
        return pattern

    def _verdict(self, train: dict[str, Any], verdicts: np.ndarray) -> tuple[str, float, bool]:
        """Its nearest class, its p-value, and whether it is known."""
        assert self._policy
        nearest = self._labels[np.bincount(verdicts["nearest"]).argmax()]
        rate, lowest_rate = self._policy.rates_for(nearest)
        p_value, known = combined_verdict(verdicts["p_value"], train["en0"], rate)
        # A train has no id while the roster is being asked for one.
        summed = train["id"] and self._stacker.verdict(
            train["id"], train["count"], train["en0"], self._bundle, self._policy
        )
        if not summed:
            return nearest, p_value, known
        known = known and sum_is_known(summed.p_values[0], rate, lowest_rate)
        nearest = self._policy.labels[summed.nearest[0]] if summed.known[0] else nearest
        return nearest, min(p_value, float(summed.p_values[0])), known

    def _describe(self, place: int) -> Emitter:
        assert self._policy
        train = dict(zip(trains.TRAIN.names or (), self._trains[place].item(), strict=True))
        count, width_s = train["count"], math.exp(train["width"])
        # Even where widths are vouched for, and so never vary, the edges do.
        timing_error_s = width_s * train["width_error"] * math.sqrt(max(train["width_scatter"], 0.5))
        pattern = self._pattern(place, count, count - train["reported"], timing_error_s)
        verdicts = self._verdicts[place, :count]
        nearest, p_value, known = self._verdict(train, verdicts)
        label, reason = nearest if known else None, REASONS[np.bincount(verdicts["reason"]).argmax()]
        emitter = Emitter(
            id=train["id"],
            time=format_times(np.array([train["time_ns"]]))[0],
            count=count + train["spoilt"],
            frequency_hz=round(train["frequency"], 1),
            bandwidth_hz=round(train["bandwidth"], 1),
            width_s=float(f"{width_s:.6g}"),
            snr_db=round(train["snr"], 1),
            power_dbfs=round(train["power"], 1),
            pattern=pattern.name,
            interval_s=float(f"{pattern.span_s / pattern.intervals:.7g}"),
            jitter=round(pattern.jitter, 4),
            stagger_s=tuple(float(f"{each:.6g}") for each in pattern.stagger_s),
            verdict="known" if label else "unknown",
            label=label,
            nearest=nearest,
            p_value=float(f"{p_value:.3g}"),
            reason=None if label else reason,
            thresholds=self._policy.thresholds.version,
        )
        emitter.name = emitter.name_in(self._policy.names)
        return emitter
