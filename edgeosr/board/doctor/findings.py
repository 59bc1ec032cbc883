"""What a check says, and the way that checks run code which may crash."""

import subprocess
import sys
from typing import Literal

from msgspec import Struct

from edgeosr.selection.records import last_line

_PROBE_S = 300


class Finding(Struct, frozen=True):
    """After a `failure`, something that this machine should do does not work."""

    check: str
    status: Literal["ok", "note", "warning", "failure"]
    found: str
    fix: str | None = None


def probe(*arguments: str) -> subprocess.CompletedProcess[str]:
    """This Python, in a process of its own."""
    command = [sys.executable, *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_PROBE_S)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"it did not end in {_PROBE_S} seconds")


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    return last_line(done.stderr) or f"it ended with code {done.returncode}"
