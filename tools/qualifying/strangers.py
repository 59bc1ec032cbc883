"""Waveform families for testing alone. Each gives unit-power samples and their width in cycles per pulse."""

import math

import numpy as np


def _sweep(rng, u):
    return rng.choice([-1, 1]) * rng.uniform(20, max(20, min(200, 0.3 * len(u))))


def _from_frequency(cycles_per_pulse):
    centred = cycles_per_pulse - (cycles_per_pulse.max() + cycles_per_pulse.min()) / 2
    return np.exp(2j * np.pi * np.cumsum(centred) / len(centred)), np.ptp(centred)


def _from_chips(chips, u):
    return chips[(u * len(chips)).astype(int)] / np.sqrt(np.mean(np.abs(chips) ** 2)), len(chips)


def _chip_count(rng, u):
    return int(rng.integers(16, min(64, len(u) // 4) + 1))


def quadratic_fm(rng, u):
    return _from_frequency(_sweep(rng, u) * u**2)


def exponential_fm(rng, u):
    return _from_frequency(_sweep(rng, u) * np.expm1(3 * u) / np.expm1(3))


def sawtooth_fm(rng, u):
    return _from_frequency(_sweep(rng, u) * (u * rng.integers(2, 5) % 1))


def binary_fsk(rng, u):
    bits = rng.permutation(np.arange(rng.integers(8, 21)) % 2)
    return _from_frequency(min(0.25 * len(u), len(bits) * rng.uniform(1, 3)) * bits[(u * len(bits)).astype(int)])


def random_bpsk(rng, u):
    return _from_chips(rng.choice([-1.0, 1.0], _chip_count(rng, u)), u)


def random_8psk(rng, u):
    return _from_chips(np.exp(2j * np.pi * rng.integers(8, size=_chip_count(rng, u)) / 8), u)


def zadoff_chu(rng, u):
    count = _chip_count(rng, u) | 1
    root = rng.choice([each for each in range(2, count - 1) if math.gcd(each, count) == 1])
    return _from_chips(np.exp(-1j * np.pi * root * np.arange(count) * np.arange(1, count + 1) / count), u)


def ofdm(rng, u):
    count = _chip_count(rng, u)
    tones = np.exp(2j * np.pi * (np.outer(u, np.arange(count) - count // 2) + rng.integers(4, size=count) / 4))
    return tones.sum(1) / np.sqrt(count), count


STRANGERS = {
    "quadratic FM": quadratic_fm,
    "exponential FM": exponential_fm,
    "sawtooth FM": sawtooth_fm,
    "2-FSK": binary_fsk,
    "random BPSK": random_bpsk,
    "random 8-PSK": random_8psk,
    "Zadoff-Chu": zadoff_chu,
    "OFDM": ofdm,
}


def hyperbolic_fm(rng, u):
    return _from_frequency(_sweep(rng, u) * 1.5 / (1 + 2 * u))


def stepped_fm(rng, u):
    steps = rng.integers(4, 9)
    return _from_frequency(_sweep(rng, u) * np.floor(u * steps) / steps)


def four_tone_fsk(rng, u):
    symbols = rng.permutation(np.arange(rng.integers(12, 25)) % 4)
    return _from_frequency(min(0.08 * len(u), len(symbols)) * symbols[(u * len(symbols)).astype(int)])


def msk(rng, u):
    bits = rng.permutation(np.arange(_chip_count(rng, u)) % 2)
    return _from_frequency(len(bits) / 2 * bits[(u * len(bits)).astype(int)])[0], len(bits)


def qam16(rng, u):
    return _from_chips(rng.choice([-3, -1, 1, 3], (_chip_count(rng, u), 2)) @ np.array([1, 1j]), u)


# The way of enrolling was worked out on the families above. These were written afterwards, to measure it.
NEWCOMERS = {
    "hyperbolic FM": hyperbolic_fm,
    "stepped FM": stepped_fm,
    "4-FSK": four_tone_fsk,
    "MSK": msk,
    "16-QAM": qam16,
}
