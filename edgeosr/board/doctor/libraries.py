"""Whether each library imports, and why not."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from edgeosr.board.doctor.findings import Finding, last_words, probe
from edgeosr.board.host import Host

_OTHER_NUMPY = re.compile(
    r"compiled using NumPy 1|_ARRAY_API not found|numpy\.dtype size changed|"
    "multiarray failed to import|compiled against API"
)
_ASK_THE_GPU = (
    "from edgeosr.recognition.backends.gpu.identity import find_device, tensorrt_version as version; print({}())"
)


def _pycuda_fix(root: Path) -> str:
    toolkit = root / os.environ.get("CUDA_HOME", "/usr/local/cuda").lstrip("/")
    if not (toolkit / "include/cuda.h").exists():
        return f"PyCUDA cannot build without {toolkit}/include/cuda.h: install nvidia-jetpack or the CUDA toolkit"
    if not (shutil.which("g++") and Path(sysconfig.get_path("include"), "Python.h").exists()):
        return "PyCUDA cannot build without a compiler and Python.h: sudo apt install g++ python3-dev"
    return (
        f"build it where it can find cuda.h: PATH={toolkit}/bin:$PATH pip install pycuda; a kit's install.sh does this"
    )


def _tensorrt_fix(root: Path) -> str:
    for folder in root.glob("usr/lib/python3*/dist-packages/tensorrt"):
        return f"it is in {folder.parent}: make the venv again with `/usr/bin/python3 -m venv --system-site-packages`"
    return "on a Jetson: sudo apt install nvidia-jetpack; never `pip install tensorrt` there"


def _import_fix(module: str, errors: str, root: Path) -> str:
    if _OTHER_NUMPY.search(errors):
        return (
            f"it was built for another NumPy: {sys.executable} -m pip install 'numpy<2', and leave the system's alone"
        )
    if "libnvdla_compiler.so" in errors:
        return "sudo apt install nvidia-l4t-dla-compiler; in a container, use --runtime nvidia"
    if "libcuda.so" in errors:
        return "the GPU's driver is missing: install it, or in a container use --runtime nvidia"
    if "No module named 'pycuda'" in errors:
        return _pycuda_fix(root)
    if "No module named 'tensorrt'" in errors:
        return _tensorrt_fix(root)
    if "no GPU to use" in errors:
        return "check that the driver is loaded, and that this user is in the groups video and render"
    if "10.3 or later" in errors:
        return "upgrade to JetPack 6.1 or later"
    return f"install {module} again"


def check_libraries(host: Host, root: Path) -> Iterator[Finding]:
    has_gpu = host.l4t or not probe("-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").returncode
    checks = {name: f"import {name}; print({name}.__version__)" for name in ("numba", "onnxruntime")}
    if has_gpu:
        checks |= {"pycuda": _ASK_THE_GPU.format("find_device"), "tensorrt": _ASK_THE_GPU.format("version")}
    else:
        yield Finding("gpu", "note", "there is no NVIDIA driver, so the CPU will be used")
    for name, code in checks.items():
        done = probe("-c", code)
        if done.returncode or _OTHER_NUMPY.search(done.stderr):
            yield Finding(
                name, "failure", last_words(done).rpartition(".NoGpu: ")[2], _import_fix(name, done.stderr, root)
            )
        else:
            yield Finding(name, "ok", done.stdout.strip())
