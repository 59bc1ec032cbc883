"""Receiving UDP in batches, with one system call for each."""

import ctypes
import errno
import mmap
import os
import select
import socket

import numpy as np

from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.screen import Screen
from edgeosr.runtime.sources.transports import WAIT_S, Pace

# Any datagram fits a slot, and only the pages that they touch take memory. The odd size spreads them over the cache.
_SLOTS, _SLOT_BYTES = 256, (1 << 16) + 64
_SO_RXQ_OVFL = 40

# Linux's msghdr, mmsghdr, and a cmsghdr with the count of drops.
_HEADER = np.dtype(
    {
        "names": ["name", "name_bytes", "parts", "part_count", "note", "note_bytes", "flags"],
        "formats": [np.uintp, np.uint32, np.uintp, np.uintp, np.uintp, np.uintp, np.int32],
    },
    align=True,
)
_MESSAGE = np.dtype([("header", _HEADER), ("size", np.uint32)], align=True)
_NOTE = np.dtype([("size", np.uintp), ("level", np.int32), ("type", np.int32), ("dropped", np.uint32)], align=True)

# It never waits, so it keeps the interpreter lock: getting that back from busy threads takes far longer than the call.
_recvmmsg = ctypes.PyDLL(None, use_errno=True).recvmmsg
_recvmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_void_p]


def _addresses(array: np.ndarray) -> np.ndarray:
    return array.ctypes.data + array.strides[0] * np.arange(len(array))


class UdpTransport:
    def __init__(self, listener: socket.socket, decoder: Screen, counters: Counters) -> None:
        self._descriptor, self._decoder, self._counters = listener.fileno(), decoder, counters
        # Each datagram then says how many the kernel has dropped before it.
        listener.setsockopt(socket.SOL_SOCKET, _SO_RXQ_OVFL, 1)
        slots = np.frombuffer(mmap.mmap(-1, _SLOTS * _SLOT_BYTES), np.uint8).reshape(_SLOTS, -1)
        self._slots = [slot.data for slot in slots]
        self._parts = np.column_stack([_addresses(slots), np.full(_SLOTS, _SLOT_BYTES)]).astype(np.uintp)
        messages, notes = np.zeros(_SLOTS, _MESSAGE), np.zeros(_SLOTS, _NOTE)
        header = messages["header"]
        header["parts"], header["part_count"], header["note"] = _addresses(self._parts), 1, _addresses(notes)
        self._messages, self._sizes = messages.ctypes.data, messages["size"]
        self._note_bytes, self._totals = header["note_bytes"], notes["dropped"]
        self._dropped, self._pace = 0, Pace()

    @property
    def trouble(self) -> str | None:
        return self._decoder.trouble

    def read(self) -> bool:
        self._pace.wait()
        if not (count := self._receive()) and select.select([self._descriptor], [], [], WAIT_S)[0]:
            count = self._receive()
        self._pace.note(full=count == _SLOTS)
        datagrams = [slot[:size] for slot, size in zip(self._slots, self._sizes[:count].tolist(), strict=False)]
        first = 0
        while first < count:
            total = self._totals[first]
            end = count if self._totals[count - 1] == total else first + int((self._totals[first:] != total).argmax())
            dropped, self._dropped = (int(total) - self._dropped) % (1 << 32), int(total)
            self._counters.datagrams_lost += dropped
            self._decoder.add_datagrams(datagrams[first:end], dropped)
            first = end
        return True

    def _receive(self) -> int:
        self._note_bytes.fill(_NOTE.itemsize)
        count = _recvmmsg(self._descriptor, self._messages, _SLOTS, socket.MSG_DONTWAIT, None)
        if count < 0 and (number := ctypes.get_errno()) not in (errno.EAGAIN, errno.EINTR):
            raise OSError(number, os.strerror(number))
        return max(count, 0)
