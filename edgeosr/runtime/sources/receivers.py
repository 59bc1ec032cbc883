"""Joining the transport that an address names to the decoder of what it carries."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgeosr.dsp.formats import sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.address import Address, udp_name
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLinks, listen_udp, open_stream, warn_of_small_buffer
from edgeosr.runtime.sources.datagrams import UdpTransport
from edgeosr.runtime.sources.decoders import Frames
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.gnuradio_udp import NumberedDatagrams
from edgeosr.runtime.sources.packets import DatagramDecoder, PacketDecoder
from edgeosr.runtime.sources.rtl_tcp import RtlTcp, check_tuning
from edgeosr.runtime.sources.screen import Screen
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.runtime.sources.transports import Decoder, PipeTransport, SerialTransport, Transport
from edgeosr.runtime.sources.vita import VitaPackets
from edgeosr.wire.gnuradio import HEADER_BYTES

_GNU_RADIO_LACKS = "GNU Radio does not say what it sends; give --format (cf32_le for complex) and --rate"


class Receiver(NamedTuple):
    """`packets` is what the transport feeds, where something comes between it and the decoder."""

    name: str
    transport: Transport
    decoder: Decoder
    dial: Dial | None
    packets: PacketDecoder | None = None

    def trouble(self) -> str | None:
        return self.transport.trouble or (self.packets.trouble if self.packets else None)


@dataclass(frozen=True)
class Wiring:
    """What it opens is closed with `stack`."""

    address: Address
    stated: Stated
    counters: Counters
    stack: ExitStack

    def open(self, links: SerialLinks, on_command: Callable[[bytes], None]) -> Receiver:
        protocol = self.address.protocol
        if self.stated.variable or (self.stated.channel and protocol != "vita49"):
            raise InputError(f"{self.address.text} has no arrays or channels to choose among; leave that option out")
        if protocol:
            return {"vita49": self._vita, "zmq": self._zmq, "rtl_tcp": self._rtl_tcp}.get(protocol, self._gnuradio)()
        return self._plain(links, on_command)

    def _plain(self, links: SerialLinks, on_command: Callable[[bytes], None]) -> Receiver:
        address, stated, counters = self.address, self.stated, self.counters
        decoder: SampleStream | Frames
        if stated.format or stated.rate or stated.frequency is not None:
            decoder, dial = self._bare(
                "bare samples need both --format and --rate; frames carry their own, and take neither"
            )
        else:
            commands = on_command if address.kind == "serial" else None
            decoder, dial = Frames(counters, address.kind != "udp", commands, stated.inverted), None
        if address.kind == "udp":
            return Receiver(*self._listen(decoder, "none" if dial else "frames"), decoder, dial)
        if address.kind == "serial":
            port = links.open(address, may_be_late=True)
            return Receiver(address.text, SerialTransport(port, decoder, counters), decoder, dial)
        return Receiver(address.text, PipeTransport(open_stream(address, self.stack), decoder), decoder, dial)

    def _bare(self, lack: str, default_format: str | None = None) -> tuple[SampleStream, Dial]:
        if not ((name := self.stated.format or default_format) and self.stated.rate):
            raise InputError(lack)
        dial = Dial(self.stated)
        return SampleStream(sample_format(name), dial, self.counters, self.stated.inverted), dial

    def _listen(self, decoder: DatagramDecoder, protocol: str) -> tuple[str, Transport]:
        listener = self.stack.enter_context(listen_udp(replace(self.address, protocol=None)))
        warn_of_small_buffer(listener)
        where = udp_name(listener).removeprefix("udp://")
        transport = UdpTransport(listener, Screen(decoder, protocol, where, self.counters), self.counters)
        return f"{self.address.text.partition('://')[0].lower()}://{where}", transport

    def _vita(self) -> Receiver:
        if (clock := self.address.settings.get("clock", "source")) not in ("source", "host"):
            raise InputError(f"{self.address.text}: clock must be source or host")
        packets = VitaPackets(self.stated, clock == "source", dial := Dial(self.stated), self.counters)
        return Receiver(*self._listen(packets, "vita49"), packets.stream, dial, packets)

    def _gnuradio(self) -> Receiver:
        stream, dial = self._bare(_GNU_RADIO_LACKS)
        if not (size := HEADER_BYTES[header := str(self.address.protocol)]):
            return Receiver(*self._listen(stream, header), stream, dial)
        packets = NumberedDatagrams(size, stream, self.counters)
        return Receiver(*self._listen(packets, header), stream, dial, packets)

    def _zmq(self) -> Receiver:
        from edgeosr.runtime.sources.gnuradio_zmq import Subscriber, TaggedMessages

        stream, dial = self._bare(_GNU_RADIO_LACKS)
        messages = TaggedMessages(stream, dial, self.counters)
        return Receiver(
            self.address.text, Subscriber(self.address, messages, self.counters, self.stack), stream, dial, messages
        )

    def _rtl_tcp(self) -> Receiver:
        stream, dial = self._bare("rtl_tcp is told its tuning by us; give --rate, and --frequency", "cu8")
        dial.check = check_tuning
        dial.check(dial.tuning)
        transport = self.stack.enter_context(closing(RtlTcp(self.address, stream, dial, self.counters)))
        return Receiver(self.address.text, transport, stream, dial)
