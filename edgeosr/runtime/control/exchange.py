"""Getting signed requests answered over a link that is slow and loses frames."""

import itertools
import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edgeosr.errors import InputError
from edgeosr.field.commands import PIECE_BYTES, encode
from edgeosr.field.keys import Signer
from edgeosr.field.transfers import PIECES_AHEAD
from edgeosr.runtime.control.channels import Channel
from edgeosr.wire.control import EPOCH_BYTES, Answer, Outcome, Request, command_frame
from edgeosr.wire.frames import MAX_FRAME

# Requests at once: too few to crowd reports out of a network; and on a line, whose buffers may be full of reports
# ahead of any answer, as many as it carries in this time.
_NETWORK_WINDOW, _LINE_WINDOW, _WINDOW_S = 16, 48, 8.0
_ROOM = MAX_FRAME - 512
_RETRY_S, _GIVE_UP_S, _REFUSED_S, _POLL_S = 0.4, 20.0, 2.0, 0.02
# What a serial driver may hold ahead of an answer.
_BUFFERED_BYTES = 8 * PIECE_BYTES


@dataclass
class _Pending:
    """`order` and `sent_at` are those of its latest attempt."""

    index: int
    body: bytes
    attempt: int = -1
    order: int = 0
    sent_at: float = 0.0


class Exchange:
    def __init__(self, channel: Channel, name: str, sensor: str, signer: Signer) -> None:
        self._channel, self._name, self._sensor, self._signer = channel, name, sensor, signer
        self._token, self._refusal = b"", b""
        self._orders = itertools.count(1)
        self._round_trip_s, self._window = 0.0, _NETWORK_WINDOW
        if channel.byte_s:
            self._window = min(1 + int(_WINDOW_S / channel.byte_s / PIECE_BYTES), _LINE_WINDOW)

    def answers(self, bodies: Iterable[bytes], repeatable: bool) -> Iterator[tuple[int, Answer]]:
        """Each body's index and its last answer, as they come."""
        if not self._token:
            list(self._exchange([b""], repeatable=True))
        return self._exchange(bodies, repeatable)

    def _exchange(self, bodies: Iterable[bytes], repeatable: bool) -> Iterator[tuple[int, Answer]]:
        waiting, flying = enumerate(bodies), dict[bytes, _Pending]()
        upcoming, heard = next(waiting, None), time.monotonic()
        while upcoming or flying:
            oldest = min((each.index for each in flying.values()), default=upcoming[0] if upcoming else 0)
            if upcoming and len(flying) < self._window and upcoming[0] - oldest < PIECES_AHEAD:
                flying[name := secrets.token_bytes(8)] = _Pending(*upcoming)
                self._send(name, flying[name])
                upcoming = next(waiting, None)
                continue
            for answer in (answers := self._channel.receive(_POLL_S)):
                if not (pending := flying.get(answer.id)):
                    continue
                if answer.outcome == Outcome.REFUSED:  # On a shared line, another sensor may yet answer.
                    self._refusal = answer.body
                    continue
                heard = time.monotonic()
                self._take_token(answer.token, repeatable)
                if answer.attempt == pending.attempt:
                    self._note_arrival(pending, flying)
                    if answer.outcome == Outcome.STALE:
                        self._send(answer.id, pending)
                if answer.outcome not in (Outcome.STALE, Outcome.BUSY):
                    del flying[answer.id]
                    yield pending.index, answer
            if not answers or self._refusal:
                self._mind_silence(flying, heard)

    def _send(self, name: bytes, pending: _Pending) -> None:
        if len(pending.body) > _ROOM:
            raise InputError("that command is too long for a link; name fewer pulses, or ranges such as 40-60")
        pending.attempt, pending.order = pending.attempt + 1, next(self._orders)
        signed = encode(Request(self._sensor, self._token, name, pending.attempt, pending.body))
        self._channel.send(command_frame(self._signer.sign(b"edgeosr command\0", signed), signed))
        pending.sent_at = time.monotonic()

    def _take_token(self, token: bytes, repeatable: bool) -> None:
        if not repeatable and token[:EPOCH_BYTES] != self._token[:EPOCH_BYTES]:
            self._token = token
            raise InputError(
                f"{self._sensor} restarted, and may or may not have done that; see `edgeosr thresholds history`"
            )
        self._token, self._refusal = token, b""

    def _note_arrival(self, answered: _Pending, flying: dict[bytes, _Pending]) -> None:
        """A link keeps its order, so what was sent before this and has no answer is lost."""
        self._round_trip_s += (time.monotonic() - answered.sent_at - self._round_trip_s) / 4
        for name, pending in flying.items():
            if pending.order < answered.order:
                self._send(name, pending)

    def _mind_silence(self, flying: dict[bytes, _Pending], heard: float) -> None:
        if not flying:
            return
        name, newest = max(flying.items(), key=lambda each: each[1].order)
        now, on_line_s = time.monotonic(), (_BUFFERED_BYTES + len(newest.body)) * self._channel.byte_s
        retry_s = _RETRY_S + max(2 * self._round_trip_s, on_line_s)
        if self._refusal and now - heard > _REFUSED_S:
            if self._refusal == b"sensor":
                raise InputError(
                    f"the sensor at {self._name} is not {self._sensor!r}; --sensor is the name in its reports"
                )
            raise InputError(
                f"the sensor at {self._name} does not have key {self._signer.id}; install it, or give --key"
            )
        if now - heard > max(_GIVE_UP_S, 6 * retry_s):
            raise InputError(
                f"no answer from {self._name}; check the link, that the daemon listens there, and that it has a key. "
                "A transfer goes on from here if you run the command again"
            )
        if now - max(heard, newest.sent_at) > retry_s:
            self._send(name, newest)
