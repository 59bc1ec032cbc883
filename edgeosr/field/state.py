"""The folder in which a daemon keeps what must outlive it. Every write is atomic."""

import os
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
from filelock import FileLock, Timeout
from msgspec import Struct

from edgeosr.bundle.manifest import DEFAULT_BUNDLE
from edgeosr.errors import InputError
from edgeosr.files import digest_of, read_document, write_atomically, write_json
from edgeosr.openset.thresholds import Thresholds
from edgeosr.wire.emitters import Remembered
from edgeosr.wire.status import Status


def utc_text(moment: datetime) -> str:
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Installs(Struct, frozen=True, forbid_unknown_fields=True):
    """The files in bundles/ that have been installed, in order. The last is in force.

    Until it has been seen to run, `trial_starts` counts the daemons that have started with it.
    `reverted` says why the one after it was given up.
    """

    format: Literal[1] = 1
    bundles: list[Annotated[str, msgspec.Meta(pattern=r"^\w+\.eosr$")]] = []
    trial_starts: int | None = None
    reverted: str | None = None


class Retuning(Struct, frozen=True, forbid_unknown_fields=True):
    """What `edgeosr tune` said, and the options that it overruled, once a daemon has taken it up."""

    format: Literal[1] = 1
    values: dict[Annotated[str, msgspec.Meta(pattern="^(frequency|rate)$")], float] = {}
    options: dict[str, float | None] = {}


class State:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder).expanduser() if folder else platformdirs.user_state_path("edgeosr")
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder; --state names one")
        self._daemon_lock = FileLock(self.folder / "daemon.lock", thread_local=False)

    def made(self, name: str) -> Path:
        """The path of that name in the folder, which then exists and is its owner's alone."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / name

    @property
    def cache(self) -> Path:
        """Kernels, engines and the results of trying them. All of it can be made again."""
        return self.made("engines")

    def lend_cache(self, folder: Path) -> None:
        """Let a passing state folder use this one's engines, which take minutes to build."""
        self.cache.mkdir(exist_ok=True)
        State(folder).cache.symlink_to(self.cache.resolve())

    def installs(self) -> Installs:
        path = self.folder / "installed.json"
        return read_document(path, Installs, "list of installed bundles") if path.exists() else Installs()

    def note_installs(self, installs: Installs) -> None:
        write_json(self.made("installed.json"), installs)

    def bundle_name(self, bundles: list[str] | None = None) -> str:
        """What `open_bundle` takes to open the bundle in force."""
        bundles = self.installs().bundles if bundles is None else bundles
        return str(self.folder / "bundles" / bundles[-1]) if bundles else DEFAULT_BUNDLE

    def named_bundle(self) -> str | None:
        """The one that the last daemon was told to run, unless another has been installed since."""
        path = self.folder / "named-bundle.json"
        return read_document(path, str, "bundle name") if path.exists() else None

    def note_named_bundle(self, name: str | None) -> None:
        if name is None:
            self.made("named-bundle.json").unlink(missing_ok=True)
        elif name != self.named_bundle():
            write_json(self.made("named-bundle.json"), name)

    def retuning(self) -> Retuning:
        path = self.folder / "tuning.json"
        return read_document(path, Retuning, "saved tuning") if path.exists() else Retuning()

    def note_retuning(self, retuning: Retuning) -> None:
        if retuning.values:
            write_json(self.made("tuning.json"), retuning)
        else:
            (self.folder / "tuning.json").unlink(missing_ok=True)

    def writing(self) -> FileLock:
        """Held by a daemon while it starts, and by a command that finds no daemon."""
        return FileLock(self.made("write.lock"))

    def claim(self) -> bool:
        """Become this folder's daemon, unless it has one. Call it while `writing`."""
        try:
            self._daemon_lock.acquire(timeout=0)
        except Timeout:
            return False
        for name in ("bundles", "thresholds", "taught"):
            for left_by_a_kill in (self.folder / name).glob(".*.partial"):
                left_by_a_kill.unlink()
        return True

    def release(self) -> None:
        self._daemon_lock.release()

    def next_boot(self) -> int:
        """Call it while `writing`."""
        path = self.folder / "boot.json"
        boot = 1 + (read_document(path, int, "boot counter") if path.exists() else 0)
        write_json(path, boot)
        return boot

    def versions(self) -> list[int]:
        folder = self.folder / "thresholds"
        names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - Paths take ten times as long.
        return [0, *sorted(int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdecimal())]

    def thresholds(self, version: int | None = None) -> Thresholds:
        """That version, or the newest."""
        if not (version := self.versions()[-1] if version is None else version):
            return Thresholds()
        if not (path := self._version_path(version)).exists():
            raise InputError(f"there is no version {version}; `edgeosr thresholds history` lists them")
        return msgspec.structs.replace(read_document(path, Thresholds, "thresholds file"), version=version)

    def add_version(self, thresholds: Thresholds) -> None:
        write_json(self._version_path(thresholds.version), thresholds)

    def _version_path(self, version: int) -> Path:
        return self.folder / "thresholds" / f"{version:06}.json"

    def taught(self, digest: str) -> Path:
        return self.folder / "taught" / f"{digest}.eosp"

    def add_taught(self, content: bytes) -> None:
        write_atomically(self.taught(digest_of(content)), content)

    def emitters(self, live: bool | None = None) -> Remembered:
        """Those heard live, or in the last recording; or whichever came later."""
        paths = [self._emitters_path(each) for each in ((True, False) if live is None else (live,))]
        path = max(filter(Path.exists, paths), key=lambda each: each.stat().st_mtime_ns, default=None)
        return read_document(path, Remembered, "list of emitters") if path else Remembered()

    def note_emitters(self, remembered: Remembered, live: bool) -> None:
        write_atomically(self._emitters_path(live), msgspec.json.encode(remembered))

    def _emitters_path(self, live: bool) -> Path:
        return self.folder / ("emitters.json" if live else "recorded-emitters.json")

    def last_status(self) -> Status | None:
        """The status with which the last daemon ended, if it ended in order."""
        path = self.folder / "last-status.json"
        return read_document(path, Status, "status file") if path.exists() else None

    def note_status(self, status: Status) -> None:
        write_json(self.folder / "last-status.json", status)
