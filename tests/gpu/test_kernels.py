"""The kernels' own source, run on the CPU through the shim, under the real PyCUDA."""

import contextlib

import numpy as np
import pytest
import stand_in

from edgeosr.benchmark.agreement import cases, compare
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.kernels.cubins import compile_cubin
from edgeosr.dsp.kernels.source import PARAMETERS, kernel_source
from edgeosr.dsp.settings import FrontEnd, PulseView
from edgeosr.errors import GpuFault, InputError

stand_in.load()

from edgeosr.recognition.backends.gpu.front_end import CudaFrontEnd
from edgeosr.recognition.backends.gpu.thread import GpuThread

CASES = {case.name: case for case in cases(pulses=100)}


@pytest.fixture
def gpu():
    with contextlib.closing(GpuThread()) as thread:
        yield thread
    assert stand_in.count("live") == 0


def with_change(old, new):
    assert kernel_source().count(old) == 1
    return kernel_source().replace(old, new)


@pytest.mark.parametrize(("sm", "cuda"), [(87, 12), (87, 13), (110, 13)])
def test_every_kernel_compiles_for_each_board(sm, cuda):
    cubin = stand_in.cubin_path(sm, cuda).read_bytes()
    assert cubin.startswith(b"\x7fELF")
    assert cubin[48 if cuda == 12 else 49] == sm  # In the ELF header's flags.
    assert [name for name in PARAMETERS if f".text.{name}\0".encode() in cubin] == [*PARAMETERS]
    assert kernel_source().count("__global__") == len(PARAMETERS)


def test_a_planted_fault_fails_to_compile():
    with pytest.raises(InputError, match=r"fft\.cu.*undefined"):
        compile_cubin(stand_in.compiler(13), 110, with_change("int apart = work.size", "int apart = works.size"))


@pytest.mark.parametrize("name", CASES)
def test_the_kernels_match_the_reference(gpu, name):
    agreement = compare(CASES[name], gpu, stand_in.cubin_path().read_bytes(), mapped=len(name) % 2)
    assert agreement.holds, agreement
    assert agreement.median_tile_error < 1e-5


def test_a_tone_has_its_power_in_its_own_band(gpu):
    front_end = CudaFrontEnd(gpu, FrontEnd(PulseView(128)), stand_in.cubin_path().read_bytes(), mapped=True)
    front_end.restart(COMPLEX_FLOAT)
    powers = front_end.push(
        (0.5 * np.exp(2j * np.pi * 37 / 64 * np.arange(1000))).astype(np.complex64).view(np.float32)
    )
    assert powers.argmax(axis=1).tolist() == [37] * 15
    assert powers.mean(axis=1) == pytest.approx(0.25, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "case"),
    [
        ("    __syncthreads();\n    work = {work.spare", "    work = {work.spare", "radar, given bounds"),
        ("if (threadIdx.x == 0) running[0] = 0;", "", "lpi11, rough bounds"),
        ("pair |= lane() & distance ? 1 << stage : 0;", "pair = lane();", "lpi11, detected"),
    ],
    ids=["a missing barrier", "shared memory read before it is written", "bands out of order"],
)
def test_a_planted_fault_does_not_match(gpu, monkeypatch, old, new, case):
    monkeypatch.setenv("STAND_IN_KERNELS", str(stand_in.kernel_library(with_change(old, new))))
    with np.errstate(all="ignore"):
        assert not compare(CASES[case], gpu, stand_in.cubin_path().read_bytes(), mapped=True).holds


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (
            "    __syncthreads();\n    return envelope;",
            "    if (warp()) __syncthreads();\n    return envelope;",
            "barrier",
        ),
        ("measurements[row] = result;", "measurements[256] = result;", "stray"),
    ],
)
def test_a_planted_fault_stops_the_kernel(gpu, monkeypatch, old, new, named):
    monkeypatch.setenv("STAND_IN_KERNELS", str(stand_in.kernel_library(with_change(old, new))))
    with pytest.raises(GpuFault, match=named):
        compare(CASES["lpi11, rough bounds"], gpu, stand_in.cubin_path().read_bytes(), mapped=False)
