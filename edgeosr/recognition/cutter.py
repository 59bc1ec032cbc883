"""From inputs to measured, viewed pulses. Training, calibration and the daemon all cut pulses here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeosr.dsp.inputs import Input, later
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
        held, raw, cuts, samples, times, frequency, decimation = located
        rate, detected = cuts["rate"], cuts["slack"] > 0
        if self._expected:
            cuts["usual_count"] = np.rint(np.minimum(self._expected.width_s * rate, MAX_PULSE_SAMPLES))
        measured, tiles = self._backend.prepare(held, cuts)
        # Given bounds are reported as given, though the pulse may have been viewed between closer ones.
        moved, counts = (
            (measured["start"] - cuts["start"]) * detected,
            np.where(detected, measured["count"], cuts["count"]),
        )
        pulses = np.empty(len(cuts), DESCRIPTION)
        pulses["sample"], pulses["samples"] = samples + moved * decimation, counts * decimation
        pulses["time_ns"], pulses["width_s"] = later(times, moved, rate), counts / rate
        pulses["frequency_hz"] = frequency + (measured["carrier"] + (decimation - 1) / 2) * rate
        pulses["bandwidth_hz"] = measured["bandwidth"] * rate
        pulses["power_dbfs"] = 10 * np.log10(measured["power"])
        pulses["snr_db"] = pulses["power_dbfs"] - 10 * np.log10(measured["noise"])
        pulses["en0_db"] = pulses["snr_db"] + 10 * np.log10(measured["count"])
        pulses["flags"], pulses["detected"] = measured["flags"], detected
        return Prepared(pulses, tiles, located._replace(held=None, raw=raw.thinned(cuts)))
