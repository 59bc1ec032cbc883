"""Whether a serial port can be used. It is never opened, since that resets some receivers."""

import contextlib
import getpass
import grp
import os
import stat
from pathlib import Path

from edgeosr.board.doctor.findings import Finding
from edgeosr.runtime.address import is_console


def usual_ports() -> list[str]:
    return [str(path) for kind in ("THS", "USB", "ACM") for path in sorted(Path("/dev").glob(f"tty{kind}*"))]


def _holders(port: Path) -> set[int]:
    """Other users' processes show only if they have locked the port, or if this is run as root."""
    found, facts = set(), port.stat()
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if link.readlink() == port:
                found.add(int(link.parts[2]))
    locked = f"{os.major(facts.st_dev):02x}:{os.minor(facts.st_dev):02x}:{facts.st_ino}"
    with contextlib.suppress(OSError):
        locks = map(str.split, Path("/proc/locks").read_text().splitlines())
        found |= {int(fields[fields.index(locked) - 1]) for fields in locks if locked in fields}
    return found


def _named(pid: int) -> str:
    with contextlib.suppress(OSError):
        return f"{Path(f'/proc/{pid}/comm').read_text().strip()} (process {pid})"
    return f"process {pid}"


def _group(port: Path) -> str:
    with contextlib.suppress(KeyError):
        return grp.getgrgid(port.stat().st_gid).gr_name
    return str(port.stat().st_gid)


def check_port(name: str, daemon_pid: int | None, needed: bool) -> Finding:
    port = Path(name).resolve()

    def unusable(found: str, fix: str) -> Finding:
        return Finding(name, "failure" if needed else "note", found, fix)

    if is_console(name):
        return unusable(
            "it is the board's console", "use /dev/ttyTHS1, which is header pins 8 and 10, or a USB adapter"
        )
    if not (port.exists() and stat.S_ISCHR(port.stat().st_mode)):
        return unusable(
            "there is no such port", f"check the cable; the ports here are: {', '.join(usual_ports()) or 'none'}"
        )
    holders = _holders(port)
    if others := ", ".join(map(_named, sorted(holders - {daemon_pid}))):
        getty = "getty" in others
        return unusable(
            f"it is held by {others}",
            "sudo systemctl disable --now nvgetty, or its serial-getty@ unit" if getty else "stop that program",
        )
    if holders:
        return Finding(name, "ok", "the daemon has it open")
    if not os.access(port, os.R_OK | os.W_OK):
        return unusable(
            "this user may not open it", f"sudo usermod -aG {_group(port)} {getpass.getuser()}, and log in again"
        )
    return Finding(name, "ok", "it is free, and this user may open it")
