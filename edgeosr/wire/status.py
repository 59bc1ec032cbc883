"""What a daemon says about itself."""

from typing import Literal

from msgspec import Struct

Clock = Literal["source", "host", "none"]


class OutputStatus(Struct, frozen=True):
    """`left_out` is `dropped`, by type of record. Those `held` wait for the link to return."""

    name: str
    sent: int
    dropped: int
    left_out: dict[str, int]
    held: int


class Health(Struct, frozen=True):
    """Over the last ten seconds or so. `latency_ms` is what 99% of reports kept within, from their samples' arrival."""

    input_rate: float = 0.0
    clipped_share: float = 0.0
    latency_ms: float | None = None


class Status(Struct, frozen=True):
    """`muted` counts the reports that each mute has hidden, by the version that brought it."""

    running: bool
    pid: int
    sensor: str
    boot: int
    bundle: str
    backend: str
    thresholds: int
    input: str
    control: list[str]
    clock: Clock
    uptime_s: float
    noise_dbfs: float | None
    health: Health
    warnings: list[str]
    counters: dict[str, int]
    muted: dict[int, int]
    outputs: list[OutputStatus]
    web: str | None = None
