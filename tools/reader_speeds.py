"""CPU time and peak memory of reading a whole recording in each format, beside a plain read of the same file.

python tools/reader_speeds.py [PART OF A FILE'S NAME]...
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgeosr.recordings.opening import open_recording

SIZES = (2_000_000, 20_000_000)


def measure(name: str) -> tuple[float, float, float]:
    """Milliseconds for the plain read and for ours, and this process's peak in megabytes."""
    if name.endswith(("73.mat", ".h5")):
        import h5py  # noqa: F401 - Importing is not reading.

    began = time.process_time()
    with Path(name.replace(".sigmf-meta", ".sigmf-data")).open("rb") as file:
        while file.read(4 << 20):
            pass
    between = time.process_time()
    for _ in open_recording(Path(name)).chunks():
        pass
    ended, peak_kb = time.process_time(), re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return 1e3 * (between - began), 1e3 * (ended - between), int(peak_kb) / 1e3


def main() -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from saving import WRITERS

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    noise = (100 * np.random.default_rng(0).standard_normal((max(SIZES), 2), np.float32)).astype("<i2")
    print("File", *(f"{size:,} samples: plain ms, ours ms, peak MB" for size in SIZES), sep=" | ")
    for name in (name for name in WRITERS if any(part in name for part in sys.argv[1:] or [""])):
        figures = []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as fresh:
                WRITERS[name](path := f"{folder}/{name}", noise[:size])
                figures.append(", ".join(f"{each:.0f}" for each in fresh.apply(measure, (path,))))
        print(name, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
