"""What the user says about samples, and how a reader follows it."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

from edgeosr.dsp.formats import SampleFormat, sample_format
from edgeosr.dsp.inputs import RATES
from edgeosr.errors import InputError

log = logging.getLogger(__name__)

MAX_CHANNELS = 4096


@dataclass(frozen=True)
class Stated:
    """What the user says about samples that carry no metadata."""

    format: str | None = None
    rate: float | None = None
    frequency: float | None = None
    channel: int | None = None
    variable: str | None = None
    inverted: bool = False

    def __post_init__(self) -> None:
        if self.rate is not None and not RATES[0] <= self.rate <= RATES[1]:
            raise InputError(f"--rate {self.rate:g} is not a sample rate; give samples per second, such as 50e6")
        if self.frequency is not None and not math.isfinite(self.frequency):
            raise InputError(f"--frequency {self.frequency} is not a frequency; give hertz, such as 433.92e6")
        if self.format:
            sample_format(self.format)

    def channel_of(self, path: Path, channels: int) -> int:
        if not 1 <= channels <= MAX_CHANNELS:
            raise InputError(f"{path} says that it has {channels:,} channels; from 1 to {MAX_CHANNELS:,} can be read")
        if self.channel is None and channels > 1:
            log.warning("%s has %d channels: reading channel 0, as --channel names no other", path, channels)
        if not 0 <= (self.channel or 0) < channels:
            choice = f"give --channel 0 to {channels - 1}" if channels > 1 else "it has only one; leave --channel out"
            raise InputError(f"{path} has no channel {self.channel}; {choice}")
        return self.channel or 0

    def format_of(self, path: Path, own: SampleFormat) -> SampleFormat:
        """For a file that gives the type of its values, and leaves open whether they pair up as I and Q."""
        wanted = sample_format(self.format) if self.format else own
        if wanted.dtype != own.dtype:
            raise InputError(f"{path} holds {own.name} samples, not {wanted.name}; leave --format out")
        return wanted
