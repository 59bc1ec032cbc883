"""Training data from annotated recordings, widened by noise, cropping and small changes of speed."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from edgeosr.dsp.cuts import MARGIN
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import Expected, FrontEnd
from edgeosr.recordings.recording import Recording
from edgeosr.signals.pulses import shift_frequency
from edgeosr.signals.receiver import white_noise
from edgeosr.signals.waveforms import Rng
from edgeosr.training.corpus import DISTORTED_SHARE
from edgeosr.training.distortions import BURST_DISTORTIONS, DISTORTED, PULSE_DISTORTIONS, distort, stretched
from edgeosr.training.examples import Example, hold_out, load_examples
from edgeosr.training.hardships import with_hardships

_SURVEYED = 1500
_MOST_COPIES = 8
_REPEATED_SHARE = 0.25
# Clocks of like transmitters differ by about this much.
_SPEED_SPREAD = 0.015
# Added noise leaves a burst this SNR, or a pulse this E/N0, and up to 25 dB more.
_BURST_SNR_DB = 8
_PULSE_EN0_DB = 25


def _scene(parts: tuple[np.ndarray, np.ndarray, np.ndarray], label: str, rate: float) -> Scene:
    starts, counts = np.array([len(parts[0])]), np.array([len(parts[1])])
    return Scene(np.concatenate(parts), rate, starts, counts, [label], np.array([np.nan]))


def _power(samples: np.ndarray) -> float:
    return float(np.vdot(samples, samples).real) / len(samples) + 1e-30


def _at_baseband(pulse: np.ndarray) -> tuple[np.ndarray, float]:
    carrier = float(np.angle(np.vdot(pulse[:-1], pulse[1:]))) / (2 * np.pi)
    return shift_frequency(pulse, -carrier) / np.float32(np.sqrt(_power(pulse))), carrier


def _crop(samples: np.ndarray, count: int, rng: Rng) -> np.ndarray:
    # Both ends of a burst fall in a tile every time that it is heard, so they are drawn more often.
    spare = max(0, len(samples) - count)
    start = int(np.clip(rng.uniform(-0.15, 1.15), 0, 1) * spare)
    return samples[start : start + count]


def _with_noise(scene: Scene, keyed: bool, rng: Rng) -> Scene:
    pulse = scene.samples[scene.starts[0] :][: scene.counts[0]]
    snr_db = rng.uniform(0, 25) + (_BURST_SNR_DB if keyed else _PULSE_EN0_DB - 10 * np.log10(len(pulse)))
    noise = white_noise(len(scene.samples), _power(pulse) / 10 ** (snr_db / 10), rng)
    return dataclasses.replace(scene, samples=scene.samples + noise, signals=[(0, scene.samples)])


def _repeated(parts: tuple[np.ndarray, ...], copies: int, longest_gap: float, rng: Rng) -> tuple[np.ndarray, int]:
    """A packet sent again and again, after a silence too short to end the burst; and the length of that silence."""
    before, packet, after = parts
    quiet, gap = max(before, after, key=len), int(longest_gap * rng.uniform(0.05, 1))
    silence = np.pad(quiet, (0, gap), "symmetric")[:gap] if len(quiet) >= MARGIN // 2 else np.zeros(gap, np.complex64)
    return np.concatenate([packet, *[silence, packet] * (copies - 1)]), gap


def _at_another_speed(burst: np.ndarray, rng: Rng) -> np.ndarray:
    return stretched(burst, round(len(burst) * (1 + _SPEED_SPREAD * rng.uniform(-1, 1))))


def _draw(classes: Sequence[list[Example]], rng: Rng) -> Example:
    examples = classes[int(rng.integers(len(classes)))]
    return examples[rng.integers(len(examples))]


def varied_scenes(classes: Sequence[list[Example]], front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
    """Endless known and distorted pulses from each class's examples, each short enough for one tile."""
    view = front_end.view
    keyed = view.tile_s is not None
    other = _at_baseband(_draw(classes, rng).read()[1])[0]
    while True:
        example = _draw(classes, rng)
        before, recorded, after = example.read()
        label = example.label
        if view.tile_s:
            tile = int(view.tile_s * example.rate * min(1, rng.uniform(0.9, 1.4)))
            if front_end.detection.keyed and rng.random() < _REPEATED_SHARE:
                twice, gap = _repeated((before, recorded, after), 2, front_end.detection.max_gap_s * example.rate, rng)
                spare = max(tile - gap, tile // 2)
                recorded = twice[max(len(recorded) - spare, 0) : len(recorded) + gap + spare]
            before, recorded, after = before[-MARGIN:], _crop(recorded, 2 * tile, rng), after[:MARGIN]
        else:
            tile = len(recorded)
        known, carrier = _at_baseband(recorded)
        if rng.random() < DISTORTED_SHARE:
            label, pulse = (
                DISTORTED,
                distort(known, other, BURST_DISTORTIONS if keyed else PULSE_DISTORTIONS, rng),
            )
            if len(pulse) < min(tile, len(known)):  # Or its length would give it away.
                pulse = np.resize(pulse, min(tile, len(known)))
        elif keyed:
            pulse = _at_another_speed(known, rng)
        else:
            pulse = known
        other = known
        pulse = shift_frequency(_crop(pulse, tile, rng), carrier) * np.float32(np.sqrt(_power(recorded)))
        scene = _scene((before, pulse, after), label, example.rate)
        scene = _with_noise(scene, keyed, rng) if rng.random() < 0.8 else scene
        # Without margins, the front end could not tell a hardship from the pulse.
        yield with_hardships(scene, rng) if min(len(before), len(after)) >= MARGIN // 2 else scene


def _varied_copy(example: Example, parts: tuple[np.ndarray, ...], front_end: FrontEnd, rng: Rng) -> Scene:
    before, pulse, after = parts
    if sliced := front_end.view.tile_s is not None:
        baseband, carrier = _at_baseband(pulse)
        pulse = shift_frequency(_at_another_speed(baseband, rng), carrier) * np.float32(np.sqrt(_power(pulse)))
    if front_end.detection.keyed and rng.random() < _REPEATED_SHARE:
        longest_gap = front_end.detection.max_gap_s * example.rate
        pulse = _repeated((before, pulse, after), int(rng.integers(2, 5)), longest_gap, rng)[0]
    return _with_noise(_scene((before, pulse, after), example.label, example.rate), sliced, rng)


class RecordedCorpus:
    expected: Expected | None = None

    def __init__(self, recordings: Iterable[Recording], excluded: list[str]) -> None:
        self.examples, self.digest = load_examples(recordings, excluded)
        self.labels = list(self.examples)
        self._training, self._held_out = zip(*map(hold_out, self.examples.values()), strict=True)

    def counts(self) -> dict[str, tuple[int, int]]:
        sizes = zip(map(len, self._training), map(len, self._held_out), strict=True)
        return dict(zip(self.labels, sizes, strict=True))

    def survey(self, rng: Rng) -> Iterator[Scene]:
        for examples in self._training:
            for index in rng.permutation(len(examples))[: max(8, _SURVEYED // len(self.labels))]:
                yield _scene(examples[index].read(), examples[index].label, examples[index].rate)

    def training_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        return varied_scenes(self._training, front_end, rng)

    def trial_scenes(self, front_end: FrontEnd, rng: Rng) -> Iterator[Scene]:
        return varied_scenes(self._held_out, front_end, rng)

    def calibration_scenes(self, front_end: FrontEnd, rng: Rng, per_class: int) -> Iterator[tuple[Scene, float]]:
        """Each held-out pulse as recorded, and varied copies that share its weight."""
        for examples in self._held_out:
            copies = int(np.clip(per_class // len(examples), 1, _MOST_COPIES))
            for index in rng.permutation(len(examples))[:per_class]:
                example = examples[index]
                parts = example.read()
                yield _scene(parts, example.label, example.rate), 1 / copies
                for _ in range(copies - 1):
                    yield _varied_copy(example, parts, front_end, rng), 1 / copies
