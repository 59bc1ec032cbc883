"""A GPU for machines that have none: the real PyCUDA, over a driver and a TensorRT that run on the CPU."""

import ctypes
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from edgeosr.dsp.kernels.cubins import compile_cubin, cubin_name, find_compiler
from edgeosr.dsp.kernels.source import PARAMETERS, kernel_source
from edgeosr.files import write_atomically

HERE = Path(__file__).parent
BINDINGS = HERE.parents[1] / ".bindings"
_BUILT = BINDINGS / "built"
_SANITISERS = [
    "-fsanitize=alignment,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize-undefined-trap-on-error",
]


def require_bindings():
    if not (BINDINGS / "pycuda").exists():
        pytest.skip("tools/fetch-bindings has not been run", allow_module_level=True)


def shared_library(name, source, *options):
    """Compiled once for each source."""
    path = _BUILT / hashlib.sha256(repr((source, options)).encode()).hexdigest()[:16] / name
    if not path.exists():
        command = ["g++", "-std=c++17", "-shared", "-fPIC", "-w", f"-Wl,-soname,{name}", *options, "-x", "c++", "-"]
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", f"{path}.{os.getpid()}"], input=source.encode(), check=True)
        Path(f"{path}.{os.getpid()}").replace(path)
    return path


def placeholders(library, pattern, result, apart_from=""):
    """A definition of each matching function that the library needs."""
    needed = subprocess.run(["nm", "-D", "-u", library], capture_output=True, text=True, check=True).stdout
    names = re.findall(rf" U ({pattern})$", needed, re.MULTILINE)
    names = [name for name in names if f" {re.sub('_v[0-9]$', '', name)}(" not in apart_from]
    return "".join(
        f'long placeholder_{name}() asm("{name}"); long placeholder_{name}() {{ return {result}; }}\n' for name in names
    )


def kernel_library(source):
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in PARAMETERS)
    text = "\n".join([(HERE / "shim.hpp").read_text(), source, exports])
    return shared_library("kernels.so", text, "-O1", "-fcf-protection=none", "-Wl,-Bsymbolic", *_SANITISERS)


@cache
def _driver_library():
    source, (pycuda,) = (HERE / "driver.cpp").read_text(), BINDINGS.glob("pycuda/pycuda/_driver*.so")
    not_supported = placeholders(pycuda, r"cu[A-Z]\w+", 801, apart_from=source)
    return shared_library("libcuda.so.1", source + not_supported, f"-I{BINDINGS}/cuda13/nvidia/cu13/include")


def compiler(cuda):
    return find_compiler(cuda, [str(BINDINGS / f"cuda{cuda}")])


def cubin_path(sm=87, cuda=12):
    path = _BUILT / cubin_name(sm, cuda)
    if not path.exists():
        write_atomically(path, compile_cubin(compiler(cuda), sm, kernel_source()))
    return path


@cache
def environment():
    """What makes a new process see the stand-in."""
    folders = [HERE / "modules", BINDINGS / "pycuda", BINDINGS / "cuda12", BINDINGS / "cuda13"]
    return {
        "LD_LIBRARY_PATH": str(_driver_library().parent),
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "STAND_IN_KERNELS": str(kernel_library(kernel_source())),
    }


@cache
def load():
    """Make this process see it. Returns the driver."""
    require_bindings()
    library = ctypes.CDLL(str(_driver_library()))
    os.environ["STAND_IN_KERNELS"] = environment()["STAND_IN_KERNELS"]
    sys.path[:0] = [str(HERE / "modules"), str(BINDINGS / "pycuda")]
    library.stand_in_count.restype = ctypes.c_long
    return library


def count(name):
    return load().stand_in_count(name.encode())


_BUILD_WITH_RTX = """
import json, pathlib, sys, tensorrt_rtx
sys.modules["tensorrt"] = tensorrt_rtx
from edgeosr.recognition.backends.gpu.building import NotBuilt, build_engine
def builds(path, shape):
    try:
        return len(build_engine(pathlib.Path(path).read_bytes(), shape, 256, 512, b"").plan) > 1000
    except NotBuilt:
        return False
print(json.dumps([builds(*each) for each in json.loads(sys.argv[1])]))
"""


def real_builds(graphs):
    """Whether our own calls make tensorrt-rtx build an engine from each (graph, tile shape)."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(f"{folder}/{index}", shape) for index, (_, shape) in enumerate(graphs.values())]
        for (path, _), (graph, _) in zip(jobs, graphs.values(), strict=True):
            Path(path).write_bytes(graph)
        command = [sys.executable, "-W", "ignore", "-c", _BUILD_WITH_RTX, json.dumps(jobs)]
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(BINDINGS / "rtx")}, timeout=300)
    return dict(zip(graphs, json.loads(printed.splitlines()[-1]), strict=True))
