"""The daemon's status, as Prometheus scrapes it."""

from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.web.watch import Watch
from edgeosr.wire.status import Status

KIND = "text/plain; version=0.0.4; charset=utf-8"
_Family = type[CounterMetricFamily] | type[GaugeMetricFamily]


def _labelled(family: _Family, name: str, meaning: str, labels: list[str], rows: Iterable[tuple]) -> Metric:
    """Each row is its labels' values, and then its own."""
    metric = family(f"edgeosr_{name}", meaning, labels=labels)
    for *names, value in rows:
        metric.add_metric(names, value)
    return metric


def _gauges(status: Status, emitters: int) -> Iterator[Metric]:
    health = status.health
    latency_s = None if health.latency_ms is None else health.latency_ms / 1e3
    for name, meaning, value in (
        ("uptime_seconds", "Time since the daemon started.", status.uptime_s),
        ("boot", "The number of this start.", status.boot),
        ("thresholds_version", "The version of the thresholds in force.", status.thresholds),
        ("warnings", "Warnings in the status.", len(status.warnings)),
        ("emitters", "Emitters remembered.", emitters),
        ("noise_dbfs", "The noise floor.", status.noise_dbfs),
        ("input_samples_per_second", "The rate at which samples have lately arrived.", health.input_rate),
        ("clipped_ratio", "The share of recent samples that were clipped.", health.clipped_share),
        ("latency_seconds", "What 99% of recent reports kept within.", latency_s),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"edgeosr_{name}", meaning, value)


def _outputs(status: Status) -> Iterator[Metric]:
    for family, name, meaning in (
        (CounterMetricFamily, "sent", "Reports sent."),
        (CounterMetricFamily, "dropped", "Reports left out."),
        (GaugeMetricFamily, "held", "Reports that wait for the link to return."),
    ):
        rows = ((each.name, getattr(each, name)) for each in status.outputs)
        yield _labelled(family, f"reports_{name}", meaning, ["output"], rows)


class Metrics(Collector):
    def __init__(self, daemon: Daemon, watch: Watch) -> None:
        self._daemon, self._watch, self._registry = daemon, watch, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        daemon, status = self._daemon, self._daemon.status()
        facts = {name: getattr(status, name) for name in ("sensor", "bundle", "backend", "input", "clock")}
        yield InfoMetricFamily("edgeosr", "What the daemon is running.", facts)
        yield from _gauges(status, len(daemon.tracker.roster.remembered().emitters))
        for name, count in status.counters.items():
            yield CounterMetricFamily(f"edgeosr_{name}", f"The counter {name} of the status.", count)
        verdicts = (
            (label, verdict, count)
            for label, counts in self._watch.counts(daemon.recogniser.policy.labels).items()
            for verdict, count in zip(("known", "unknown"), counts, strict=True)
        )
        yield _labelled(CounterMetricFamily, "verdicts", "Pulses, by nearest class.", ["class", "verdict"], verdicts)
        yield from _outputs(status)
