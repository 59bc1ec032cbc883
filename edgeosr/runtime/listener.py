"""Reading a daemon's records back, as JSON lines or frames."""

import logging
import os
import select
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from edgeosr.errors import InputError
from edgeosr.runtime.address import Address
from edgeosr.runtime.links import SerialLink, listen_udp, open_stream
from edgeosr.runtime.outputs.broker_address import BrokerAddress
from edgeosr.wire.frames import MAGIC, BadFrame, Splitter, unstuff
from edgeosr.wire.record_frames import from_frame
from edgeosr.wire.records import from_line

log = logging.getLogger(__name__)

_WAIT_S, _REMEMBERED = 0.1, 50_000


class Listener:
    """A datagram shows its own encoding. A byte stream is JSON lines unless its address says frames."""

    def __init__(self, address: Address, stack: ExitStack) -> None:
        self._address = address
        self.skipped = 0
        self._seen: OrderedDict[str, None] = OrderedDict()
        if address.kind == "udp":
            self._socket = stack.enter_context(listen_udp(address))
            self.port = self._socket.getsockname()[1]
        elif isinstance(address, BrokerAddress):
            from edgeosr.runtime.outputs.broker import Broker

            self._broker, self._topics = Broker(address), f"{address.topic}/#"
            stack.callback(self._broker.disconnect)
            try:
                self._subscribe()
            except OSError as error:
                raise InputError(f"cannot listen to {address.text}: {error}") from None
        elif address.kind == "serial":
            self._link = SerialLink(address)
            stack.callback(self._link.close)
        else:
            self._descriptor = open_stream(address, stack)

    def _datagrams(self) -> Iterator[list[tuple[bytes, bool]]]:
        while True:
            ready = select.select([self._socket], [], [], _WAIT_S)[0]
            yield [(data := self._socket.recv(1 << 16), data.startswith(MAGIC))] if ready else []

    def _subscribe(self) -> None:
        if self._broker.connect():
            self._broker.subscribe(self._topics)

    def _messages(self) -> Iterator[list[tuple[bytes, bool]]]:
        while True:
            was_connected = self._broker.connected
            try:
                self._subscribe()
                self._broker.poll(0 if self._broker.received else _WAIT_S)
            except OSError as error:
                if was_connected:
                    log.warning("%s: %s; reports are missed until it is back", self._address.text, error)
                time.sleep(_WAIT_S)
            lines = b"\n".join(self._broker.received).splitlines()
            self._broker.received.clear()
            yield [(line, False) for line in lines]

    def _pieces(self) -> Iterator[list[tuple[bytes, bool]]]:
        frames, live = self._address.frames, self._address.live
        splitter = Splitter(b"\0" if frames else b"\n")
        ending = False
        while not ending:
            data = self._link.read(_WAIT_S) if live else os.read(self._descriptor, 1 << 20)
            ending = not data and not live
            yield [(unstuff(piece) if frames else piece, frames) for piece in splitter.split(data, ending)]

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        """The records that have arrived; an empty list after a moment in which none did."""
        for pieces in {"udp": self._datagrams, "mqtt": self._messages}.get(self._address.kind, self._pieces)():
            records = []
            for piece, is_frame in pieces:
                try:
                    records.append(from_frame(piece) if is_frame else from_line(piece))
                except BadFrame:
                    self.skipped += bool(is_frame or piece.strip())
            yield [each for each in records if not self._is_repeat(each)]

    def _is_repeat(self, record: dict[str, Any]) -> bool:
        """Events and summaries may come twice after an outage."""
        if not self._address.live or record.get("type") not in ("event", "emitter"):
            return False
        # The time tells a sensor whose state was wiped, and whose numbers began again.
        if (key := str([record.get(name) for name in ("sensor", "boot", "seq", "time")])) in self._seen:
            return True
        self._seen[key] = None
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        return False
