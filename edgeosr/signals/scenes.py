"""Pulses laid out in time: endless streams, and short scenes for training and evaluation."""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.signals.pulses import Pulse, draw_pulse, draw_shape, pulse_from_shape
from edgeosr.signals.receiver import Receiver
from edgeosr.signals.recipe import Emitter, Recipe
from edgeosr.signals.waveforms import Rng

BLOCK_SAMPLES = 1 << 16
SCENE_SAMPLES = 1 << 17
# The least noise between randomly drawn pulses, so that each has clean margins.
QUIET_SAMPLES = 600
_SPACED_SAMPLES = 3000


class Placed(NamedTuple):
    start: int
    pulse: Pulse

    @property
    def end(self) -> int:
        return self.start + len(self.pulse.baseband)


def random_pulses(recipe: Recipe, rng: Rng) -> Iterator[Pulse]:
    """The recipe's known and unknown classes, in equal numbers, for ever."""
    labels = (*recipe.known, *recipe.unknown)
    while True:
        for index in rng.permutation(len(labels)):
            yield draw_pulse(recipe, labels[index], rng)


def _one_after_another(pulses: Iterator[Pulse], interval: float, rng: Rng) -> Iterator[Placed]:
    free = 0
    for slot, pulse in enumerate(pulses):
        earliest = free + QUIET_SAMPLES + int(rng.integers(QUIET_SAMPLES // 4))
        placed = Placed(max(earliest, int((slot + rng.uniform(0.25, 0.5)) * interval)), pulse)
        free = placed.end + len(pulse.baseband) // 16  # Room for an echo.
        yield placed


def _pulse_train(recipe: Recipe, emitter: Emitter, rng: Rng) -> Iterator[Placed]:
    shape = draw_shape(recipe, emitter.waveform, (emitter.samples, emitter.samples), rng)
    pulse = pulse_from_shape(emitter.waveform, shape, emitter.carrier, emitter.snr_db)
    intervals = [each * recipe.sample_rate for each in emitter.intervals_s]
    start = QUIET_SAMPLES + rng.uniform(0, intervals[0])
    for interval in itertools.cycle(intervals):
        if not emitter.missed or rng.random() >= emitter.missed:
            yield Placed(int(start), pulse)
        start += interval * (1 + emitter.jitter * rng.uniform(-1, 1))


def timetable(recipe: Recipe, rng: Rng) -> Iterator[Placed]:
    """The recipe's emitters in time order or, if it has none, its classes at random."""
    if not recipe.emitters:
        return _one_after_another(random_pulses(recipe, rng), recipe.sample_rate / recipe.pulse.per_second, rng)
    trains = [_pulse_train(recipe, emitter, rng) for emitter in recipe.emitters]
    return heapq.merge(*trains, key=lambda placed: placed.start)


def stream(
    recipe: Recipe, seed: int, samples: int | None = None, pulses: int | None = None
) -> Iterator[tuple[np.ndarray, list[Placed]]]:
    """Blocks of samples, each with the pulses that start in it, until either limit. No pulse is cut off."""
    schedule_rng, receiver_rng = np.random.default_rng(seed).spawn(2)
    receiver = Receiver(recipe, receiver_rng)
    schedule = itertools.islice(timetable(recipe, schedule_rng), pulses)
    upcoming = next(schedule, None)
    sounding: list[tuple[int, np.ndarray]] = []
    limit = samples if samples is not None else 1 << 62
    position = last_end = 0
    while position < limit:
        end = min(position + BLOCK_SAMPLES, limit)
        starting = []
        while upcoming and upcoming.start < end:
            if upcoming.end <= limit:
                starting.append(upcoming)
                sounding.append((upcoming.start, receiver.arriving(upcoming.pulse)))
                last_end = max(last_end, upcoming.end)
            upcoming = next(schedule, None)
        if upcoming is None:
            limit = min(limit, last_end + 2 * QUIET_SAMPLES)
            end = min(end, limit)
        if end > position:
            yield (
                receiver.digitise(end - position, [(at - position, each) for at, each in sounding]),
                starting,
            )
        sounding = [(at, signal) for at, signal in sounding if at + len(signal) > end]
        position = end


def scenes(recipe: Recipe, pulses: Iterator[Pulse], rng: Rng, spaced: bool = False) -> Iterator[Scene]:
    """The pulses in short scenes, each heard by a receiver of its own.

    They are packed closely, which is quick. To judge the detector they must be `spaced`, because pulses too
    weak to be found would otherwise raise its floor.
    """
    interval = _SPACED_SAMPLES if spaced else 0
    while True:
        placed = []
        for each in _one_after_another(pulses, interval, rng):
            placed.append(each)
            if each.end > max(SCENE_SAMPLES, 200 * interval):
                break
        if not placed:
            return
        receiver = Receiver(recipe, rng)
        signals = [(each.start, receiver.arriving(each.pulse)) for each in placed]
        yield Scene(
            samples=receiver.digitise(placed[-1].end + QUIET_SAMPLES, signals),
            rate=recipe.sample_rate,
            starts=np.array([each.start for each in placed]),
            counts=np.array([len(each.pulse.baseband) for each in placed]),
            labels=[each.pulse.label for each in placed],
            snr_db=np.array([each.pulse.snr_db for each in placed]),
            signals=signals,
        )
