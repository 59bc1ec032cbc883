from pathlib import Path

import numpy as np
import pytest
import scipy.io
from helpers import chirp, noise

from edgeosr.errors import InputError
from edgeosr.labels.data import open_data
from edgeosr.labels.reading import Reading
from edgeosr.recordings.stated import Stated

NAMES = np.array(["<script>", "b, c", "雷"])
NUMBERS = np.array([2, 0, 1, 1, 0, 2, 2])
TEXTS = NAMES[NUMBERS]
PULSES = np.array([chirp(200, 0.03 * row, 15) + noise(200, row) for row in range(7)], np.complex64)
PARTS = np.stack([PULSES.real, PULSES.imag], -1)


def opened(path, labels=None, **stated):
    (recording,) = open_data([path], Reading(Stated(**stated), labels)).values()
    return recording


def check(recording, labels=TEXTS, samples=PULSES):
    read = [recording.format.to_float(recording.read(start, start + count)) for start, count, *_ in recording.pulses]
    np.testing.assert_array_equal(read, samples)
    assert [recording.labels[each] for each in recording.pulses["label"]] == [str(each) for each in labels]
    assert recording.rate == 2e6


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": PULSES, "y": TEXTS},
        {"iq": PULSES.T.astype(np.complex128), "kind": np.char.encode(TEXTS)},
        {"X": PARTS, "Y": np.eye(3)[NUMBERS], "Z": np.arange(7)[:, None], "classes": NAMES},
        {"data": PARTS.transpose(0, 2, 1), "labels": NUMBERS, "class_names": NAMES},
        {"I": PULSES.real, "Q": PULSES.imag, "label": NUMBERS + 1.0, "names": NAMES},
    ],
)
def test_any_layout_gives_the_same_pulses(arrays):
    np.savez_compressed("set.npz", fs=2e6, **arrays)
    check(opened("set.npz"))


def test_matlab_files_with_a_cell_array_of_labels():
    scipy.io.savemat("set.mat", {"pulses": PULSES.T, "labels": TEXTS.astype(object), "Fs": 2e6})
    check(opened("set.mat"))


def test_hdf5_as_radioml_has_it():
    with pytest.importorskip("h5py").File("set.hdf5", "w") as file:
        file["X"], file["Y"], file["Z"] = PARTS, np.eye(3, dtype=int)[NUMBERS], np.arange(7)[:, None]
    with pytest.raises(InputError, match="--rate"):
        opened("set.hdf5").required_rate()
    check(recording := opened("set.hdf5", rate=2e6), NUMBERS)
    assert recording.pulses["snr_db"].tolist() == list(range(7))


def test_integers_are_scaled_and_labels_may_lie_in_another_file():
    np.save("x.npy", (stored := np.rint(PARTS * 2**15)).astype(">i2").reshape(7, -1))
    np.save("y.npy", NUMBERS)
    swapped = (stored[..., 1] + 1j * stored[..., 0]) / 2**15
    check(opened("x.npy", "y.npy", format="ci16_be", rate=2e6, inverted=True), NUMBERS, swapped)


def test_a_choice_is_left_to_the_user():
    np.savez("set.npz", X_train=PULSES, y_train=NUMBERS, X_test=PULSES[::-1], y_test=NUMBERS[::-1], fs=2e6)
    with pytest.raises(InputError, match="--variable one of 'X_train', 'X_test'"):
        opened("set.npz")
    check(opened("set.npz", variable="X_train"), NUMBERS)
    np.savez("set.npz", X=PULSES, day=NUMBERS, radio=NUMBERS + 5, fs=2e6)
    with pytest.raises(InputError, match="--labels one of 'day', 'radio'"):
        opened("set.npz")
    check(opened("set.npz", "radio"), NUMBERS + 5)
    np.savez("set.npz", X=PULSES, y=NUMBERS[:-1])
    with pytest.raises(InputError, match="no label vector fits"):
        opened("set.npz")
    np.savez("set.npz", X=PULSES, y=NUMBERS.clip(1), classes=NAMES)
    with pytest.raises(InputError, match="which of the 3 class names"):
        opened("set.npz")


def test_noise_and_padding_round_a_pulse_become_its_margins():
    rows = noise(4 * 1000).reshape(4, -1).copy()
    rows[:, 300:500] += chirp(200, 0.1, 12)
    rows[3, 500:] = 0
    np.savez("set.npz", X=rows, y=[0, 0, 1, 1])
    pulses = opened("set.npz").pulses
    np.testing.assert_allclose(pulses["start"], [300, 1300, 2300, 3300], atol=3)
    np.testing.assert_allclose(pulses["count"], 200, atol=4)


def test_one_long_array_is_a_recording_and_takes_a_table():
    np.savez("a.npz", iq=noise(5000), fs=2e6)
    Path("a.csv").write_text("start_ms,end_ms,label\n1,2,x\n")
    assert opened("a.npz").pulses[["start", "count"]].tolist() == [(2000, 2000)]
