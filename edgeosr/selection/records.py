"""What was tried, and what was chosen."""

from typing import Literal

from msgspec import Struct

from edgeosr.bundle.manifest import Precision

Outcome = Literal["passed", "skipped", "not built", "killed", "crashed", "not finite", "wrong"]


def last_line(output: str) -> str:
    """Of what a process printed, passing over the rules that PyCUDA draws round its errors."""
    return next((line for line in reversed(output.splitlines()) if line.strip("- ")), "")


class Trial(Struct, frozen=True):
    """Times are from raw samples to verdicts, on the bundle's test pulses."""

    backend: str
    precision: Precision
    outcome: Outcome
    detail: str = ""
    log: str | None = None
    pulses_per_s: float | None = None
    busy_ms: float | None = None
    after_idle_ms: float | None = None

    @property
    def failed(self) -> bool:
        return self.outcome not in ("passed", "skipped")

    def __str__(self) -> str:
        log = f", see {self.log}" if self.log else ""
        return f"{self.backend} {self.precision} {self.outcome}" + (f" ({self.detail}{log})" if self.detail else "")


class Choice(Struct, frozen=True):
    """`chosen` is one of `trials`, or None if none passed."""

    bundle: str
    hardware: str
    trials: list[Trial]
    chosen: Trial | None
    reason: str

    def __str__(self) -> str:
        if not self.chosen:
            return f"nothing: {'; '.join(map(str, self.trials))}"
        return f"{self.chosen.backend} {self.chosen.precision}, {self.chosen.pulses_per_s:,.0f} pulses/s: {self.reason}"
