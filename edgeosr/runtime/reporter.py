"""Turning verdicts into numbered records."""

import time

import numpy as np

from edgeosr.recognition.recogniser import Verdicts
from edgeosr.runtime.status import Status
from edgeosr.wire.records import FLAG_NAMES, Heartbeat, PulseReport, Record, format_times


def _rounded(values: np.ndarray, decimals: int) -> list[float]:
    return values.astype(np.float64).round(decimals).tolist()


class Reporter:
    """Records of every type share one sequence, so a reader can tell when it has missed any."""

    def __init__(self, sensor: str, boot: int, bundle: str, labels: list[str]) -> None:
        self._sensor, self._boot, self._bundle, self._labels = sensor, boot, bundle, labels
        self._next = 0

    def pulses(self, verdicts: Verdicts) -> list[Record]:
        pulses, first = verdicts.pulses, self._next
        self._next += len(pulses)
        measured = zip(
            *(range(first, self._next), pulses["sample"].tolist(), pulses["samples"].tolist()),
            *(format_times(pulses["time_ns"]), _rounded(pulses["width_s"], 12)),
            *(_rounded(pulses[name], 1) for name in ("frequency_hz", "bandwidth_hz", "snr_db", "power_dbfs")),
            strict=True,
        )
        decided = zip(
            *(verdicts.known.tolist(), verdicts.nearest.tolist(), _rounded(verdicts.scores, 3)),
            *(_rounded(verdicts.p_values, 8), pulses["flags"].tolist()),
            strict=True,
        )
        return [
            PulseReport(
                self._sensor,
                self._boot,
                *measures,
                verdict="known" if known else "unknown",
                label=self._labels[nearest] if known else None,
                nearest=self._labels[nearest],
                score=score,
                p_value=p_value,
                flags=FLAG_NAMES[flags],
                bundle=self._bundle,
                thresholds=verdicts.thresholds,
            )
            for measures, (known, nearest, score, p_value, flags) in zip(measured, decided, strict=True)
        ]

    def heartbeat(self, status: Status) -> list[Record]:
        self._next += 1
        counters = {name: count for name, count in status.counters.items() if count}
        if dropped := sum(output.dropped for output in status.outputs):
            counters["reports_dropped"] = dropped
        now = format_times(np.array([time.time_ns()]))[0]
        return [
            Heartbeat(
                *(
                    self._sensor,
                    self._boot,
                    self._next - 1,
                    now,
                    status.clock,
                    status.uptime_s,
                    status.noise_dbfs,
                ),
                *(counters, self._bundle, status.thresholds),
            )
        ]
