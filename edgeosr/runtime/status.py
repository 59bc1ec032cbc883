"""What a daemon says about itself."""

from msgspec import Struct

from edgeosr.wire.records import Clock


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
