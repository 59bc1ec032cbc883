"""Reading bytes from a pipe, a socket or a serial port."""

import logging
import os
import select
import socket
import sys
import time
from typing import Protocol

from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLink
from edgeosr.runtime.sources.decoders import Decoder

log = logging.getLogger(__name__)

# One read gathers up to this much, for no longer than this, so that batches grow with the load.
_GATHER_BYTES = 1 << 20
_GATHER_S = 0.002
WAIT_S = 0.1
_SO_RXQ_OVFL = 40


class Transport(Protocol):
    def read_into(self, decoder: Decoder) -> bool:
        """Add what arrives within WAIT_S. Returns False at the end of the input."""


class PipeTransport:
    """Standard input, or a file that is read from start to end."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read_into(self, decoder: Decoder) -> bool:
        room, wait = _GATHER_BYTES, WAIT_S
        while room > 0 and select.select([self._descriptor], [], [], wait)[0]:
            if not (data := os.read(self._descriptor, room)):
                return False
            decoder.add(data)
            room, wait = room - len(data), 0
        return True


class UdpTransport:
    def __init__(self, listener: socket.socket, counters: Counters) -> None:
        self._socket, self._counters = listener, counters
        # Each datagram then says how many the kernel has dropped before it.
        listener.setsockopt(socket.SOL_SOCKET, _SO_RXQ_OVFL, 1)
        listener.setblocking(False)
        self._dropped = 0

    def read_into(self, decoder: Decoder) -> bool:
        if not select.select([self._socket], [], [], WAIT_S)[0]:
            return True
        room, deadline = _GATHER_BYTES, time.monotonic() + _GATHER_S
        receive, note_bytes = self._socket.recvmsg, socket.CMSG_SPACE(4)
        while room > 0:
            try:
                data, notes, _, _ = receive(1 << 16, note_bytes)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    break
                time.sleep(_GATHER_S / 2)  # Waking for every datagram would cost more than reading it.
                continue
            if notes and (total := int.from_bytes(notes[0][2], sys.byteorder)) != self._dropped:
                lost, self._dropped = (total - self._dropped) % (1 << 32), total
                self._counters.datagrams_lost += lost
                decoder.lose(lost * len(data))
            if data:
                decoder.add(data)
            room -= len(data) + 64
        return True


class SerialTransport:
    def __init__(self, link: SerialLink, counters: Counters) -> None:
        self._link, self._counters = link, counters
        self._failing = False

    def read_into(self, decoder: Decoder) -> bool:
        try:
            data = self._link.read(WAIT_S)
        except OSError as error:
            if not self._failing:
                log.warning("the serial input failed (%s); trying it again until it returns", error)
                self._counters.input_errors += 1
            self._failing = True
            time.sleep(WAIT_S)
            return True
        self._failing = False
        if data:
            decoder.add(data)
        return True
