"""Phase codes and hop orders, as defined in docs/simulator.md."""

import itertools
from functools import cache

import numpy as np

BARKER = {
    2: "+-",
    3: "++-",
    4: "++-+",
    5: "+++-+",
    7: "+++--+-",
    11: "+++---+--+-",
    13: "+++++--++-+-+",
}


def barker(length: int) -> np.ndarray:
    """The phase of each chip."""
    return np.pi * np.array([sign == "-" for sign in BARKER[length]])


@cache
def polyphase(name: str, order: int) -> np.ndarray:
    """The phase of each of the order² chips of a Frank, P1, P2, P3 or P4 code."""
    k = np.arange(order**2)
    i, j = k % order + 1, k // order + 1
    return {
        "Frank": 2 * np.pi * (i - 1) * (j - 1) / order,
        "P1": -np.pi / order * (order - (2 * j - 1)) * ((j - 1) * order + i - 1),
        "P2": -np.pi / (2 * order) * (2 * i - 1 - order) * (2 * j - 1 - order),
        "P3": np.pi * k**2 / order**2,
        "P4": np.pi * k**2 / order**2 - np.pi * k,
    }[name]


@cache
def maximal_length_sequences(length: int) -> np.ndarray:
    """Every maximal-length sequence of this length, one row of bits per primitive polynomial."""
    degree = length.bit_length()
    sequences = []
    for taps in range(1, 1 << degree, 2):
        states = [1]
        for _ in range(length - 1):
            feedback = (states[-1] & taps).bit_count() & 1
            states.append(states[-1] >> 1 | feedback << (degree - 1))
        if len(set(states)) == length:
            sequences.append([state & 1 for state in states])
    return np.array(sequences)


@cache
def costas_arrays(hops: int) -> np.ndarray:
    """Every order of `hops` frequencies in which no displacement occurs twice."""
    orders = np.array(list(itertools.permutations(range(hops))), np.int8)
    for lag in range(1, hops - 1):
        steps = np.sort(orders[:, lag:] - orders[:, :-lag])
        orders = orders[(np.diff(steps) != 0).all(axis=1)]
    return orders
