"""What this machine is, as far as it decides what runs best."""

import os
import platform
import re
from pathlib import Path

from msgspec import Struct

from edgeosr.recognition.backends.gpu.identity import Device, find_device, tensorrt_version


class Gpu(Struct, frozen=True):
    device: Device
    tensorrt: str

    def __str__(self) -> str:
        return f"{self.device} with TensorRT {self.tensorrt}"


def find_gpu() -> Gpu:
    """Raises NoGpu."""
    return Gpu(find_device(), tensorrt_version())


def processor() -> str:
    named = re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())
    return f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
