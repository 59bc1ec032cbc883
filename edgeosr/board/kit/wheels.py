"""Wheels for another machine: our own, and all that it needs there."""

import base64
import email.message
import hashlib
import subprocess
import sys
import zipfile
from importlib import metadata, resources
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from edgeosr.errors import InputError
from edgeosr.files import shipped_folder

_OLDEST_GLIBC_MINOR = 17
_ROUNDS = 5


class Platform(NamedTuple):
    python: str
    machine: str
    glibc: str

    def pip_options(self) -> list[str]:
        minors = range(int(self.glibc.split(".")[1]), _OLDEST_GLIBC_MINOR - 1, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
        return [
            "--only-binary=:all:",
            f"--python-version={self.python}",
            *(f"--platform={tag}_{self.machine}" for tag in tags),
        ]

    def markers(self, extra: str) -> dict[str, str]:
        linux = {
            "sys_platform": "linux",
            "platform_system": "Linux",
            "os_name": "posix",
            "platform_machine": self.machine,
        }
        return linux | {"python_version": self.python, "python_full_version": f"{self.python}.0", "extra": extra}


def pip(*arguments: str | Path) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise InputError(
            f"pip could not gather the kit ({cause}); this machine needs pip, and a way to reach its index"
        )


def write_own_wheel(folder: Path) -> Path:
    """From the files that are running, so that the board gets just what made its bundle."""
    ours, package = metadata.distribution("edgeosr"), Path(str(resources.files("edgeosr")))
    roots = {"edgeosr": package} | {f"edgeosr/{name}": shipped_folder(name) for name in ("calibration", "targets")}
    members = {
        f"{name}/{path.relative_to(root)}": path.read_bytes()
        for name, root in roots.items()
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    info = f"edgeosr-{ours.version}.dist-info"
    members |= {
        f"{info}/{name}": (ours.read_text(name) or "").encode() for name in ("METADATA", "WHEEL", "entry_points.txt")
    }
    digests = {
        name: base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        for name, content in members.items()
    }
    record = "".join(f"{name},sha256={digests[name].decode()},{len(content)}\n" for name, content in members.items())
    path = folder / f"edgeosr-{ours.version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in (members | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n".encode()}).items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def _metadata(wheel: Path) -> email.message.Message:
    with zipfile.ZipFile(wheel) as archive:
        name = next(
            each for each in archive.namelist() if each.count("/") == 1 and each.endswith(".dist-info/METADATA")
        )
        return email.message_from_bytes(archive.read(name))


def unmet(folder: Path, wanted: list[str], platform: Platform) -> list[str]:
    """What these requirements need on that platform, and no wheel in the folder gives."""
    wheels = {canonicalize_name(each["Name"]): each for each in map(_metadata, folder.glob("*.whl"))}
    waiting, seen, missing = [Requirement(each) for each in wanted], set(), []
    while waiting:
        need = waiting.pop()
        need.marker = None
        if need in seen:
            continue
        seen.add(need)
        wheel = wheels.get(canonicalize_name(need.name))
        if wheel is None or not need.specifier.contains(wheel["Version"], prereleases=True):
            missing.append(str(need))
            continue
        for further in map(Requirement, wheel.get_all("Requires-Dist", [])):
            if not further.marker or any(
                further.marker.evaluate(platform.markers(extra)) for extra in ("", *need.extras)
            ):
                waiting.append(further)
    return missing


def gather_wheels(folder: Path, more: list[str], platform: Platform) -> None:
    """Pip judges a dependency's markers by the Python that runs it, so what only the board's needs is added here."""
    folder.mkdir()
    own, added = write_own_wheel(folder), list(more)
    for _ in range(_ROUNDS):
        pip("download", "--dest", folder, *platform.pip_options(), own, *added)
        if not (missing := unmet(folder, ["edgeosr", *more], platform)):
            return
        added += missing
        for wheel in set(folder.iterdir()) - {own}:
            wheel.unlink()
    raise InputError(f"no set of wheels for Python {platform.python} on {platform.machine} meets {', '.join(missing)}")
