"""The time and memory of one `edgeosr` command, from its start to its exit."""

import contextlib
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

from edgeosr.errors import InputError

_POLL_S = 0.01


def time_command(arguments: list[str]) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    peak_kb, started = 0, time.perf_counter()
    command = [sys.executable, "-m", "edgeosr", *arguments]
    with TemporaryFile("w+") as log, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as child:
        while child.poll() is None:
            # Not from wait4, whose figure for a child starts at its parent's size.
            with contextlib.suppress(OSError):
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                    peak_kb = int(found[1])
            time.sleep(_POLL_S)
        seconds = time.perf_counter() - started
        if child.returncode:
            log.seek(0)
            raise InputError(f"the timed command failed: {log.read().strip()}")
    return seconds, peak_kb * 1024 / 1e6
