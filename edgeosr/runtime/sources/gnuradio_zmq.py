"""GNU Radio's ZeroMQ PUB sink, and the tags that it passes."""

import math
from contextlib import ExitStack, suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from edgeosr.dsp.inputs import RATES
from edgeosr.errors import InputError
from edgeosr.runtime.address import Address, host_and_port
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.packets import PacketDecoder
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.runtime.sources.transports import GATHER_BYTES, WAIT_S, Outage, Pace
from edgeosr.wire.frames import BadFrame
from edgeosr.wire.gnuradio import MAX_MESSAGE_BYTES, Tag, read_message

# A longer jump in rx_time is the radio's clock being set; a longer one in the items is another sender.
_LONGEST_OVERFLOW_S, _LONGEST_LOSS_S = 60, 86_400
_HEARTBEAT_MS, _DEAD_AFTER_MS = 1000, 10_000
# What a message costs beyond its own bytes, so that a flood of empty ones ends a read too.
_MESSAGE_BYTES = 1024


class TaggedMessages(PacketDecoder):
    def __init__(self, stream: SampleStream, dial: Dial, counters: Counters) -> None:
        super().__init__(counters)
        self._stream, self._dial = stream, dial
        self._last: tuple[int, int] | None = None  # Its first item, and its bytes.
        self._learnt_item_bytes = 0

    def interrupt(self) -> None:
        self._stream.interrupt()
        self._last = None

    def add(self, data: memoryview) -> None:
        try:
            first_item, tags, items = read_message(data)
        except BadFrame as error:
            self._refuse(error)
            return
        self._flaw, done = None, 0
        if first_item is not None:
            if not self._place(first_item, len(items)):
                return
            for tag in sorted(tags, key=lambda each: each.item):
                if tag.key in (b"rx_freq", b"rx_rate", b"rx_time"):
                    at = min(max(done, (tag.item - first_item) * self._item_bytes), len(items))
                    self._stream.add(items[done:at])
                    self._follow(tag)
                    done = at
        self._stream.add(items[done:])

    @property
    def _item_bytes(self) -> int:
        return self._learnt_item_bytes or self._stream.format.sample_bytes

    @property
    def _bytes_a_second(self) -> float:
        return (self._dial.tuning.rate or 0) * self._stream.format.sample_bytes

    def _place(self, first_item: int, size: int) -> bool:
        """TCP keeps order, so an earlier item is from a new flow graph, unless the whole message is a repeat."""
        if self._last == (first_item, size):
            self._counters.packets_repeated += 1
            return False
        if self._last:
            items, last_size = first_item - self._last[0], self._last[1]
            # An item may be a vector of samples, or half of an integer one. Only messages that follow on show its size.
            least = self._stream.format.dtype.itemsize if self._stream.format.dtype.kind != "f" else self._item_bytes
            if items > 0 and not last_size % items and last_size // items >= least:
                self._learnt_item_bytes = max(self._learnt_item_bytes, last_size // items)
            if not 0 <= (missing := items * self._item_bytes - last_size) < _LONGEST_LOSS_S * self._bytes_a_second:
                self._stream.interrupt()
            elif missing:
                self._counters.packets_lost += max(1, round(missing / max(size, last_size, 1)))
                self._stream.lose(missing)
        self._last = (first_item, size)
        return True

    def _follow(self, tag: Tag) -> None:
        match tag.key, tag.value:
            case b"rx_freq", int() | float() if math.isfinite(tag.value):
                self._dial.announce(frequency=float(tag.value))
            case b"rx_rate", int() | float() if RATES[0] <= tag.value <= RATES[1]:
                self._dial.announce(rate=float(tag.value))
            case b"rx_time", (int(seconds), float(fraction)) if 0 <= seconds < 1 << 32 and abs(fraction) < 1 << 16:
                # A radio that has overflowed numbers its items on, and tells of the gap only by the time.
                time_ns = seconds * 10**9 + round(fraction * 1e9)
                missing = self._stream.samples_until(time_ns) * self._stream.format.sample_bytes
                if 0 < missing < _LONGEST_OVERFLOW_S * self._bytes_a_second:
                    self._stream.lose(missing)
                elif missing:
                    self._stream.interrupt()
                self._stream.set_time(time_ns)


class Subscriber(Outage):
    """The library connects, and connects again, in a thread of its own."""

    def __init__(self, address: Address, decoder: TaggedMessages, counters: Counters, stack: ExitStack) -> None:
        super().__init__(decoder.interrupt, counters)
        self._decoder, self._key, self._pace = decoder, address.settings.get("key", "").encode(), Pace()
        self._where = host_and_port(address.place, address.port)
        stack.callback((context := zmq.Context()).destroy, linger=0)
        self._socket = socket = context.socket(zmq.SUB)
        socket.ipv6, socket.maxmsgsize = ":" in address.place, MAX_MESSAGE_BYTES
        socket.heartbeat_ivl, socket.heartbeat_timeout = _HEARTBEAT_MS, _DEAD_AFTER_MS
        socket.subscribe(self._key)
        self._events = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
        )
        self._poller = zmq.Poller()
        for each in (socket, self._events):
            self._poller.register(each, zmq.POLLIN)
        try:
            socket.connect(f"tcp://{self._where}")
        except zmq.ZMQError as error:
            raise InputError(f"cannot connect to {address.text}: {error.strerror}; give the sink's host") from None

    def read(self) -> bool:
        self._pace.wait()
        ready = dict(self._poller.poll(round(WAIT_S * 1000)))
        self._pace.note(full := self._receive())
        # What came before a break is read first.
        while self._events in ready and not full and self._events.poll(0):
            if recv_monitor_message(self._events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self.trouble = None
            else:
                self._fail(f"no ZeroMQ publisher answers at {self._where}")
        return True

    def _receive(self) -> bool:
        """Returns whether more may be waiting."""
        room = GATHER_BYTES
        with suppress(zmq.Again):
            while room > 0:
                key = frame = self._socket.recv(zmq.NOBLOCK, copy=False)
                while frame.more:
                    frame = self._socket.recv(copy=False)
                # A subscription is to every key that begins so.
                if self._key and key.bytes != self._key:
                    self._counters.packets_skipped += 1
                else:
                    self._decoder.add(frame.buffer)
                room -= len(frame) + _MESSAGE_BYTES
        return room <= 0
