"""Deciding whether a command from a link is carried out, once.

No clock is trusted and nothing is stored. Every answer brings a token, which only this run of the daemon can make,
and which says when it did. A command must be signed with a recent one, from after the last command that was accepted.
So a recording of a command is void once it or any later one is carried out, and after a restart.
"""

import contextlib
import hmac
import secrets
import threading
import time
import zlib
from collections import OrderedDict
from concurrent.futures import Future, TimeoutError
from functools import partial
from typing import Any

from edgeosr.errors import InputError
from edgeosr.field.commands import PIECE_BYTES, Command, decode_command
from edgeosr.field.desk import Desk
from edgeosr.runtime.control.local import carry_out
from edgeosr.runtime.counters import Counters
from edgeosr.wire.control import EPOCH_BYTES, Answer, Outcome, Request, answer_frame, read_command
from edgeosr.wire.frames import BadFrame

_FRESH_NS = 120 * 10**9
_STAMP_BYTES, _SEAL_BYTES = 8, 12
# How many requests are remembered, so that a sender whose answer was lost gets it again.
_REMEMBERED_COMMANDS, _REMEMBERED_ATTEMPTS = 256, 4096
_QUICK_S = 0.2
# A piece of a file that did not shrink, and no more, so that an answer fits an Ethernet frame.
_ANSWER_BYTES = PIECE_BYTES + 64
_Result = tuple[Outcome, bytes]


def _remember(recent: OrderedDict, key: bytes, value: object, most: int) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > most:
        recent.popitem(last=False)


class Gate:
    """Every link shares one, so that a command cannot be played again over another."""

    def __init__(self, sensor: str, desk: Desk, counters: Counters) -> None:
        self._sensor, self._desk, self._counters = sensor, desk, counters
        self._epoch, self._secret = secrets.token_bytes(EPOCH_BYTES), secrets.token_bytes(32)
        self._last_accepted_ns = 0
        self._attempts: OrderedDict[bytes, int] = OrderedDict()
        self._results: OrderedDict[bytes, Future[_Result]] = OrderedDict()
        self._lock = threading.Lock()

    def count_damaged(self) -> None:
        with self._lock:
            self._counters.commands_damaged += 1

    def answer(self, payload: bytes, link: str) -> bytes | None:
        """The frame to send back, if any. A refusal is shorter than what was refused."""
        with self._lock:
            try:
                signature, signed, request = read_command(payload)
            except BadFrame:
                self._counters.commands_unsigned += 1
                return None
            key = self._desk.keyring.signer(b"edgeosr command\0", signed, signature)
            if not key or request.sensor != self._sensor:
                self._counters.commands_unsigned += not key
                self._counters.commands_misaddressed += bool(key)
                refusal = Answer(request.id, request.attempt, Outcome.REFUSED, b"", b"sensor" if key else b"key")
                return answer_frame(refusal) if self._desk.keyring.ids else None
            if request.attempt <= self._attempts.get(request.id, -1):
                self._counters.commands_replayed += 1
                return None
            _remember(self._attempts, request.id, request.attempt, _REMEMBERED_ATTEMPTS)
            pending = self._results.get(request.id) or self._admit(request, key, link)
        result = pending if isinstance(pending, tuple) else (Outcome.BUSY, b"")
        if isinstance(pending, Future):
            with contextlib.suppress(TimeoutError):
                result = pending.result(_QUICK_S)
        return answer_frame(Answer(request.id, request.attempt, result[0], self._token(time.monotonic_ns()), result[1]))

    def _token(self, stamp_ns: int) -> bytes:
        stamp = stamp_ns.to_bytes(_STAMP_BYTES, "little")
        return self._epoch + stamp + hmac.digest(self._secret, stamp, "sha256")[:_SEAL_BYTES]

    def _admit(self, request: Request, key: str, link: str) -> _Result | Future[_Result]:
        if not request.body:
            return Outcome.DONE, b""
        stamp_ns = int.from_bytes(request.token[EPOCH_BYTES:][:_STAMP_BYTES], "little")
        oldest_ns = max(self._last_accepted_ns, time.monotonic_ns() - _FRESH_NS)
        if stamp_ns <= oldest_ns or not hmac.compare_digest(request.token, self._token(stamp_ns)):
            self._counters.commands_replayed += 1
            return Outcome.STALE, b""
        try:
            command = decode_command(request.body)
        except InputError as error:
            return Outcome.FAILED, str(error).encode()
        work = partial(self._carry_out, command, f"key {key} over {link}", key)
        if command.repeatable:
            return work()
        self._last_accepted_ns = time.monotonic_ns()
        self._counters.commands_accepted += 1
        result: Future[_Result] = Future()
        _remember(self._results, request.id, result, _REMEMBERED_COMMANDS)
        threading.Thread(target=lambda: result.set_result(work()), name="command", daemon=True).start()
        return result

    def _carry_out(self, command: Command[Any], origin: str, key: str) -> _Result:
        done, body = carry_out(lambda: self._desk.do(command, origin, key))
        if done and len(body := zlib.compress(body)) > _ANSWER_BYTES:
            done, body = carry_out(partial(self._desk.transfers.add, body))
            return Outcome.LARGE if done else Outcome.FAILED, body
        return Outcome.DONE if done else Outcome.FAILED, body
