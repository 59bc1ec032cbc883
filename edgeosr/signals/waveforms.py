"""Random members of each waveform class, at baseband."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from edgeosr.signals import codes

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]
Span = tuple[Positive, Positive]
Small = Annotated[int, msgspec.Meta(ge=2, le=32)]
HopCount = Annotated[int, msgspec.Meta(ge=2, le=9)]


class Ranges(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe's `[waveforms]` table. Pairs are inclusive ranges; frequencies are shares of the rate."""

    time_bandwidth: Span = (10, 300)
    down_sweeps: bool = True
    max_bandwidth: Positive = 0.3
    polyphase_order: tuple[Small, Small] = (4, 8)
    min_chip_samples: Positive = 4
    barker_lengths: tuple[int, ...] = (7, 11, 13)
    mseq_lengths: tuple[int, ...] = (15, 31, 63)
    costas_hops: tuple[HopCount, HopCount] = (3, 8)
    costas_step: Span | None = None
    costas_cycles: Span = (1, 5)
    polytime_states: tuple[Small, Small] = (2, 3)
    polytime_segments: tuple[Small, Small] = (4, 6)
    polytime_time_bandwidth: Span = (15, 30)
    polytime_max_bandwidth: Positive = 0.1

    def __post_init__(self) -> None:
        for name, lengths, valid in (
            ("barker_lengths", self.barker_lengths, list(codes.BARKER)),
            ("mseq_lengths", self.mseq_lengths, [2**degree - 1 for degree in range(3, 11)]),
        ):
            if not lengths or set(lengths) - set(valid):
                raise ValueError(f"{name} must be chosen from {valid}")


class Shape(NamedTuple):
    """Phase in radians, and the band that it occupies in cycles per pulse."""

    phase: np.ndarray
    low: float
    high: float


Rng = np.random.Generator
# A maker gets the time of each sample, from 0 to 1, and gives None if its draw does not fit that many.
Maker = Callable[[Rng, np.ndarray, Ranges], Shape | None]


def _integer(rng: Rng, span: tuple[int, int]) -> int:
    return int(rng.integers(span[0], span[1] + 1))


def _chips(phases: np.ndarray, u: np.ndarray, ranges: Ranges) -> Shape | None:
    count = len(phases)
    if count * ranges.min_chip_samples > len(u):
        return None
    return Shape(phases[(u * count).astype(int)], -count / 2, count / 2)


def _swept(law: Callable[[Rng, np.ndarray], np.ndarray], rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    """`law` gives the cycles turned by a sweep of one cycle per pulse."""
    low, high = ranges.time_bandwidth
    high = min(high, ranges.max_bandwidth * len(u))
    if low > high:
        return None
    sweep = rng.uniform(low, high)
    sign = -1 if ranges.down_sweeps and rng.random() < 0.5 else 1
    return Shape(2 * np.pi * sign * sweep * law(rng, u), -sweep / 2, sweep / 2)


def _linear_law(rng: Rng, u: np.ndarray) -> np.ndarray:
    return (u - 0.5) ** 2 / 2


def _tangent_law(rng: Rng, u: np.ndarray) -> np.ndarray:
    bend = rng.uniform(1.0, 1.4)
    return -np.log(np.cos(bend * (2 * u - 1))) / (4 * bend * np.tan(bend))


def _triangle_law(rng: Rng, u: np.ndarray) -> np.ndarray:
    return (u - 0.5) * (np.abs(u - 0.5) - 0.5)


def _sine_law(rng: Rng, u: np.ndarray) -> np.ndarray:
    turn = 2 * np.pi * rng.uniform(2, 4)
    return np.sin(turn * u) / (2 * turn)


def _costas(rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    hops = _integer(rng, ranges.costas_hops)
    if ranges.costas_step:
        step = rng.uniform(*ranges.costas_step) * len(u)
    else:
        step = rng.uniform(*ranges.costas_cycles) * hops
    if step * hops > ranges.max_bandwidth * len(u):
        return None
    orders = codes.costas_arrays(hops)
    tones = (orders[rng.integers(len(orders))] - (hops - 1) / 2) * step
    cycles = np.cumsum(tones[(u * hops).astype(int)]) / len(u)
    return Shape(2 * np.pi * cycles, -step * hops / 2, step * hops / 2)


def _polyphase(name: str, rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    order = _integer(rng, ranges.polyphase_order)
    return None if name == "P2" and order % 2 else _chips(codes.polyphase(name, order), u, ranges)


def _in_states(cycles: np.ndarray, rng: Rng, ranges: Ranges) -> np.ndarray:
    states = _integer(rng, ranges.polytime_states)
    return 2 * np.pi / states * np.floor(states * cycles)


def _stepped_polytime(centred: bool, rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape:
    count = _integer(rng, ranges.polytime_segments)
    segment = np.floor(count * u)
    lowest = -(count - 1) / 2 if centred else 0
    cycles = (count * u - segment) * (segment + lowest)
    return Shape(_in_states(cycles, rng, ranges), count * lowest, count * (lowest + count - 1))


def _swept_polytime(centred: bool, rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    sweep = rng.uniform(*ranges.polytime_time_bandwidth)
    if sweep > ranges.polytime_max_bandwidth * len(u):
        return None
    lowest = -sweep / 2 if centred else 0
    return Shape(_in_states(sweep * u**2 / 2 + lowest * u, rng, ranges), lowest, lowest + sweep)


def _rect(rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape:
    return Shape(np.zeros_like(u), -1, 1)


def _barker(rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    return _chips(codes.barker(int(rng.choice(ranges.barker_lengths))), u, ranges)


def _mseq(rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    length = int(rng.choice(ranges.mseq_lengths))
    sequences = codes.maximal_length_sequences(length)
    bits = np.roll(sequences[rng.integers(len(sequences))], rng.integers(length))
    return _chips(np.pi * bits, u, ranges)


def _qpsk(rng: Rng, u: np.ndarray, ranges: Ranges) -> Shape | None:
    return _chips(np.pi / 2 * rng.integers(4, size=rng.integers(12, 41)), u, ranges)


MAKERS: dict[str, Maker] = {
    "LFM": partial(_swept, _linear_law),
    "Costas": _costas,
    **{name: partial(_polyphase, name) for name in ("Frank", "P1", "P2", "P3", "P4")},
    "T1": partial(_stepped_polytime, False),
    "T2": partial(_stepped_polytime, True),
    "T3": partial(_swept_polytime, False),
    "T4": partial(_swept_polytime, True),
    "Rect": _rect,
    "Barker": _barker,
    "MSeq": _mseq,
    "NLFM": partial(_swept, _tangent_law),
    # No shipped model is trained on these, so they can play the stranger.
    "TriangleFM": partial(_swept, _triangle_law),
    "SineFM": partial(_swept, _sine_law),
    "QPSK": _qpsk,
}
