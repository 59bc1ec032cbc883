"""Times that are counted in samples."""

from typing import NamedTuple


class SampleClock(NamedTuple):
    """One sample's time, and the rate."""

    sample: int
    time_ns: int
    rate: float

    def time_of(self, sample: int) -> int:
        """In whole numbers, since a float would lose nanoseconds after some weeks."""
        samples, seconds = self.rate.as_integer_ratio()
        return self.time_ns + ((sample - self.sample) * seconds * 10**9 + samples // 2) // samples

    def continued(self, sample: int, rate: float) -> "SampleClock":
        """At another rate from this sample on."""
        return self if rate == self.rate else SampleClock(sample, self.time_of(sample), rate)
