import gc
import shutil
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import scipy.io
from saving import mat73, matlab_dataset, samples_of

from edgeosr.errors import InputError
from edgeosr.recordings.arrays import open_arrays
from edgeosr.recordings.opening import Stated, open_recording

NAMES = ["LFM", "Bärker 13", "雷达"]
RAMP = np.arange(40.0)


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


SAVERS = {
    "c.npz": lambda path, arrays: np.savez(path, **arrays),
    "f.npz": lambda path, arrays: np.savez_compressed(path, **{k: np.asfortranarray(v) for k, v in arrays.items()}),
    "6.mat": scipy.io.savemat,
    "7.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "73.mat": lambda path, arrays: mat73(
        path, lambda file: [matlab_dataset(file, *e, "double") for e in arrays.items()]
    ),
    "x.h5": save_hdf5,
}


def series(stated=None, **arrays):
    np.savez("x.npz", **arrays)
    return open_recording(Path("x.npz"), stated)


@pytest.mark.parametrize("name", SAVERS)
def test_indexing_gives_what_numpy_gives(name, monkeypatch):
    monkeypatch.setattr("edgeosr.recordings.variable._MOST_MAPPED", 200)
    rng = np.random.default_rng(0)
    real = rng.standard_normal((4, 5, 6))
    arrays = {"real": real, "both": (real + 1j * real[::-1]).astype(">c8"), "whole": (real * 99).astype(np.int16)}
    SAVERS[name](name, arrays)
    for key, variable in open_arrays(Path(name)).items():
        assert (variable.shape, variable.is_complex) == ((4, 5, 6), key == "both")
        for index in ((), 2, np.s_[-1, 1:], np.s_[1:3, ::2, 4], np.s_[3:3], (0, 1, 2)):
            np.testing.assert_array_equal(variable[index], arrays[key][index])


def test_text_is_read_however_it_was_saved():
    def matlab_text(file):
        codes = [np.frombuffer(name.ljust(9).encode("utf-16-le"), "<u2") for name in NAMES]
        matlab_dataset(file, "rows", np.array(codes), "char")
        cells = [matlab_dataset(file, f"#refs#/{n}", codes[n][: len(NAMES[n])], "char").ref for n in range(3)]
        matlab_dataset(file, "cells", np.array(cells, h5py.ref_dtype), "cell")

    mat73("73.mat", matlab_text)
    scipy.io.savemat("7.mat", {"rows": np.array(NAMES), "cells": np.array(NAMES, object)}, do_compression=True)
    np.savez("x.npz", unicode=NAMES, utf8=np.char.encode(NAMES, "utf-8"))
    save_hdf5("x.h5", {"varying": NAMES, "fixed": np.char.encode(NAMES, "utf-8")})
    for name in ("73.mat", "7.mat", "x.npz", "x.h5"):
        assert [each[()].ravel().tolist() for each in open_arrays(Path(name)).values()] == [NAMES, NAMES], name


def test_a_big_endian_mat_file_whose_doubles_are_stored_as_bytes():
    matrix = struct.pack(">4I4I", 6, 8, 6, 0, 5, 8, 1, 3) + b"\0\1\0\1x\0\0\0" + b"\0\3\0\2\1\2\xff\0"
    Path("x.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\1\0MI" + struct.pack(">II", 14, len(matrix)) + matrix)
    assert samples_of(open_recording(Path("x.mat"))).tolist() == scipy.io.loadmat("x.mat")["x"][0].tolist()


def test_nothing_is_unpickled():
    class Trap:
        def __reduce__(self):
            return Path("sprung").touch, ()

    np.save("x.npy", np.array([Trap(), Trap()]))
    with pytest.raises(InputError, match="pickles"):
        open_recording(Path("x.npy"))
    assert not Path("sprung").exists()


def test_samples_are_chosen_only_when_one_array_is_plainly_them():
    assert samples_of(series(t=RAMP, volts=-RAMP))[1] == -1
    assert samples_of(series(envelope=RAMP, x=1j * RAMP))[1] == 1j
    assert samples_of(series(Stated(variable="b, a"), a=RAMP, b=2 * RAMP))[1] == 2 + 1j
    for arrays in ({"a": RAMP, "b": RAMP}, {"a": RAMP, "b": np.ones(4, complex)}):
        with pytest.raises(InputError, match=r"--variable one of 'a' \(40\), 'b'"):
            series(**arrays)


def test_axes_are_i_and_q_or_channels_as_the_options_say():
    columns = RAMP.reshape(20, 2)
    assert samples_of(series(x=columns))[1] == samples_of(series(Stated("cf64_le"), x=RAMP))[1] == 2 + 3j
    assert samples_of(series(Stated("rf64_le", channel=1), x=columns))[:2].tolist() == [1, 3]
    assert samples_of(series(Stated(channel=2), x=np.arange(60.0).reshape(3, 10, 2)))[1] == 42 + 43j
    with pytest.raises(InputError, match=r"5 x 8, which is not one time series; .* --channel"):
        series(x=RAMP.reshape(5, 8))


def test_a_rate_belongs_to_its_own_array_and_is_never_chosen_among_two():
    assert series(x=RAMP, XDelta=2e-7).rate == 5e6
    assert series(x=RAMP, fs=1e6, Fs=2e6).rate is None
    with h5py.File("x.h5", "w") as file:
        file.update({"a/x": RAMP, "a/fs": 10.0, "b/x": RAMP, "c": RAMP})
        file["c"].attrs["sample_rate"] = 30
    assert [open_recording(Path("x.h5"), Stated(variable=name)).rate for name in ("/a/x", "b/x", "c")] == [10, None, 30]


def test_what_is_unpacked_is_removed_again_and_must_fit_the_disk(monkeypatch):
    (folder := Path("scratch").resolve()).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    np.savez_compressed("x.npz", x=np.zeros(100_000))
    recording = open_recording(Path("x.npz"))
    assert len(list(folder.iterdir())) == 1
    del recording
    gc.collect()
    assert not list(folder.iterdir())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=500_000))
    with pytest.raises(InputError, match="TMPDIR"):
        open_recording(Path("x.npz"))
