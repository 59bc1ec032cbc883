"""Files on their way to or from a sensor. Each is known by its digest, and goes on from where it stopped."""

import contextlib
import threading
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.field.commands import MAX_FILE_BYTES, PIECE_BYTES, Offer
from edgeosr.files import digest_of, write_atomically

# A sender goes no further than this past a piece that has not arrived.
PIECES_AHEAD = 256
# Files that nobody came back for make way.
_MOST_FILES, _MOST_BYTES = 16, 1 << 30


def offer_of(content: bytes) -> Offer:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"that is over the {MAX_FILE_BYTES >> 20} MB that can be transferred")
    return Offer(digest_of(content), len(content))


class Transfers:
    """A file in progress holds only its unbroken start, so its size says where to go on."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._early: dict[tuple[str, int], bytes] = {}

    def path(self, digest: str) -> Path:
        if not (path := self._folder / digest).is_file():
            raise InputError("the file that was to be transferred is no longer there; run the command again")
        return path

    def add(self, content: bytes) -> Offer:
        offer = offer_of(content)
        with self._lock:
            self._make_room(offer.size)
            write_atomically(self._folder / offer.digest, content)
        return offer

    def have(self, digest: str) -> int:
        for path in (self._partial(digest), self._folder / digest):
            with contextlib.suppress(FileNotFoundError):
                return path.stat().st_size
        return 0

    def get(self, digest: str, offset: int) -> bytes:
        with self.path(digest).open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(PIECE_BYTES)

    def put(self, file: Offer, offset: int, piece: bytes) -> None:
        with self._lock:
            if offset < (size := self.have(file.digest)) or size >= file.size or not piece:
                return
            self._early[file.digest, offset] = piece
            if len(self._early) > 4 * PIECES_AHEAD:
                del self._early[next(iter(self._early))]
            if offset > size:
                return
            if not size:
                self._make_room(file.size)
            with self._partial(file.digest).open("ab") as partial:
                while following := self._early.pop((file.digest, size), None):
                    size += partial.write(following)
            if size >= file.size:
                self._finish(file.digest)

    def drop(self, digest: str) -> None:
        for path in (self._folder / digest, self._partial(digest)):
            path.unlink(missing_ok=True)

    def _partial(self, digest: str) -> Path:
        return self._folder / f"{digest}.partial"

    def _finish(self, digest: str) -> None:
        if digest_of(self._partial(digest).read_bytes()) != digest:
            self.drop(digest)
            raise InputError("the file arrived damaged, perhaps by a power cut; run the command again")
        self._partial(digest).replace(self._folder / digest)

    def _make_room(self, size: int) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = sorted(((path.stat(), path) for path in self._folder.iterdir()), key=lambda each: -each[0].st_mtime)
        for place, (facts, path) in enumerate(held, 1):
            if place >= _MOST_FILES or (size := size + facts.st_size) > _MOST_BYTES:
                path.unlink()
