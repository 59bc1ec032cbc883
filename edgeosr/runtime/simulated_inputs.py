"""A recipe as the inputs that a receiver would deliver, with the truth beside them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.errors import InputError
from edgeosr.recordings.sigmf import Annotation
from edgeosr.recordings.writer import write_sigmf
from edgeosr.signals.receiver import Receiver
from edgeosr.signals.recipe import Recipe
from edgeosr.signals.scenes import Placed, stream, timetable

_PULSES_PER_BATCH = 16
_FRAME_MARGIN = MARGIN // 4


@dataclass(frozen=True)
class Simulation:
    """It ends at whichever limit comes first. The same seed gives the same pulses, cut or not."""

    recipe: Recipe
    format: SampleFormat
    seed: int
    samples: int | None = None
    pulses: int | None = None

    def __post_init__(self) -> None:
        lowest = min((each.carrier for each in self.recipe.emitters), default=self.recipe.pulse.carrier[0])
        if not self.format.is_complex and lowest <= 0:
            raise InputError(
                f"{self.format.name} is real, and would mirror the recipe's carriers; make them all above 0"
            )

    def chunks(self) -> Iterator[tuple[Chunk, list[Placed]]]:
        position = 0
        for samples, placed in stream(self.recipe, self.seed, self.samples, self.pulses):
            values = self.format.from_float(samples)
            yield (
                Chunk(values, self.format, position, self.recipe.sample_rate, self.recipe.center_frequency),
                placed,
            )
            position += len(samples)

    def write(self, path: Path, description: str) -> None:
        """Save the stream as SigMF, with every pulse annotated."""
        pieces = ((chunk, [self._annotation(each) for each in placed]) for chunk, placed in self.chunks())
        write_sigmf(path, pieces, description)

    def _annotation(self, placed: Placed) -> Annotation:
        pulse, recipe = placed.pulse, self.recipe
        low, high = (round(recipe.center_frequency + edge * recipe.sample_rate, 1) for edge in pulse.band)
        return Annotation(
            placed.start, len(pulse.baseband), pulse.label, float(low), float(high), round(pulse.snr_db, 2)
        )

    def cut_pulses(self) -> Iterator[tuple[CutPulses, list[Placed]]]:
        """Each pulse alone, between short margins of noise."""
        schedule_rng, receiver_rng = np.random.default_rng(self.seed).spawn(2)
        receiver = Receiver(self.recipe, receiver_rng)
        schedule = itertools.islice(timetable(self.recipe, schedule_rng), self.pulses)
        within = itertools.takewhile(lambda each: self.samples is None or each.end <= self.samples, schedule)
        while placed := list(itertools.islice(within, _PULSES_PER_BATCH)):
            counts = np.array([each.end - each.start for each in placed])
            lasts = np.cumsum(counts + 2 * _FRAME_MARGIN)
            starts = lasts - _FRAME_MARGIN - counts
            places = annotated_places(starts, counts, 0, lasts[-1], self.recipe.sample_rate)
            places["first"], places["last"] = starts - _FRAME_MARGIN, lasts
            places["sample"], places["frequency"] = (
                [each.start for each in placed],
                self.recipe.center_frequency,
            )
            signals = [
                (start, receiver.arriving(each.pulse)[: last - start])
                for start, last, each in zip(starts, lasts, placed, strict=True)
            ]
            yield (
                CutPulses(self.format.from_float(receiver.digitise(lasts[-1], signals)), self.format, places),
                placed,
            )
