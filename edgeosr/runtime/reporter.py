"""Turning verdicts into numbered records."""

import time
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from edgeosr.bundle.file import Bundle
from edgeosr.recognition.recogniser import Verdicts
from edgeosr.wire.records import FLAG_NAMES, Event, EventKind, Heartbeat, PulseReport, Record, format_times
from edgeosr.wire.status import Status


def _rounded(values: np.ndarray, decimals: int) -> list[float]:
    return values.astype(np.float64).round(decimals).tolist()


class Reporter:
    """Records of every type share one sequence, so a reader can tell when it has missed any."""

    def __init__(self, sensor: str, boot: int) -> None:
        self._sensor, self._boot, self._next = sensor, boot, 0

    def use(self, bundle: Bundle) -> None:
        self._bundle = bundle.id

    def pulses(self, verdicts: Verdicts) -> list[Record]:
        """Those that are not muted."""
        shown = verdicts.muted_by == 0 if verdicts.muted_by.any() else slice(None)
        pulses, first, labels = verdicts.pulses[shown], self._next, verdicts.policy.labels
        self._next += len(pulses)
        known, nearest = verdicts.known[shown].tolist(), [labels[number] for number in verdicts.nearest[shown].tolist()]
        # Built a column at a time, in the order of the report's fields, so that Python does little per pulse.
        columns: list[Iterable] = [
            *(repeat(self._sensor), repeat(self._boot), range(first, self._next)),
            *(pulses["sample"].tolist(), pulses["samples"].tolist()),
            *(format_times(pulses["time_ns"]), _rounded(pulses["width_s"], 12)),
            *(_rounded(pulses[name], 1) for name in ("frequency_hz", "bandwidth_hz", "snr_db", "power_dbfs")),
            ["known" if each else "unknown" for each in known],
            [label if each else None for label, each in zip(nearest, known, strict=True)],
            *(nearest, _rounded(verdicts.scores[shown], 3), _rounded(verdicts.p_values[shown], 7)),
            [FLAG_NAMES[bits] for bits in pulses["flags"].tolist()],
            *(repeat(self._bundle), repeat(verdicts.policy.thresholds.version)),
        ]
        return list(map(PulseReport, *columns))

    def heartbeat(self, status: Status) -> list[Record]:
        counters = {name: count for name, count in status.counters.items() if count}
        if dropped := sum(output.dropped for output in status.outputs):
            counters["reports_dropped"] = dropped
        health = status.clock, status.uptime_s, status.noise_dbfs, counters
        return [Heartbeat(*self._heading(), *health, self._bundle, status.thresholds)]

    def event(self, kind: EventKind, message: str) -> list[Record]:
        return [Event(*self._heading(), kind, message)]

    def _heading(self) -> tuple[str, int, int, str | None]:
        self._next += 1
        return self._sensor, self._boot, self._next - 1, format_times(np.array([time.time_ns()]))[0]
