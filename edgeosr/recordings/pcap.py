"""The UDP datagrams in a pcap or pcapng file."""

import logging
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from edgeosr.errors import InputError

log = logging.getLogger(__name__)

# No link carries a larger packet, so a record that claims more is damage, and is not read into memory.
_MOST_RECORD_BYTES = 16 << 20
_UDP_HEADER_BYTES = 8


class _Bounded:
    """A file that remembers the last thing read, which shows where in it a packet lies."""

    def __init__(self, file: Any) -> None:
        self._file, self.last, self.seek, self.tell = file, b"", file.seek, file.tell

    def read(self, count: int) -> bytes:
        if not 0 <= count <= _MOST_RECORD_BYTES:
            raise ValueError("a record has an impossible length")
        self.last = self._file.read(count)
        return self.last


def udp_payloads(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each with its offset in the file. One that was not captured whole is counted, and told of at the end."""
    import dpkt

    def raw(frame: bytes) -> Any:
        return (dpkt.ip6.IP6 if frame[0] >> 4 == 6 else dpkt.ip.IP)(frame)

    loopback, ethernet = dpkt.loopback.Loopback, dpkt.ethernet.Ethernet
    links = {0: loopback, 1: ethernet, 108: loopback, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
    links |= dict.fromkeys((12, 101, 228, 229), raw)
    damage, partial = (dpkt.Error, ValueError, IndexError, struct.error), 0
    with path.open("rb") as opened:
        try:
            reader = dpkt.pcap.UniversalReader(file := _Bounded(opened))
        except damage:
            raise InputError(f"{path} is not a pcap or pcapng capture; save it again from Wireshark") from None
        if not (unpack := links.get(reader.datalink())):
            raise InputError(f"{path} is of link type {reader.datalink()}; capture on Ethernet, loopback or any")
        try:
            for _, frame in reader:
                if (udp := _udp_in(frame, unpack, dpkt.udp.UDP, damage)) is not None:
                    if len(udp.data) < udp.ulen - _UDP_HEADER_BYTES:
                        partial += 1
                    else:
                        yield file.tell() - len(file.last) + file.last.find(udp.data), udp.data
        except damage:
            log.warning("%s is cut short or damaged near byte %d, and was read only that far", path, file.tell())
    if partial:
        log.warning("%s: skipped %d datagrams that are fragmented or were not captured whole", path, partial)


def _udp_in(frame: bytes, unpack: Callable[[bytes], Any], udp: type, damage: tuple[type[Exception], ...]) -> Any:
    try:
        layer = unpack(frame)
    except damage:
        return None
    # The link's layer, then IP. Anything deeper is a tunnel, or an error that quotes a datagram.
    inner = getattr(layer, "data", None)
    return next((each for each in (inner, getattr(inner, "data", None)) if isinstance(each, udp)), None)
