"""Compiling the kernels with NVRTC, which needs neither a GPU nor a host compiler, and keeping the results."""

import ctypes
import sys
from pathlib import Path

from edgeosr.dsp.kernels.source import kernel_source, source_digest
from edgeosr.errors import InputError
from edgeosr.files import write_atomically

_TOOLKITS = ("/usr/local/cuda*/lib64", "/usr/lib/*-linux-gnu")


def cubin_name(sm: int, cuda: int) -> str:
    return f"kernels-{source_digest()}-sm_{sm}-cuda{cuda}.cubin"


def find_compiler(cuda: int, packages: list[str]) -> Path | None:
    """NVRTC of this major version, from NVIDIA's wheels under `packages` or from a toolkit."""
    name = f"libnvrtc.so.{cuda}"
    found = [path for folder in packages for path in Path(folder).glob(f"nvidia/*/lib/{name}")]
    found += [path for pattern in _TOOLKITS for path in Path("/").glob(f"{pattern[1:]}/{name}")]
    return found[0] if found else None


def compile_cubin(compiler: Path, sm: int, source: str) -> bytes:
    # NVRTC opens this by name, and would not find it in a wheel's folder.
    for builtins in compiler.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    nvrtc, program, size = ctypes.CDLL(str(compiler)), ctypes.c_void_p(), ctypes.c_size_t()

    def product(kind: str) -> bytes:
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, content)
        return content.raw

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"declarations", 0, None, None)
    try:
        options = (ctypes.c_char_p * 2)(f"--gpu-architecture=sm_{sm}".encode(), b"--std=c++17")
        if nvrtc.nvrtcCompileProgram(program, len(options), options):
            raise InputError(
                f"{compiler} cannot compile the kernels for sm_{sm}: {product('ProgramLog')[:-1].decode()}"
            )
        return product("CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def cubin_for(sm: int, newest_cuda: int, cache: Path) -> Path:
    """The kit's or an earlier run's if there is one. A driver loads nothing from a later CUDA than its own."""
    paths = {cuda: cache / cubin_name(sm, cuda) for cuda in range(newest_cuda, 11, -1)}
    for path in paths.values():
        if path.exists():
            return path
    for cuda, path in paths.items():
        if compiler := find_compiler(cuda, sys.path):
            write_atomically(path, compile_cubin(compiler, sm, kernel_source()))
            return path
    raise InputError(
        f"there are no kernels for sm_{sm}, and no NVRTC to compile them; install the CUDA {newest_cuda} toolkit, "
        "or a kit made for this board"
    )
