"""The cache of engines. A file's name is a digest of all that it depends on, so a change is simply a miss."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import Precision
from edgeosr.dsp.kernels.cubins import cubin_for
from edgeosr.errors import StaleEngine
from edgeosr.files import write_atomically
from edgeosr.recognition.backends.interface import Backend
from edgeosr.selection.machine import Gpu

if TYPE_CHECKING:
    from edgeosr.recognition.backends.gpu.thread import GpuThread


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


class Engines:
    def __init__(self, folder: Path, gpu: Gpu) -> None:
        self._folder, self._gpu = folder, gpu

    def cubin(self) -> bytes:
        return cubin_for(self._gpu.device.sm, self._gpu.device.cuda // 1000, self._folder).read_bytes()

    def plan_path(self, bundle: Bundle, precision: Precision) -> Path:
        graph = hashlib.sha256(bundle.graphs[precision]).hexdigest()
        return self._folder / f"{precision}-{digest(graph, bundle.manifest.target.max_batch, self._gpu)}.plan"

    def build(self, bundle: Bundle, precision: Precision) -> None:
        from edgeosr.recognition.backends.gpu.backend import engine_batch
        from edgeosr.recognition.backends.gpu.building import build_engine

        manifest, timings = bundle.manifest, self._folder / f"timings-{digest(self._gpu)}"
        sizes = manifest.front_end.view.shape, engine_batch(manifest), manifest.target.workspace_mb
        built = build_engine(bundle.graphs[precision], *sizes, timings.read_bytes() if timings.exists() else b"")
        write_atomically(self.plan_path(bundle, precision), built.plan)
        write_atomically(timings, built.timings)

    def load(self, thread: "GpuThread", bundle: Bundle, precision: Precision) -> Backend:
        """Raises StaleEngine if it must be built."""
        from edgeosr.recognition.backends.gpu.backend import gpu_backend

        if not (path := self.plan_path(bundle, precision)).exists():
            raise StaleEngine("the engine has not been built")
        mapped = self._gpu.device.shares_memory
        return gpu_backend(thread, bundle.manifest, precision, self.cubin(), path.read_bytes(), mapped)
