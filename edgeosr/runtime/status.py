"""What a daemon says about itself."""

from typing import Literal

from msgspec import Struct

Clock = Literal["source", "host", "none"]


class OutputStatus(Struct, frozen=True):
    name: str
    sent: int
    dropped: int


class Status(Struct, frozen=True):
    running: bool
    pid: int
    sensor: str
    boot: int
    bundle: str
    backend: str
    thresholds: int
    input: str
    clock: Clock
    uptime_s: float
    noise_dbfs: float | None
    counters: dict[str, int]
    outputs: list[OutputStatus]
