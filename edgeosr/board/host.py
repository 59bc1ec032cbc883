"""Facts about this machine that explain a timing or a failure."""

import contextlib
import platform
import re
import sys
from importlib import metadata
from pathlib import Path

from msgspec import Struct

_PACKAGES = ("edgeosr", "numpy", "numba", "onnxruntime", "pycuda", "scipy", "tensorrt")


class Host(Struct, frozen=True):
    """`gpu_mhz` is the clock's lowest, present and highest settings. Whatever this machine lacks is None."""

    board: str | None
    l4t: str | None
    system: str
    python: str
    packages: dict[str, str]
    memory_mb: int
    available_mb: int
    swap_mb: int
    power_mode: str | None
    gpu_mhz: tuple[int, int, int] | None
    socket_buffer_limit: int | None


def _matched(path: Path, pattern: str) -> list[str]:
    with contextlib.suppress(OSError):
        if found := re.search(pattern, path.read_text(errors="replace")):
            return list(found.groups())
    return []


def _power_mode(root: Path) -> str | None:
    for number in _matched(root / "var/lib/nvpmodel/status", r"pmode:0*(\d+)"):
        return (_matched(root / "etc/nvpmodel.conf", rf"(?m)^< POWER_MODEL ID={number} NAME=(\S+)") or [number])[0]
    return None


def _gpu_mhz(root: Path) -> tuple[int, int, int] | None:
    for folder in sorted(root.glob("sys/class/devfreq/*gpu*")):
        clocks = [
            int(hz) // 10**6 for name in ("min", "cur", "max") for hz in _matched(folder / f"{name}_freq", r"(\d+)")
        ]
        if len(clocks) == 3:
            return clocks[0], clocks[1], clocks[2]
    return None


def read_host(root: Path = Path("/")) -> Host:
    packages = {}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    memory, available, swap = (
        sum(map(int, _matched(root / "proc/meminfo", rf"{name}:\s*(\d+)"))) // 1024
        for name in ("MemTotal", "MemAvailable", "SwapTotal")
    )
    return Host(
        board="".join(_matched(root / "proc/device-tree/model", r"([^\0]+)")) or None,
        l4t=".".join(_matched(root / "etc/nv_tegra_release", r"R(\d+).*REVISION: ([\d.]+)")) or None,
        system=platform.platform(),
        python=sys.version.split()[0],
        packages=packages,
        memory_mb=memory,
        available_mb=available,
        swap_mb=swap,
        power_mode=_power_mode(root),
        gpu_mhz=_gpu_mhz(root),
        socket_buffer_limit=next(map(int, _matched(root / "proc/sys/net/core/rmem_max", r"(\d+)")), None),
    )
