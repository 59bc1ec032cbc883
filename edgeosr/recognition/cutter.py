"""From inputs to measured, viewed pulses. Training, calibration and the daemon all cut pulses here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeosr.dsp.compiled import compiled_briefly
from edgeosr.dsp.inputs import NO_TIME, Input
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES, FrontEnd
from edgeosr.recognition.backends.interface import FrontEndBackend
from edgeosr.recognition.locator import Located, Locator

# A pulse as the user sees it: in input samples, seconds and hertz.
DESCRIPTION = np.dtype(
    [
        *((name, "i8") for name in ("sample", "samples", "time_ns", "flags")),
        *((name, "f8") for name in ("width_s", "frequency_hz", "bandwidth_hz", "snr_db", "en0_db", "power_dbfs")),
        ("detected", "?"),  # Its edges were found here, not given.
    ]
)


@dataclass(frozen=True, slots=True)
class Prepared:
    """A batch that is ready for the network, and where it came from."""

    pulses: np.ndarray
    tiles: Any
    source: Located


@compiled_briefly
def _describe(
    cuts: np.ndarray,
    measurements: np.ndarray,
    samples: np.ndarray,
    times_ns: np.ndarray,
    frequencies: np.ndarray,
    decimation: int,
    pulses: np.ndarray,
) -> None:
    for row in range(len(cuts)):
        cut, measured, pulse = cuts[row], measurements[row], pulses[row]
        rate, detected = cut["rate"], cut["slack"] > 0
        # Given bounds are reported as given, though the pulse may have been viewed between closer ones.
        moved, count = (measured["start"] - cut["start"], measured["count"]) if detected else (0, cut["count"])
        pulse["sample"], pulse["samples"] = samples[row] + moved * decimation, count * decimation
        pulse["time_ns"] = NO_TIME if times_ns[row] == NO_TIME else times_ns[row] + round(moved * 1e9 / rate)
        pulse["frequency_hz"] = frequencies[row] + (measured["carrier"] + (decimation - 1) / 2) * rate
        pulse["width_s"], pulse["bandwidth_hz"] = count / rate, measured["bandwidth"] * rate
        pulse["power_dbfs"] = 10 * np.log10(measured["power"])
        pulse["snr_db"] = pulse["power_dbfs"] - 10 * np.log10(measured["noise"])
        pulse["en0_db"] = pulse["snr_db"] + 10 * np.log10(measured["count"])
        pulse["flags"], pulse["detected"] = measured["flags"], detected


class Cutter:
    """`locator` and `prepare` share no state, so each may have a thread of its own."""

    def __init__(self, settings: FrontEnd, backend: FrontEndBackend) -> None:
        self.locator = Locator(settings.detection, backend)
        self._backend, self._expected = backend, settings.expected

    def cut_all(self, inputs: Iterable[Input]) -> Iterator[Prepared]:
        """Every pulse in a whole stream. Its noise floor is forgotten afterwards."""
        for item in inputs:
            yield from map(self.prepare, self.locator.locate(item))
        yield from map(self.prepare, self.locator.flush())
        self.locator.forget_floor()

    def prepare(self, located: Located) -> Prepared:
        cuts = located.cuts
        if self._expected:
            cuts["usual_count"] = np.rint(np.minimum(self._expected.width_s * cuts["rate"], MAX_PULSE_SAMPLES))
        measurements, tiles = self._backend.prepare(located.held, cuts)
        pulses = np.empty(len(cuts), DESCRIPTION)
        _describe(
            cuts, measurements, located.samples, located.times_ns, located.frequencies, located.decimation, pulses
        )
        return Prepared(pulses, tiles, located._replace(held=None))
