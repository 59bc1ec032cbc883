"""One precision built and tried on the GPU in a process of its own.

A build may run the board out of memory, and a GPU fault spoils its whole process. Neither should cost the other
precisions, or a daemon that is running.
"""

import contextlib
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import cast

import msgspec

from edgeosr.bundle.file import Bundle, open_bundle
from edgeosr.bundle.manifest import Precision
from edgeosr.errors import GpuFault, StaleEngine
from edgeosr.files import read_document, write_json
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.selection.engines import Engines
from edgeosr.selection.machine import find_gpu
from edgeosr.selection.records import Trial, last_line
from edgeosr.selection.trials import try_on_gpu

_LIMIT_S = 1800


def try_in_child(bundle: Bundle, precision: Precision, cache: Path, log: Path) -> Trial:
    with tempfile.TemporaryDirectory() as folder, log.open("wb") as output:
        result = Path(folder, "trial.json")
        command = [sys.executable, "-m", __name__, str(bundle.path), precision, str(cache), str(result)]
        try:
            code = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=_LIMIT_S
            ).returncode
        except subprocess.TimeoutExpired:
            return Trial("tensorrt", precision, "crashed", f"it did not end in {_LIMIT_S // 60} minutes", str(log))
        if not code:
            return msgspec.structs.replace(read_document(result, Trial, "trial"), log=str(log))
    if code == -signal.SIGKILL:
        return Trial("tensorrt", precision, "killed", "most likely for lack of memory", str(log))
    said = last_line(log.read_text(errors="replace"))
    ending = signal.Signals(-code).name if code < 0 else f"exit code {code}"
    return Trial("tensorrt", precision, "crashed", f"{ending}: {said}" if said else ending, str(log))


def _build_and_try(bundle: Bundle, precision: Precision, engines: Engines) -> Trial:
    from edgeosr.recognition.backends.gpu.building import NotBuilt
    from edgeosr.recognition.backends.gpu.thread import GpuThread

    with contextlib.closing(GpuThread()) as thread:
        with contextlib.suppress(StaleEngine):
            trial = try_on_gpu(Recogniser(bundle, backend=engines.load(thread, bundle, precision)))
            if trial.outcome == "passed":
                return trial
        try:
            thread.call(lambda: engines.build(bundle, precision))
        except NotBuilt as error:
            return Trial("tensorrt", precision, "not built", str(error))
        return try_on_gpu(Recogniser(bundle, backend=engines.load(thread, bundle, precision)))


def _main(bundle: str, name: str, cache: str, result: str) -> None:
    # If memory runs out, this is the process to kill.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    precision = cast(Precision, name)
    try:
        trial = _build_and_try(open_bundle(bundle), precision, Engines(Path(cache), find_gpu()))
    except GpuFault as fault:
        trial = Trial("tensorrt", precision, "crashed", str(fault))
    write_json(Path(result), trial)


if __name__ == "__main__":
    _main(*sys.argv[1:])
