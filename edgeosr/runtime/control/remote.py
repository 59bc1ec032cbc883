"""A session with a sensor at the end of a link. Files go in pieces, and go on from where they stopped."""

import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from edgeosr.errors import InputError, printable
from edgeosr.field.commands import (
    MAX_FILE_BYTES,
    PIECE_BYTES,
    Command,
    Drop,
    Get,
    Have,
    Offer,
    Put,
    decode_answer,
    encode,
)
from edgeosr.field.transfers import Transfers, offer_of
from edgeosr.files import digest_of, read_document, write_json
from edgeosr.runtime.control.exchange import Exchange
from edgeosr.wire.control import Answer, Outcome

R = TypeVar("R")
# It is told the bytes done and the bytes in all.
OnProgress = Callable[[int, int], None]
_PASSES = 5


class RemoteSession:
    """`folder` holds the files that are on their way here."""

    def __init__(self, exchange: Exchange, folder: Path, on_progress: OnProgress) -> None:
        self._exchange, self._folder, self._on_progress = exchange, folder, on_progress
        self._arrivals = Transfers(folder / "files")

    def ask(self, command: Command[R]) -> R:
        ((_, answer),) = self._exchange.answers([encode(command)], command.repeatable)
        return self._read(answer, command.answer)

    def send(self, content: bytes) -> str:
        file = offer_of(content)
        # A sensor that restarts forgets the pieces that came early, so one pass may not be enough.
        for _ in range(_PASSES):
            if (have := self.ask(Have(file.digest))) >= file.size:
                return file.digest
            offsets = range(have, file.size, PIECE_BYTES)
            for _ in self._in_pieces((Put(file, at, content[at : at + PIECE_BYTES]) for at in offsets), have, file):
                pass
        raise InputError("the sensor keeps losing what it is sent; see its log")

    def fetch(self, command: Command[Offer]) -> bytes:
        """What the same command began to fetch is finished, since the sensor's pulses change all the time."""
        note, offer = self._folder / f"{digest_of(encode(command))}.json", None
        with contextlib.suppress(FileNotFoundError, InputError):
            offer = read_document(note, Offer, "note")
        if not offer or self.ask(Have(offer.digest)) != offer.size:
            write_json(note, offer := self.ask(command))
        content = self._download(offer)
        note.unlink()
        return content

    def _download(self, file: Offer) -> bytes:
        offsets = range(self._arrivals.have(file.digest), file.size, PIECE_BYTES)
        for index, piece in self._in_pieces((Get(file.digest, at) for at in offsets), offsets.start, file):
            self._arrivals.put(file, offsets[index], piece)
        content = self._arrivals.path(file.digest).read_bytes()
        self.ask(Drop(file.digest))
        self._arrivals.drop(file.digest)
        return content

    def _in_pieces(self, commands: Iterable[Command[Any]], done: int, file: Offer) -> Iterator[tuple[int, Any]]:
        for index, answer in self._exchange.answers(map(encode, commands), repeatable=True):
            yield index, self._read(answer, bytes | None)
            self._on_progress(done := min(done + PIECE_BYTES, file.size), file.size)

    def _read(self, answer: Answer, kind: Any) -> Any:
        if answer.outcome == Outcome.FAILED:
            raise InputError(printable(answer.body.decode(errors="replace")))
        packed = answer.body if answer.outcome == Outcome.DONE else self._download(decode_answer(answer.body, Offer))
        try:
            return decode_answer(zlib.decompressobj().decompress(packed, MAX_FILE_BYTES), kind)
        except zlib.error:
            raise InputError("the sensor's answer is damaged; run the command again") from None
