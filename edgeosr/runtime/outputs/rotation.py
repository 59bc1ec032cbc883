"""The earlier parts of a report file, and the cap on their size."""

import logging
import math
import re
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

_PARTS = 10


class Rotation(NamedTuple):
    """The file and its parts hold `cap` bytes in all. Unless it is `deleting`, the file is only divided."""

    cap: float = math.inf
    deleting: bool = False

    @property
    def part_bytes(self) -> float:
        return self.cap / _PARTS

    def set_aside(self, path: Path, ours: bool) -> None:
        """A file that is not `ours` gets a name that is never deleted."""
        mark = "edgeosr" if ours else "kept"
        parts = _numbered(path, mark)
        number = max(parts, default=0) + 1
        parts[number] = path.rename(path.with_name(f"{path.stem}.{mark}-{number:06}{path.suffix}"))
        if not ours:
            log.info("%s held other data, so it is now %s, which the cap leaves alone", path, parts[number].name)
        elif self.deleting:
            self._trim(list(parts.values()))
        else:
            log.info("the reports so far are now in %s; only a live daemon deletes any", parts[number])

    def _trim(self, parts: list[Path]) -> None:
        sizes = [part.stat().st_size for part in parts]
        excess = sum(sizes) + self.part_bytes - self.cap
        for part, size in zip(parts, sizes, strict=True):
            if excess > 0:
                part.unlink(missing_ok=True)
                excess -= size
                log.info("deleted %s, %d bytes of the oldest reports, to stay under %g MB", part, size, self.cap / 1e6)


def _numbered(path: Path, mark: str) -> dict[int, Path]:
    """The oldest first."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.{mark}-([0-9]{{6,}}){re.escape(path.suffix)}")
    found = ((int(match[1]), each) for each in path.parent.iterdir() if (match := pattern.fullmatch(each.name)))
    return dict(sorted(found))
