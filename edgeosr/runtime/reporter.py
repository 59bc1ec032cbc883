"""Turning verdicts into numbered records."""

import time
from collections.abc import Iterable
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from edgeosr.bundle.file import Bundle
from edgeosr.openset.thresholds import REASONS
from edgeosr.recognition.recogniser import Verdicts
from edgeosr.tracking.tracker import Summary
from edgeosr.wire.emitters import Emitter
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

    def pulses(self, verdicts: Verdicts, emitters: np.ndarray, summaries: list[Summary]) -> list[Record]:
        """With each summary after the pulse that brought it, so that batching changes no record's number."""
        reports, records, done = self._reports(verdicts, emitters), list[Record](), 0
        if not summaries:
            self._next += len(reports)
            return reports
        for row, emitter, new in (*summaries, (len(reports), None, False)):
            for report in reports[done:row]:
                report.seq, self._next = self._next, self._next + 1
                records.append(report)
            done = row
            if emitter and new:
                records.append(Event(*self._heading()[:3], emitter.time, "new_emitter", str(emitter), emitter.id))
            records += self.summaries([emitter] if emitter else [])
        return records

    def summaries(self, emitters: list[Emitter]) -> list[Record]:
        first, self._next = self._next, self._next + len(emitters)
        return [
            replace(each, sensor=self._sensor, boot=self._boot, seq=seq) for seq, each in enumerate(emitters, first)
        ]

    def _reports(self, verdicts: Verdicts, emitters: np.ndarray) -> list[Record]:
        pulses, labels = verdicts.pulses, verdicts.policy.labels
        known, nearest = verdicts.known.tolist(), [labels[number] for number in verdicts.nearest.tolist()]
        # Built a column at a time, in the order of the report's fields, so that Python does little per pulse.
        columns: list[Iterable] = [
            *(repeat(self._sensor), repeat(self._boot), range(self._next, self._next + len(pulses))),
            *(pulses["sample"].tolist(), pulses["samples"].tolist()),
            *(format_times(pulses["time_ns"]), _rounded(pulses["width_s"], 12)),
            *(_rounded(pulses[name], 1) for name in ("frequency_hz", "bandwidth_hz", "snr_db", "power_dbfs")),
            ["known" if each else "unknown" for each in known],
            [label if each else None for label, each in zip(nearest, known, strict=True)],
            *(nearest, _rounded(verdicts.scores, 3), _rounded(verdicts.p_values, 7)),
            [FLAG_NAMES[bits] for bits in pulses["flags"].tolist()],
            *(repeat(self._bundle), repeat(verdicts.policy.thresholds.version)),
            *([each or None for each in emitters.tolist()], [REASONS[each] for each in verdicts.reasons.tolist()]),
        ]
        return list(map(PulseReport, *columns))

    def heartbeat(self, status: Status) -> list[Record]:
        counters = {name: count for name, count in status.counters.items() if count}
        if dropped := sum(output.dropped for output in status.outputs):
            counters["reports_dropped"] = dropped
        facts = status.clock, status.uptime_s, status.noise_dbfs, counters
        heartbeat, health = Heartbeat(*self._heading(), *facts, self._bundle, status.thresholds), status.health
        heartbeat.input_rate, heartbeat.clipped_share = health.input_rate, health.clipped_share
        heartbeat.latency_ms = health.latency_ms
        return [heartbeat]

    def event(self, kind: EventKind, message: str) -> list[Record]:
        return [Event(*self._heading(), kind, message)]

    def _heading(self) -> tuple[str, int, int, str | None]:
        self._next += 1
        return self._sensor, self._boot, self._next - 1, format_times(np.array([time.time_ns()]))[0]
