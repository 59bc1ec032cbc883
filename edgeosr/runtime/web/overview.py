"""What the page's tables show."""

import numpy as np
from msgspec.structs import asdict, replace

from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.web.watch import LATEST_PULSES, Watch
from edgeosr.wire.records import format_times

_MOST_EMITTERS = 100
_MEASURES = ("frequency_hz", "bandwidth_hz", "width_s", "snr_db")


def _latest_pulses(watch: Watch) -> list[dict[str, object]]:
    """The newest first."""
    places = [(each, row) for each in watch.latest() for row in np.flatnonzero(each.muted_by == 0)[-LATEST_PULSES:]]
    return [
        {name: float(heard.pulses[name][row]) for name in _MEASURES}
        | {
            "time": format_times(heard.pulses["time_ns"][row : row + 1])[0],
            "label": heard.labels[heard.nearest[row]] if heard.known[row] else None,
            "nearest": heard.labels[heard.nearest[row]],
            "p_value": float(heard.p_values[row]),
        }
        for heard, row in places[::-1][:LATEST_PULSES]
    ]


def overview(daemon: Daemon, watch: Watch) -> dict[str, object]:
    policy, emitters = daemon.recogniser.policy, daemon.tracker.roster.remembered().emitters
    counts, shown = watch.counts(policy.labels), sorted(emitters[-_MOST_EMITTERS:], key=lambda each: each.id)
    return {
        "status": daemon.status(),
        "emitters": [replace(each, name=each.name_in(policy.names)) for each in shown],
        "emitters_total": len(emitters),
        "thresholds": replace(policy.thresholds, rules=[]),
        "rules": [f"{rule.version}: {rule}" for rule in policy.thresholds.rules],
        "classes": [asdict(each) | {"counts": counts[each.label]} for each in policy.summary()],
        "pulses": _latest_pulses(watch),
    }
