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
    warnings: list[str]
    counters: dict[str, int]
    muted: dict[int, int]
    outputs: list[OutputStatus]
