"""The folder in which a daemon keeps what must outlive it. Every write is atomic."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs
from filelock import FileLock, Timeout

from edgeosr.bundle.manifest import DEFAULT_BUNDLE
from edgeosr.errors import InputError
from edgeosr.files import read_document, write_json
from edgeosr.openset.summary import Calibrated
from edgeosr.openset.thresholds import Thresholds
from edgeosr.runtime.status import Status

_BundleFile = Annotated[str, msgspec.Meta(pattern=r"^\w+\.eosr$")]


class State:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder).expanduser() if folder else platformdirs.user_state_path("edgeosr")
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder; --state names one")
        self._daemon_lock = FileLock(self.folder / "daemon.lock", thread_local=False)

    @property
    def cache(self) -> Path:
        """Kernels, engines and the results of trying them. All of it can be made again."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / "engines"

    def lend_cache(self, folder: Path) -> None:
        """Let a passing state folder use this one's engines, which take minutes to build."""
        self.cache.mkdir(exist_ok=True)
        State(folder).cache.symlink_to(self.cache.resolve())

    def installed(self) -> list[str]:
        """The files in bundles/ that have been installed, in order. The last is in force."""
        path = self.folder / "installed.json"
        return read_document(path, list[_BundleFile], "list of installed bundles") if path.exists() else []

    def bundle_name(self, installed: list[str] | None = None) -> str:
        """What `open_bundle` takes to open the bundle in force."""
        installed = self.installed() if installed is None else installed
        return str(self.folder / "bundles" / installed[-1]) if installed else DEFAULT_BUNDLE

    def note_installed(self, installed: list[str]) -> None:
        write_json(self.folder / "installed.json", installed)

    def installing(self) -> FileLock:
        return FileLock(self.cache.with_name("install.lock"))

    def _writing(self) -> FileLock:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / "write.lock")

    def claim(self) -> bool:
        """Become this folder's daemon, unless it has one."""
        with self._writing():
            try:
                self._daemon_lock.acquire(timeout=0)
            except Timeout:
                return False
        return True

    def release(self) -> None:
        self._daemon_lock.release()

    def next_boot(self) -> int:
        path = self.folder / "boot.json"
        with self._writing():
            boot = 1 + (read_document(path, int, "boot counter") if path.exists() else 0)
            write_json(path, boot)
        return boot

    def thresholds(self) -> Thresholds:
        """The newest version."""
        versions = [path for path in (self.folder / "thresholds").glob("*.json") if path.stem.isdecimal()]
        if not versions:
            return Thresholds()
        newest = max(versions, key=lambda path: int(path.stem))
        return msgspec.structs.replace(read_document(newest, Thresholds, "thresholds file"), version=int(newest.stem))

    def set_false_reject(self, rate: float, label: str | None) -> Thresholds:
        """Add a version with this rate for one class, or for all of them."""
        with self._writing():
            old = self.thresholds()
            new = Thresholds(
                version=old.version + 1,
                false_reject=rate if label is None else old.false_reject,
                by_label={} if label is None else old.by_label | {label: rate},
                time=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            )
            write_json(self.folder / "thresholds" / f"{new.version:06}.json", new)
        return new

    def calibrated(self) -> Calibrated | None:
        """The classes and table sizes of the bundle that ran last."""
        path = self.folder / "bundle.json"
        return read_document(path, Calibrated, "bundle summary") if path.exists() else None

    def note_bundle(self, calibrated: Calibrated) -> None:
        write_json(self.folder / "bundle.json", calibrated)

    def last_status(self) -> Status | None:
        """The status with which the last daemon ended, if it ended in order."""
        path = self.folder / "last-status.json"
        return read_document(path, Status, "status file") if path.exists() else None

    def note_status(self, status: Status) -> None:
        write_json(self.folder / "last-status.json", status)
