"""Known pulses, spoilt. They stand in for the unknown, which training never sees.

Each function takes two pulses at baseband with unit power, and spoils the first.
"""

from collections.abc import Callable

import numpy as np

from edgeosr.signals.pulses import phasor, shift_frequency
from edgeosr.signals.waveforms import Rng

Distortion = Callable[[np.ndarray, np.ndarray, Rng], np.ndarray]
# Not a label that any file can hold.
DISTORTED = "\0distorted"
# A result this like the original is still a member of its class: at these values of E/N0, and between them.
_TOO_ALIKE = {30.0: 0.85, 55.0: 0.95}
_KNOT_TIMES = np.linspace(-1, 1, 96)
_KNOTS = np.cos(np.pi / 2 * np.arange(2, 32) * (_KNOT_TIMES[:, None] + 1))


def stretched(samples: np.ndarray, count: int) -> np.ndarray:
    return samples[np.arange(count) * len(samples) // count]


def _shift(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    return np.roll(pulse, int(rng.uniform(0.12, 0.88) * len(pulse)))


def _splice(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    count = int(rng.uniform(0.3, 0.7) * len(pulse))
    places = (rng.integers(len(pulse)) * rng.integers(2) + np.arange(count)) % len(pulse)
    spliced = pulse.copy()
    spliced[places] = stretched(other, len(pulse))[places]
    return spliced


def _join(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """Two whole pulses, or one twice, in the time of one."""
    count = int(rng.uniform(0.3, 0.7) * len(pulse))
    return np.concatenate(
        [stretched(pulse, count), stretched(other if rng.random() < 0.6 else pulse, len(pulse) - count)]
    )


def _shuffle(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    count = int(rng.integers(3, 9))
    pieces = np.split(pulse, np.sort(rng.integers(len(pulse), size=count - 1)))
    return np.concatenate([pieces[index] for index in rng.permutation(count)])


def _redraw_steps(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """Its own chips or hops, drawn again at random and joined with no break in phase. Any pieces, if it has none."""
    turns = np.angle(pulse[1:] * pulse[:-1].conj())
    jolts = np.abs(np.diff(turns))
    plain = jolts > max(20 * np.median(jolts[::8]), 1e-3)
    cuts = 2 + np.flatnonzero(plain[1:] & ~plain[:-1])
    if len(cuts) < 2:
        cuts = np.sort(rng.integers(1, len(turns), size=rng.integers(2, 8)))
    begins, ends = np.append(0, cuts), np.append(cuts, len(turns))
    pieces = [turns[begins[each] : ends[each]] for each in rng.integers(len(begins), size=len(begins))]
    return stretched(phasor(np.cumsum(np.concatenate([[0], *pieces]))), len(pulse))


def _mirror(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """Its frequencies forwards and then backwards."""
    back = pulse[::-1].conj() * pulse[-1] ** 2
    return stretched(np.concatenate([pulse, back[: int(len(pulse) * min(1, rng.uniform(0.4, 1.6)))]]), len(pulse))


def _cut_short(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    count = int(len(pulse) * rng.uniform(0.35, 0.85)) + 1
    return stretched(pulse[:count] if rng.random() < 0.6 else pulse[-count:], len(pulse))


def _smooth_curve(count: int, knots: int, rng: Rng) -> np.ndarray:
    """Random, with no mean or slope, and a deviation of one."""
    u = _KNOT_TIMES
    curve = _KNOTS[:, :knots] @ rng.standard_normal(knots)
    curve -= curve.mean() + u * (curve @ u) / (u @ u)
    return np.interp(np.linspace(-1, 1, count), u, curve / curve.std())


def _warp_phase(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    depth = np.exp(rng.uniform(np.log(0.3), np.log(20)))
    return pulse * phasor(depth * _smooth_curve(len(pulse), int(rng.integers(3, 14)), rng))


def _warp_time(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    places = np.cumsum(np.exp(rng.uniform(0.1, 0.8) * _smooth_curve(len(pulse), int(rng.integers(2, 7)), rng)))
    return pulse[(places / places[-1] * (len(pulse) - 1)).astype(int)]


def _step_phase(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    return pulse * stretched(phasor(rng.uniform(0, 2 * np.pi, rng.integers(2, 13))), len(pulse))


def _multiply(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    factor = stretched(other, len(pulse))
    return pulse * (factor if rng.random() < 0.5 else factor.conj())


def _add(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """A collision, on a carrier nearby."""
    second = shift_frequency(other[: 2 * len(pulse)], rng.uniform(-30, 30) / len(pulse), rng.uniform(0, 7))
    if rng.random() < 0.5:
        return pulse + stretched(second, len(pulse)) * np.float32(rng.uniform(0.55, 1))
    count = int(len(pulse) * rng.uniform(0.55, 0.9)) + 1
    both = np.pad(stretched(pulse, count), (0, len(pulse) - count))
    both[-count:] += stretched(second, count) * np.float32(np.exp(rng.uniform(-0.6, 0.6)))
    return both


def _swell(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    return pulse * np.exp(rng.uniform(0.5, 1.2) * _smooth_curve(len(pulse), int(rng.integers(3, 30)), rng)).astype("f4")


def _noise(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    knots = int(np.exp(rng.uniform(np.log(6), np.log(max(len(pulse), 7)))))
    return stretched(rng.standard_normal(2 * knots, np.float32).view(np.complex64), len(pulse))


def _pace(rng: Rng) -> float:
    return float(np.exp(rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.05), np.log(1.2)))))


def _change_speed(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    return stretched(pulse, max(1, int(len(pulse) * _pace(rng))))


def _change_duty(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """Marks, spaces or both take another length. Where there are no spaces, the speed changes."""
    amplitude = np.convolve(np.abs(pulse), np.full(8, 1 / 8), "same")[: len(pulse)]
    marks = amplitude > (np.quantile(amplitude[::4], 0.95) + np.quantile(amplitude[::4], 0.05)) / 2
    if amplitude[~marks].sum() * marks.sum() > 0.6 * amplitude[marks].sum() * (~marks).sum():
        return _change_speed(pulse, other, rng)
    mark_pace, space_pace = [(_pace(rng) ** 2, 1), (1, _pace(rng)), (_pace(rng), _pace(rng))][rng.integers(3)]
    times = np.cumsum(np.where(marks, mark_pace, space_pace))
    return pulse[np.searchsorted(times, np.arange(max(1, int(times[-1]))))]


def _alternate(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """Pieces of the pulse at two speeds, in turn."""
    pieces = np.array_split(pulse, max(2, len(pulse) // int(rng.integers(200, 1500))))
    paces = (_pace(rng), _pace(rng))
    return np.concatenate([stretched(piece, int(len(piece) * paces[i % 2]) + 1) for i, piece in enumerate(pieces)])


def _gate(pulse: np.ndarray, other: np.ndarray, rng: Rng) -> np.ndarray:
    """One burst keyed by the envelope of another."""
    return pulse * np.abs(np.resize(other, len(pulse)))


PULSE_DISTORTIONS: tuple[Distortion, ...] = (
    *(_redraw_steps, _warp_phase) * 4,
    *(_shift, _splice, _shuffle, _multiply, _warp_time, _add) * 2,
    *(_join, _step_phase, _mirror, _cut_short, _swell, _noise),
)
# A burst's data may be anything, so its timing is what is spoilt.
BURST_DISTORTIONS: tuple[Distortion, ...] = (*(_change_speed, _change_duty) * 5, _alternate, _gate, _noise)


def distort(
    pulse: np.ndarray, other: np.ndarray, choices: tuple[Distortion, ...], rng: Rng, en0_db: float = 0
) -> np.ndarray:
    """A spoilt pulse of unit power that differs plainly from the original."""
    too_alike = np.interp(en0_db, list(_TOO_ALIKE), list(_TOO_ALIKE.values()))
    for _ in range(8):
        spoilt = choices[rng.integers(len(choices))](pulse, other, rng)
        power = float(np.vdot(spoilt, spoilt).real) / len(spoilt)
        if power > 0 and (len(spoilt) != len(pulse) or _likeness(spoilt, pulse) < too_alike * np.sqrt(power)):
            return spoilt / np.float32(np.sqrt(power))
    return _noise(pulse, other, rng) * np.float32(np.sqrt(0.5))


def _likeness(one: np.ndarray, another: np.ndarray) -> float:
    """The correlation at the best carrier offset, since the front end takes any offset out."""
    product = (one * another.conj())[:: max(1, len(one) // 128)]
    return float(np.abs(np.fft.fft(product, 512)).max()) / len(product)
