import itertools

import numpy as np
import pytest

from edgeosr.signals import codes


def periodic_autocorrelation(phases):
    return np.fft.ifft(np.abs(np.fft.fft(np.exp(1j * phases))) ** 2)


@pytest.mark.parametrize("length", codes.BARKER)
def test_barker_sidelobes_never_pass_one(length):
    chips = np.exp(1j * codes.barker(length))
    sidelobes = np.abs(np.correlate(chips, chips, "full"))[length:]
    assert len(chips) == length
    assert sidelobes.max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "order"), [*itertools.product(["Frank", "P1", "P4"], range(4, 9)), ("P3", 4), ("P3", 8)]
)
def test_polyphase_codes_are_perfect(name, order):
    correlation = np.abs(periodic_autocorrelation(codes.polyphase(name, order)))
    assert correlation[0] == pytest.approx(order**2)
    assert correlation[1:].max() < 1e-8


@pytest.mark.parametrize("order", [4, 6, 8])
def test_p2_is_a_palindrome_with_the_peak_sidelobe_of_frank(order):
    chips = np.exp(1j * codes.polyphase("P2", order))
    np.testing.assert_allclose(chips, chips[::-1], atol=1e-9)
    assert np.abs(np.correlate(chips, chips, "full"))[order**2 :].max() == pytest.approx(1 / np.sin(np.pi / order))


@pytest.mark.parametrize(("length", "primitive_polynomials"), [(7, 2), (15, 2), (31, 6), (63, 6), (127, 18)])
def test_maximal_length_sequences_have_two_valued_autocorrelation(length, primitive_polynomials):
    sequences = codes.maximal_length_sequences(length)
    assert len(sequences) == primitive_polynomials
    for bits in sequences:
        np.testing.assert_allclose(periodic_autocorrelation(np.pi * bits)[1:], -1, atol=1e-9)


@pytest.mark.parametrize(("hops", "published_count"), [(3, 4), (4, 12), (5, 40), (6, 116), (7, 200), (8, 444)])
def test_costas_arrays_are_all_there_and_repeat_no_displacement(hops, published_count):
    arrays = codes.costas_arrays(hops).tolist()
    assert len(arrays) == published_count
    for order in arrays:
        displacements = [(j - i, order[j] - order[i]) for i, j in itertools.combinations(range(hops), 2)]
        assert len(set(displacements)) == len(displacements)
