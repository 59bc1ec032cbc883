"""Trains, from verdicts that are made up here with the errors that real ones have."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import norm

from edgeosr.bundle.file import open_bundle
from edgeosr.openset.combining import combined_verdict
from edgeosr.openset.policy import Policy
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.cutter import DESCRIPTION
from edgeosr.recognition.recogniser import Verdicts
from edgeosr.tracking import trains
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Remembered

RATE = 50e6
SENT = np.dtype([*DESCRIPTION.descr, ("nearest", "i8"), ("p_value", "f8"), ("sender", "i8")])


@cache
def bundle():
    return open_bundle("lpi11-d1")


@cache
def policy():
    return Policy(bundle().known("fp32"), Thresholds())


def train(sender, mhz, interval_s, count, nearest=0, known=True, width_s=6e-6, start_s=0.0, jitter=0.0):
    """A tenth of its pulses are missed, and one in fifty is misnamed."""
    rng, pulses = np.random.default_rng(sender), np.zeros(count, SENT)
    times = start_s + interval_s * (rng.random() + np.cumsum(1 + jitter * rng.uniform(-1, 1, count)))
    pulses["sample"], pulses["samples"] = times * RATE, np.rint(width_s * RATE + rng.standard_normal(count))
    pulses["width_s"], pulses["frequency_hz"] = (
        pulses["samples"] / RATE,
        1e6 * (mhz + 0.06 * rng.standard_normal(count)),
    )
    pulses["bandwidth_hz"], pulses["en0_db"], pulses["sender"] = 2e6, 35, sender
    pulses["nearest"] = np.where(rng.random(count) < 0.02, 6, nearest)
    pulses["p_value"] = rng.random(count) if known else 1e-4
    return pulses[rng.random(count) > 0.1]


def follow(*senders, batch=256, roster=None, in_order=True):
    """Each pulse's sender and emitter, the summaries that were given, and the last one of each emitter."""
    pulses = np.sort(np.concatenate(senders), order="sample") if in_order else np.concatenate(senders)
    tracker, ids, summaries = Tracker(roster or Roster(Remembered()), live=False), [], []
    for first in range(0, len(pulses), batch):
        part = pulses[first : first + batch]
        zeros, p_values = np.zeros(len(part), np.int64), part["p_value"].copy()
        described = part[list(DESCRIPTION.names)].astype(DESCRIPTION)
        verdicts = Verdicts(
            described, zeros, zeros, part["nearest"], p_values, p_values > 0.01, *[zeros] * 3, policy(), None
        )
        own, given = tracker.follow(verdicts, bundle())
        ids.append(own)
        summaries += [each._replace(row=first + each.row) for each in given]
    return pulses["sender"], np.concatenate(ids), summaries, {each.id: each for each in tracker.last_summaries()}


def owners(senders, ids):
    """Each sender's emitter, which must have 95% of its pulses."""
    found = {}
    for sender in np.unique(senders).tolist():
        found[sender] = np.bincount(ids[senders == sender]).argmax()
        assert np.mean(ids[senders == sender] == found[sender]) > 0.95
    return found


def test_rejected_misnamed_and_collided_pulses_make_no_emitter_however_many():
    steady, jittered = train(1, 10, 1e-3, 100_000), train(2, 11, 1.3e-3, 80_000, jitter=0.2)
    for pulses in (steady, jittered):
        collided = pulses[::40]
        collided["samples"], collided["width_s"], collided["p_value"], collided["frequency_hz"] = (
            450,
            9e-6,
            1e-4,
            10.5e6,
        )
    senders, ids, summaries, last = follow(steady, jittered)
    assert sum(each.new for each in summaries) == len(last) == 2
    for sender, interval_s, pattern in ((1, 1e-3, "constant"), (2, 1.3e-3, "jittered")):
        emitter = last[owners(senders, ids)[sender]]
        assert (emitter.pattern, emitter.interval_s) == (pattern, pytest.approx(interval_s, rel=0.005))
    assert np.mean([each.emitter.label == "LFM" for each in summaries]) > 0.99


@pytest.mark.parametrize("start_s", [0, 0.5])
@pytest.mark.parametrize("other", [{"nearest": 3}, {"known": False}, {"width_s": 8e-6}])
def test_a_second_emitter_on_the_same_carrier_is_told_by_its_class_or_its_width(other, start_s):
    senders, ids, _, last = follow(train(1, 10, 1e-3, 3000), train(2, 10, 1.7e-3, 1500, start_s=start_s, **other))
    first, second = (last[each] for each in owners(senders, ids).values())
    assert (len(last), first.label, second.label) == (2, "LFM", {"nearest": "P3", "known": None}.get(*other, "LFM"))
    assert (first.interval_s, second.interval_s) == pytest.approx((1e-3, 1.7e-3), rel=0.01)


def test_batching_changes_nothing():
    senders = train(1, 10, 1e-2, 700), train(2, 20, 7e-3, 900, known=False)
    (_, ids, summaries, _), (_, again, same, _) = (follow(*senders, batch=size) for size in (256, 3))
    assert (ids.tolist(), summaries) == (again.tolist(), same)
    assert len(summaries) > 4


def test_an_emitter_is_new_once_and_keeps_its_id_after_a_restart():
    follow(train(1, 10, 1e-3, 50), train(2, 20, 1e-3, 50, start_s=1), roster=(roster := Roster(Remembered())))
    later = train(3, 20, 1e-3, 50), train(4, 10, 1e-3, 50, nearest=2, start_s=1)
    summaries = follow(*later, roster=Roster(roster.remembered()))[2]
    assert [(each.emitter.id, each.new) for each in summaries] == [(2, False), (3, True)]


def test_past_its_limit_the_longest_silent_makes_way_and_is_known_again_on_its_return(monkeypatch):
    monkeypatch.setattr(trains, "MAX_EMITTERS", 5)
    senders = [train(number, 10 * (number % 8), 1e-3, 20, start_s=number) for number in range(16)]
    _, _, summaries, last = follow(*senders)
    assert ([each.emitter.id for each in summaries if each.new], sorted(last)) == (list(range(1, 9)), [4, 5, 6, 7, 8])


def test_pulses_that_never_repeat_make_no_emitter_and_hide_none():
    scattered = train(1, 0, 4e-4, 30_000)
    scattered["frequency_hz"] = np.random.default_rng(0).uniform(1e8, 1e13, len(scattered))
    assert [round(each.frequency_hz / 1e6) for each in follow(scattered, train(2, 10, 0.05, 200))[3].values()] == [10]


@pytest.mark.parametrize("seed", range(5))
def test_pulses_that_pile_up_repeat_or_run_backwards_give_finite_summaries(seed):
    rng, pulses = np.random.default_rng(seed), np.zeros(6000, SENT)
    pulses["sample"] = np.cumsum(rng.choice([0, 1, 50, 5000, 10**9], len(pulses), p=[0.2, 0.2, 0.3, 0.29, 0.01]))
    pulses["sample"] %= 3 * 10**9 + seed
    pulses["samples"], pulses["frequency_hz"] = (
        rng.choice([1, 300, 10**6], len(pulses)),
        rng.choice([0, 1e9], len(pulses)),
    )
    pulses["width_s"], pulses["bandwidth_hz"] = pulses["samples"] / RATE, rng.choice([0, 1e6, np.nan], len(pulses))
    pulses["en0_db"], pulses["p_value"] = (
        rng.choice([31, 200, np.inf], len(pulses)),
        rng.choice([0, 0.5, 1], len(pulses)),
    )
    last = follow(pulses, in_order=False)[3].values()
    assert len(last) > 2
    assert np.isfinite([(each.interval_s, each.jitter, each.p_value, each.width_s) for each in last]).all()


def test_twenty_weak_pulses_are_surer_than_one():
    rng = np.random.default_rng(0)
    deviates = np.sqrt(0.1) * rng.standard_normal((2000, 1)) + np.sqrt(0.9) * rng.standard_normal((2000, 20))
    known, strange = (
        np.mean([combined_verdict(row, 19, 0.01)[1] for row in norm.sf(deviates + shift)]) for shift in (0, 2)
    )
    assert known > 0.99
    assert strange < 0.02 < 0.6 < norm.cdf(norm.isf(0.01) - 2)
