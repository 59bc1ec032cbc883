"""Real test bursts, changed so that neither length, carrier nor noise gives their class away."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.labels.data import open_data
from edgeosr.signals.pulses import shift_frequency
from edgeosr.signals.receiver import white_noise
from edgeosr.training.examples import Example, load_examples

SPLITS, _UNKNOWN = 5, 6
_CARRIER_HZ, _LOWEST_SNR_DB, _CROP = 20e3, 10, 4000
_LEAD, _CLOSE = 20_000, 3000


def unknown_in(split: int, data: Path) -> list[str]:
    labels = sorted({label for each in open_data([str(data / "test")]).values() for label in each.labels})
    return sorted(np.random.default_rng(split).choice(labels, _UNKNOWN, replace=False).tolist())


def _examples(data: Path) -> Iterator[Example]:
    return itertools.chain(*load_examples(open_data([str(data / "test")]).values(), [])[0].values())


def _changed(example: Example, parts: list[np.ndarray], rng) -> Scene:
    """Noise and bursts in turn, with a new carrier and gain, and more noise that leaves the bursts 10 to 30 dB."""
    samples = shift_frequency(np.concatenate(parts), rng.uniform(-1, 1) * _CARRIER_HZ / example.rate)
    samples += white_noise(
        len(samples), np.mean(np.abs(parts[1]) ** 2) / 10 ** (rng.uniform(_LOWEST_SNR_DB, 30) / 10), rng
    )
    lengths = np.array(list(map(len, parts)))
    starts, counts = np.cumsum(lengths)[:-1:2], lengths[1::2]
    gain = np.float32(10 ** rng.uniform(-1.5, -0.5))
    return Scene(samples * gain, example.rate, starts, counts, [example.label] * len(counts), np.zeros(len(counts)))


def changed_bursts(data: Path, crop: bool, seed: int) -> Iterator[Scene]:
    rng = np.random.default_rng(seed)
    for example in _examples(data):
        before, burst, after = example.read()
        burst = burst[rng.integers(max(len(burst) - _CROP, 0) + 1) :][:_CROP] if crop else burst
        yield _changed(example, [before, burst, after], rng)


def trains(data: Path, seed: int) -> Iterator[Scene]:
    """Packets that followed each other closely, at their first spacing. Each comment gives the source and offset."""
    rng, by_source, places = np.random.default_rng(seed), defaultdict(list), {}
    for path in open_data([str(data / "test")]):
        for mark in json.loads(path.read_text())["annotations"]:
            places[mark["core:label"], mark["core:sample_start"]] = mark["core:comment"].split("@")
    for example in _examples(data):
        source, offset = places[example.label, example.start]
        by_source[source].append((int(offset), example))
    for packets in by_source.values():
        offsets, examples = zip(*sorted(packets, key=lambda each: each[0]), strict=True)
        gaps = np.diff(offsets) - [each.end - each.start for each in examples[:-1]]
        for rows in np.split(np.arange(len(examples)), np.flatnonzero(gaps > _CLOSE) + 1):
            if len(rows) > 1:
                # Margins are spliced, so the silence is made afresh, at their level.
                margin = examples[rows[0]].read()[0][-800:]
                quiet = white_noise(_LEAD, margin.var(), rng) + margin.mean()
                parts = [quiet[:_LEAD]]
                for row in rows:
                    parts += [examples[row].read()[1], quiet[: _LEAD if row == rows[-1] else gaps[row]]]
                yield _changed(examples[rows[0]], parts, rng)
