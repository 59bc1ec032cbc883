"""What training needs of its data, whether simulated or recorded."""

from collections.abc import Iterator
from typing import Protocol

from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import Expected, FrontEnd
from edgeosr.signals.waveforms import Rng

DISTORTED_SHARE = 0.35


class Corpus(Protocol):
    labels: list[str]
    digest: str
    expected: Expected | None

    def counts(self) -> dict[str, tuple[int, int]] | None:
        """Pulses for training and for calibration, by class; None if there is no end to them."""

    def survey(self, rng: Rng) -> Iterator[Scene]:
        """A fair sample of the training pulses, as they are."""

    def training_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        """Endless scenes of known and distorted pulses, each pulse short enough for one tile."""

    def trial_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        """The same, from pulses that training never sees."""

    def calibration_scenes(self, front_end: FrontEnd, rng: Rng, per_class: int) -> Iterator[tuple[Scene, float]]:
        """Known pulses that training never sees, each scene with what one of its pulses counts for."""
