"""Putting each pulse in a train, by its frequency, its width and what it was called.

A train begins as a candidate, and becomes an emitter on evidence. The difficulty is an emitter's own stray pulses:
those rejected, misnamed, mismeasured or spoilt by a collision. They are told by their timing, since a stray comes when
its emitter was due, and a real newcomer also comes when it was not.
"""

import math

import numpy as np

from edgeosr.dsp.compiled import Row, compiled_in_place
from edgeosr.dsp.cuts import Flag

MAX_EMITTERS, MAX_CANDIDATES = 2048, 2048
TIMES_KEPT, VERDICTS_KEPT = 256, 64
UNKNOWN = -1
NOTHING, CONFIRMED, DUE = range(3)

# `kind` is the class that most of its pulses are called, or UNKNOWN. `width` and `en0` are logarithms.
# `spoilt` pulses are its own by their timing, but add nothing to its measurements.
# The two scatters are its pulses' variances over those expected. `shortest` and `usual` are intervals.
TRAIN = np.dtype(
    [
        *((name, "i8") for name in ("id", "count", "spoilt", "reported", "kind", "votes", "spared", "time_ns")),
        *((name, "f8") for name in ("frequency", "width", "bandwidth", "power", "snr", "en0", "evidence")),
        *((name, "f8") for name in ("frequency_scatter", "width_scatter", "frequency_error", "width_error")),
        *((name, "f8") for name in ("last", "last_of_kind", "shortest", "usual", "reported_at")),
    ]
)
VERDICT = np.dtype([("p_value", "f8"), ("nearest", "i2"), ("reason", "i2")])
# A summary is due after both `period_s` and `period_pulses`. Trains below `used` have been taken at some time.
PROGRESS = np.dtype(
    [
        *((name, "i8") for name in ("row", "train", "used", "hand", "emitters", "period_pulses")),
        *((name, "f8") for name in ("offset", "latest", "period_s")),
    ]
)
# One pulse, as the trains see it. The errors are the deviations to be expected of its measurements.
SIGHTING = np.dtype(
    [
        *((name, "i8") for name in ("kind", "flags")),
        *((name, "f8") for name in ("start", "end", "frequency", "width", "bandwidth", "en0")),
        *((name, "f8") for name in ("frequency_error", "width_error")),
    ]
)

_GATE, _NEAR = 4.5**2, 12.0**2
# The odds against a pulse being called other than its train, as a squared number of deviations.
_ODD_COST = 6.0
_MEMORY, _PRIOR_PULSES, _MOST_VOTES = 100, 3, 12
# A pulse that follows an emitter's last by less than this share of its shortest interval cannot be its next.
_TOO_SOON = 0.7
# An emitter has fallen silent after this many usual intervals, and is irregular if its shortest is under this share.
_SILENT_AFTER, _REGULAR = 12.0, 0.3
_ENOUGH_EVIDENCE, _STRAY_COST = 5.0, 0.15
# Evidence fades by one in this many pulses of an emitter nearby, and in these times. Noise can make faint pulses.
_FADE_PULSES, _FADE_S, _FAINT_FADE_S = 100.0, 600.0, 0.2
_FAINT_EN0, _STRONG_EN0 = 100.0, 500.0
_SPOILT = int(Flag.OVERLAPPED | Flag.TRUNCATED)


@compiled_in_place
def _sight(pulse: Row, kind: int, progress: Row, seen: Row) -> None:
    start = pulse["sample"] * (pulse["width_s"] / pulse["samples"]) + progress["offset"]
    if start < progress["latest"] - 1 - 16 * pulse["width_s"]:  # The sample counter has begun again.
        progress["offset"] += progress["latest"] + 1 - start
        start = progress["latest"] + 1
    progress["latest"] = max(progress["latest"], start)
    seen["start"], seen["end"], seen["kind"], seen["flags"] = start, start + pulse["width_s"], kind, pulse["flags"]
    seen["frequency"], seen["width"] = pulse["frequency_hz"], math.log(pulse["width_s"])
    seen["bandwidth"] = max(pulse["bandwidth_hz"], 1 / pulse["width_s"])
    seen["en0"] = en0 = max(10 ** (pulse["en0_db"] / 10), 30.0)
    # An echo moves both, however strong the pulse. This error is a share of the bandwidth.
    seen["frequency_error"] = math.sqrt(0.03**2 + 0.7 / en0)
    seen["width_error"] = math.sqrt(0.008**2 + (12 / en0) ** 2 + 0.5 / pulse["samples"] ** 2)


@compiled_in_place
def _misfits(train: Row, seen: Row) -> tuple[float, float]:
    """Squared, in the deviations expected of such a pulse."""
    frequency = (seen["frequency"] - train["frequency"]) / (train["bandwidth"] * seen["frequency_error"])
    return frequency**2, ((seen["width"] - train["width"]) / seen["width_error"]) ** 2


@compiled_in_place
def _spreads(train: Row, seen: Row) -> tuple[float, float]:
    """What the misfits are on average, given how well the train's own means are known."""
    known_by = min(train["count"], _MEMORY)
    return (
        train["frequency_scatter"] + (train["frequency_error"] / seen["frequency_error"]) ** 2 / known_by,
        train["width_scatter"] + (train["width_error"] / seen["width_error"]) ** 2 / known_by,
    )


@compiled_in_place
def _is_due(train: Row, seen: Row) -> bool:
    """Whether the pulse could be this emitter's next, or a piece of its last."""
    if seen["start"] - train["last"] > _SILENT_AFTER * train["usual"]:
        return False
    since = seen["end"] - train["last_of_kind"]
    return since >= _TOO_SOON * train["shortest"] or seen["start"] - train["last_of_kind"] < 1.5 * math.exp(
        train["width"]
    )


@compiled_in_place
def _weigh(train: Row, seen: Row) -> tuple[float, bool]:
    """The cost of putting the pulse in the train, if it may go there; and whether it could be the train's stray."""
    misfits, spreads = _misfits(train, seen), _spreads(train, seen)
    frequency, width = misfits[0] / spreads[0], misfits[1] / spreads[1]
    odd, due = seen["kind"] != train["kind"], train["id"] > 0 and _is_due(train, seen)
    cost = math.inf
    if max(frequency, width) < _GATE and (due or not odd):
        cost = frequency + width + math.log(spreads[0] * spreads[1] * train["bandwidth"] ** 2) + odd * _ODD_COST
    if train["shortest"] < _REGULAR * train["usual"]:  # It is always due, so only a near miss is held against it.
        return cost, due and max(frequency, width) < _NEAR
    whole = seen["kind"] != UNKNOWN and not seen["flags"] and seen["en0"] > _STRONG_EN0
    return cost, due and (frequency < _NEAR or not whole)


@compiled_in_place
def _cost_as_spoilt(train: Row, seen: Row) -> float:
    """Of emitters that collided, a report belongs to the one that is most of it."""
    excess = seen["width"] - train["width"]
    if abs(excess) > math.log(2) or (seen["kind"] != UNKNOWN and seen["kind"] != train["kind"] and not seen["flags"]):
        return math.inf
    return abs(excess) + 0.2 * abs(seen["frequency"] - train["frequency"]) / max(seen["bandwidth"], train["bandwidth"])


@compiled_in_place
def _add(train: Row, seen: Row, pulse: Row) -> None:
    if train["count"]:
        misfits, interval = _misfits(train, seen), seen["start"] - train["last"]
        weight = 1 / min(train["count"] + _PRIOR_PULSES, _MEMORY)
        train["frequency_scatter"] += weight * (max(misfits[0], 0.1) - train["frequency_scatter"])
        train["width_scatter"] += weight * (max(misfits[1], 0.3) - train["width_scatter"])
        if interval > 0:  # A silence, as of a scanning antenna, lengthens the usual interval only a little.
            capped = min(interval, _SILENT_AFTER * train["usual"]) if train["usual"] else interval
            train["usual"] += (capped - train["usual"]) / min(train["count"], 32)
    weight = 1 / min(train["count"] + 1, _MEMORY)
    train["frequency"] += weight * (seen["frequency"] - train["frequency"])
    train["width"] += weight * (seen["width"] - train["width"])
    train["bandwidth"] += weight * (seen["bandwidth"] - train["bandwidth"])
    train["frequency_error"] += weight * (seen["frequency_error"] - train["frequency_error"])
    train["width_error"] += weight * (seen["width_error"] - train["width_error"])
    train["power"] += weight * (pulse["power_dbfs"] - train["power"])
    train["snr"] += weight * (pulse["snr_db"] - train["snr"])
    train["en0"] += weight * (pulse["en0_db"] - train["en0"])
    train["votes"] = min(train["votes"] + (1 if seen["kind"] == train["kind"] else -1), _MOST_VOTES)
    if train["votes"] < 0:
        train["kind"], train["votes"] = seen["kind"], 1
    if seen["kind"] == train["kind"]:
        interval = seen["start"] - train["last_of_kind"]
        if train["count"] and interval > seen["end"] - seen["start"]:
            # It falls to a shorter one in a few steps, so that one freak does little, and creeps back up.
            lowest = 0.8 * train["shortest"] if train["count"] > 16 else 0.0
            train["shortest"] = max(min(interval, 1.02 * train["shortest"]), lowest)
        train["last_of_kind"] = seen["start"]
    train["last"], train["time_ns"] = seen["start"], pulse["time_ns"]
    train["count"] += 1


@compiled_in_place
def _new_candidate(trains: np.ndarray, progress: Row, seen: Row) -> int:
    """It takes a fresh place, or the next candidate's that has not been heard again since the hand last passed it."""
    if progress["used"] < progress["emitters"] + MAX_CANDIDATES:
        place = progress["used"]
        progress["used"] += 1
    else:
        while True:
            progress["hand"] = place = (progress["hand"] + 1) % progress["used"]
            if not trains[place]["id"] and not trains[place]["spared"]:
                break
            trains[place]["spared"] = 0
    train = trains[place]
    train["count"] = train["spoilt"] = train["reported"] = train["votes"] = train["spared"] = 0
    train["evidence"] = train["usual"] = 0.0
    train["frequency_scatter"] = train["width_scatter"] = 1.0
    train["kind"], train["last"], train["shortest"] = seen["kind"], seen["start"], math.inf
    return place


@compiled_in_place
def _add_evidence(train: Row, seen: Row, stray: bool, nearby_per_s: float) -> None:
    fade_per_s = nearby_per_s / _FADE_PULSES + 1 / (_FAINT_FADE_S if seen["en0"] < _FAINT_EN0 else _FADE_S)
    evidence = max(train["evidence"] - abs(seen["start"] - train["last"]) * fade_per_s, 0.0)
    if stray:
        evidence -= _STRAY_COST
    elif seen["flags"] & _SPOILT:
        evidence += 0.25
    else:
        evidence += 2.0 if seen["en0"] > _STRONG_EN0 and not nearby_per_s else 1.0
    train["evidence"], train["spared"] = max(evidence, 0.0), train["count"] > 0


@compiled_in_place
def _place(trains: np.ndarray, bands: np.ndarray, progress: Row, seen: Row) -> tuple[int, int]:
    """The train that takes the pulse: an emitter if one will, or else a candidate, which may be new.

    With a candidate comes the emitter whose pulse this may be, spoilt by a collision; or -1.
    """
    emitter = candidate = owner = -1
    emitter_cost = candidate_cost = owner_cost = math.inf
    stray, nearby_per_s = False, 0.0
    reach = seen["bandwidth"] * (0.5 + 4 * seen["frequency_error"])
    low, high = seen["frequency"] - reach, seen["frequency"] + reach
    for place in range(progress["used"]):
        if bands[place, 0] > high or bands[place, 1] < low:
            continue
        train = trains[place]
        if train["id"]:
            cost, its_stray = _weigh(train, seen)
            stray |= its_stray
            if its_stray and _cost_as_spoilt(train, seen) < owner_cost:
                owner, owner_cost = place, _cost_as_spoilt(train, seen)
            if seen["start"] - train["last"] < _SILENT_AFTER * train["usual"]:
                nearby_per_s = max(nearby_per_s, 1 / train["usual"])
            if cost < emitter_cost:
                emitter, emitter_cost = place, cost
        elif train["kind"] == seen["kind"]:
            cost, _ = _weigh(train, seen)
            if cost < candidate_cost:
                candidate, candidate_cost = place, cost
    if emitter >= 0:
        return emitter, -1
    if candidate < 0:
        candidate = _new_candidate(trains, progress, seen)
    _add_evidence(trains[candidate], seen, stray, nearby_per_s)
    return candidate, owner


@compiled_in_place
def follow(
    trains: np.ndarray,
    bands: np.ndarray,
    times: np.ndarray,
    verdicts: np.ndarray,
    progresses: np.ndarray,
    sightings: np.ndarray,
    pulses: np.ndarray,
    nearest: np.ndarray,
    known: np.ndarray,
    p_values: np.ndarray,
    reasons: np.ndarray,
    ids: np.ndarray,
) -> int:
    """Set each pulse's emitter in `ids`, from `row` on. It stops after one whose `train` is CONFIRMED or DUE."""
    progress, seen = progresses[0], sightings[0]
    while progress["row"] < len(pulses):
        row = progress["row"]
        progress["row"] += 1
        pulse = pulses[row]
        # By comparison, since the compiler may reorder `isfinite` of a sum into a constant.
        finite = abs(pulse["en0_db"]) < 1e3 and abs(pulse["frequency_hz"]) < 1e30 and pulse["bandwidth_hz"] < 1e30
        if not (finite and pulse["samples"]):
            continue
        _sight(pulse, nearest[row] if known[row] else UNKNOWN, progress, seen)
        place, owner = _place(trains, bands, progress, seen)
        progress["train"] = place
        train = trains[place]
        times[place, train["count"] % TIMES_KEPT] = seen["start"]
        verdict = verdicts[place, train["count"] % VERDICTS_KEPT]
        verdict["p_value"], verdict["nearest"], verdict["reason"] = p_values[row], nearest[row], reasons[row]
        _add(train, seen, pulse)
        # A candidate matters only to pulses that it might take, and those lie near its centre.
        half = train["bandwidth"] / 2 if train["id"] else 0.0
        bands[place, 0], bands[place, 1] = train["frequency"] - half, train["frequency"] + half
        ids[row] = train["id"]
        if not train["id"]:
            if train["evidence"] >= _ENOUGH_EVIDENCE and train["usual"] > 0:
                return CONFIRMED
            if owner >= 0:
                ids[row] = trains[owner]["id"]
                trains[owner]["spoilt"] += 1
        elif (
            train["count"] - train["reported"] >= progress["period_pulses"]
            and seen["start"] - train["reported_at"] >= progress["period_s"]
        ):
            return DUE
    return NOTHING
