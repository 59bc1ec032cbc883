"""Taking commands from the daemon's links, and sending back their answers."""

import contextlib
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address, udp_name
from edgeosr.runtime.control.gate import Gate
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLink, SerialLinks, listen_udp
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.wire.frames import BadFrame, Kind, Splitter, stuff, unseal, unstuff

_WAIT_S, _QUEUED = 0.5, 64


def _answer(gate: Gate, frame: bytes, link: str) -> bytes | None:
    with contextlib.suppress(BadFrame):
        kind, _, payload = unseal(frame)
        if kind == Kind.COMMAND:
            return gate.answer(payload, link)
    gate.count_damaged()
    return None


class Listeners:
    """The `--control` links, and every serial port that the daemon has anyway, unless it brings bare samples.

    `workers` has what a thread must do for each, by the link's name.
    """

    def __init__(self, counters: Counters, stack: ExitStack) -> None:
        self._counters, self._stack, self._stopped = counters, stack, threading.Event()
        self._from_input: Mailbox[bytes] = Mailbox(_QUEUED)
        self.workers: dict[str, Callable[[Gate], None]] = {}

    def take_from_input(self, frame: bytes) -> None:
        """For the thread that reads the input, which must never wait."""
        self._counters.commands_shed += not self._from_input.put(frame, wait=False)

    def open(
        self, source: Address, bare: bool, outputs: list[Address], control: list[Address], links: SerialLinks
    ) -> None:
        self._stack.callback(self._stopped.set)
        self._stack.callback(self._from_input.close)
        reading = links.open(source) if source.kind == "serial" else None
        for each in control:
            if not each.live or (bare and each.kind == "serial" and links.open(each) is reading):
                raise InputError(f"--control {each.text}: give udp://HOST:PORT, or a serial port with no bare samples")
            if each.kind == "udp":
                listener = self._stack.enter_context(listen_udp(each))
                self.workers[udp_name(listener)] = partial(self._serve_udp, listener)
        ports = {links.open(each): each for each in (source, *control, *outputs) if each.kind == "serial"}
        for link, address in ports.items():
            if not (bare and link is reading):
                lines = any(each.kind == "serial" and links.open(each) is link and not each.frames for each in outputs)
                name = f"serial://{address.place}"
                self.workers[name] = partial(self._serve_serial, link, name, link is reading, lines)

    def _serve_udp(self, listener: socket.socket, gate: Gate) -> None:
        while not self._stopped.is_set():
            # An unreachable sender, or the socket's closing, is no reason to fail.
            with contextlib.suppress(OSError, ValueError):
                if select.select([listener], [], [], _WAIT_S)[0]:
                    frame, sender = listener.recvfrom(1 << 16)
                    if answer := _answer(gate, frame, f"udp from {sender[0]}"):
                        listener.sendto(answer, sender)

    def _serve_serial(self, link: SerialLink, name: str, is_input: bool, lines: bool, gate: Gate) -> None:
        splitter = Splitter(b"\0")
        while not self._stopped.is_set():
            try:
                frames = (
                    [self._from_input.get()] if is_input else list(map(unstuff, splitter.split(link.read(_WAIT_S))))
                )
                for frame in frames:
                    if frame is not None and (answer := _answer(gate, frame, name)):
                        # Among JSON lines an answer is a line of its own, so that it spoils no report.
                        link.write_in_turn(stuff([answer]) + b"\n" * lines)
            except OSError:
                time.sleep(_WAIT_S)
