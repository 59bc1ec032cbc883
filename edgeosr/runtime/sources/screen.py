"""Keeping out datagrams of another protocol than the address names, whose headers would pass for samples."""

import contextlib

from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.packets import DatagramDecoder
from edgeosr.wire.frames import BadFrame, unseal
from edgeosr.wire.gnuradio import MOST_PACKETS, packet_number, states_its_size
from edgeosr.wire.vita import read_packet

_ADVICE = {
    "vita49": "VITA 49 or DIFI packets; write --input difi://{}",
    "frames": "edgeosr's frames; write --input udp://{}, with no --format or --rate",
    "seq": "numbered by GNU Radio; write --input udp://{}?header=seq, with --format and --rate",
    "seq-size": "numbered by GNU Radio; write --input udp://{}?header=seq-size, with --format and --rate",
}


def _protocol_of(datagrams: list[bytes]) -> str | None:
    for name, read in (("frames", unseal), ("vita49", read_packet)):
        with contextlib.suppress(BadFrame):
            for each in datagrams:
                read(each)
            return name
    numbers = list(map(packet_number, datagrams))
    if not 0 < min(numbers) <= max(numbers) < MOST_PACKETS:
        return None
    if all(map(states_its_size, datagrams)):
        return "seq-size"
    return "seq" if 0 < numbers[-1] - numbers[0] < 1 << 16 and min(map(len, datagrams)) > 8 else None


class Screen:
    """It stands aside for good once two datagrams in a row have passed, since samples can look like anything."""

    def __init__(self, decoder: DatagramDecoder, protocol: str, where: str, counters: Counters) -> None:
        self._decoder, self._protocol, self._where, self._counters = decoder, protocol, where, counters
        self._latest: list[bytes] = []
        self._trusted = False
        self.trouble: str | None = None

    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        if not self._trusted and (fresh := [bytes(each) for each in datagrams[:2] if each]):
            self._latest = [*self._latest, *fresh][-2:]
            if (found := _protocol_of(self._latest)) and found != self._protocol:
                self.trouble = f"the datagrams are {_ADVICE[found].format(self._where)}"
                self._counters.packets_bad += len(datagrams)
                return
            self._trusted = len(self._latest) == 2 and not self.trouble
            self._latest, self.trouble = [] if self.trouble else self._latest, None
        self._decoder.add_datagrams(datagrams, dropped)
