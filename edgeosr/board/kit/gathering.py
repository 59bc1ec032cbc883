"""Putting a kit together."""

import hashlib
import logging
import platform
import re
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgeosr.board.kit.wheels import Platform, gather_wheels, pip
from edgeosr.bundle.file import SUFFIX, Bundle
from edgeosr.bundle.target import System, Target
from edgeosr.dsp.kernels.cubins import compile_cubin, cubin_name, find_compiler
from edgeosr.dsp.kernels.source import kernel_source
from edgeosr.errors import InputError
from edgeosr.files import shipped_folder
from edgeosr.runtime.config import load_config

log = logging.getLogger(__name__)

_PYCUDA = "pycuda==2026.1"
_TO_BUILD_PYCUDA = ["setuptools", "wheel", "pytools", "platformdirs", "mako"]
# A driver loads nothing from a later CUDA than its own, so these are the oldest on any JetPack that we serve.
_COMPILERS = {12: "nvidia-cuda-nvrtc-cu12==12.6.85", 13: "nvidia-cuda-nvrtc==13.0.88"}


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def system_for(target: Target, jetpack: str | None) -> System:
    served = {each.jetpack: each for each in target.system if each.jetpack}
    if not served:
        if jetpack:
            raise InputError(f"the {target.name} target has no JetPack; leave --jetpack out")
        return target.system[0]
    asked = _numbers(jetpack) if jetpack and re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){0,3}", jetpack) else [0]
    for oldest, system in sorted(served.items(), key=lambda pair: _numbers(pair[0]), reverse=True):
        if asked[0] == _numbers(oldest)[0] and (len(asked) == 1 or asked >= _numbers(oldest)):
            return system
    choices = ", or ".join(f"{oldest} or a later {_numbers(oldest)[0]}" for oldest in served)
    raise InputError(f"--jetpack for {target.name} must be {choices}")


def _board_needs(target: Target, system: System, board: Platform) -> list[str]:
    needs = [f"Linux on {board.machine}, with glibc {board.glibc} or later and systemd", f"Python {board.python}"]
    if system.jetpack:
        needs.append(
            f"JetPack {system.jetpack} or a later {_numbers(system.jetpack)[0]}, with the package nvidia-jetpack"
        )
    if target.gpus:
        needs += [
            f"The CUDA {system.cuda} driver and toolkit, with include/cuda.h under /usr/local/cuda or $CUDA_HOME",
            "TensorRT 10.3 or later, which that Python can import",
            "g++ and Python.h (the packages g++ and python3-dev), to build PyCUDA",
        ]
    return needs


def _gather_gpu_parts(kit: Path, target: Target, cuda: int, scratch: Path) -> None:
    pip("download", "--no-deps", "--no-binary=pycuda", "--dest", kit / "pycuda", _PYCUDA)
    pip("install", "--no-deps", "--only-binary=:all:", "--target", scratch, _COMPILERS[cuda])
    compiler = find_compiler(cuda, [str(scratch)])
    assert compiler
    (kit / "cubins").mkdir()
    for sm in target.gpus:
        (kit / "cubins" / cubin_name(sm, cuda)).write_bytes(compile_cubin(compiler, sm, kernel_source()))


def _checked_config(path: Path | None) -> Path:
    config = load_config(path := path or shipped_folder("targets") / "board/config.toml", {})
    if config.bundle or config.state:
        raise InputError(
            f"take bundle and state out of {path}: the board runs the installed bundle, from its own state"
        )
    return path


def make_kit(
    out: Path, target: Target, system: System, python: str | None, bundle: Bundle, config: Path | None
) -> list[str]:
    """Returns what the board must already have. The folder appears whole or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists; remove it, or choose another --out")
    config = _checked_config(config)
    python = python or system.python or f"{sys.version_info.major}.{sys.version_info.minor}"
    board = Platform(python, target.machine or platform.machine(), system.glibc)
    needs = _board_needs(target, system, board)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".kit") as scratch:
        (kit := Path(scratch, "kit")).mkdir()
        log.info("gathering wheels for Python %s on %s", board.python, board.machine)
        more = ["pip", *system.pins, *(_TO_BUILD_PYCUDA if target.gpus else ())]
        with ThreadPoolExecutor(1) as beside:
            wheels = beside.submit(gather_wheels, kit / "wheels", more, board)
            if target.gpus and system.cuda:
                log.info("gathering PyCUDA, and compiling the kernels with CUDA %d", system.cuda)
                _gather_gpu_parts(kit, target, system.cuda, Path(scratch, "compiler"))
            wheels.result()
        assert bundle.path
        shutil.copyfile(bundle.path, kit / f"bundle{SUFFIX}")
        shutil.copyfile(config, kit / "config.toml")
        for name in ("install.sh", "edgeosr.service", "edgeosr.sh"):
            shutil.copyfile(shipped_folder("targets") / "board" / name, kit / name)
        (kit / "install.sh").chmod(0o755)
        settings = {
            "machine": board.machine,
            "python_version": board.python,
            "cuda": system.cuda if target.gpus else "",
        }
        (kit / "kit.env").write_text("".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()))
        lines = [f"edgeosr for {target.name}, with {bundle.id}.", "", "The board must already have:"]
        lines += [*(f"- {need}" for need in needs), "", "Copy this folder to it, and run: sudo bash install.sh"]
        (kit / "README.txt").write_text("\n".join(lines) + "\n")
        files = sorted(path for path in kit.rglob("*") if path.is_file() and path.name != "config.toml")
        sums = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(kit)}\n" for path in files)
        (kit / "SHA256SUMS").write_text("".join(sums))
        kit.rename(out)
    return needs
