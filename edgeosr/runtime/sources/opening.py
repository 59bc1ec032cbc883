"""Opening the source that the user names."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Input
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated, is_sigmf, open_recording
from edgeosr.runtime.address import Address, udp_name
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLinks, listen_udp, open_stream, warn_of_small_buffer
from edgeosr.runtime.sources.datagrams import UdpTransport
from edgeosr.runtime.sources.decoders import Frames
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.runtime.sources.transports import Decoder, PipeTransport, SerialTransport, Transport


class Source(NamedTuple):
    """`inputs` yields None when nothing has arrived for a moment. A `live` source cannot be made to wait.

    `trouble` says in a sentence why it is not delivering as it should, or gives None. Any thread may call it.
    """

    name: str
    live: bool
    inputs: Iterator[Input | None]
    trouble: Callable[[], str | None] = lambda: None
    dial: Dial | None = None


def _decoded(transport: Transport, decoder: Decoder, name: str, counters: Counters) -> Iterator[Input | None]:
    while transport.read():
        items = decoder.take()
        yield from items
        if not items:
            yield None
    yield from decoder.take(ending=True)
    if counters.frames_bad and not counters.samples_in:
        raise InputError(f"{name} holds no edgeosr frames; for bare samples give --format and --rate")


def _open_recording(path: Path, stated: Stated, annotated: bool, counters: Counters) -> Source:
    recording = open_recording(path, stated)
    recording.required_rate()
    if not recording.sample_count:
        raise InputError(f"{recording.path} holds no samples")
    counters.bytes_skipped = recording.path.stat().st_size % recording.format.sample_bytes
    usable = len(recording.pulses)  # Says so if the annotations show the file to be cut short.
    if not annotated:
        return Source(str(path), False, recording.chunks())
    if not len(recording.annotations):
        raise InputError(f"{path} has no annotations; leave out --annotated to detect its pulses")
    counters.annotations_skipped = len(recording.annotations) - usable
    return Source(str(path), False, recording.annotated())


def open_source(
    address: Address,
    stated: Stated,
    annotated: bool,
    counters: Counters,
    links: SerialLinks,
    on_command: Callable[[bytes], None],
    stack: ExitStack,
) -> Source:
    path = Path(address.place)
    if address.kind == "file" and not address.frames and (is_sigmf(path) or not path.is_fifo()):
        return _open_recording(path, stated, annotated, counters)
    if annotated:
        raise InputError("--annotated needs a SigMF recording, since only that has annotations")
    decoder: SampleStream | Frames
    dial = None
    if stated.format and stated.rate:
        decoder = SampleStream(sample_format(stated.format), dial := Dial(stated), counters, stated.inverted)
    elif stated == Stated(inverted=stated.inverted):
        decoder = Frames(
            counters, address.kind != "udp", on_command if address.kind == "serial" else None, stated.inverted
        )
    else:
        raise InputError("bare samples need both --format and --rate; frames carry their own, and take neither")
    name = address.text
    transport: Transport
    if address.kind == "udp":
        listener = stack.enter_context(listen_udp(address))
        warn_of_small_buffer(listener)
        name, transport = udp_name(listener), UdpTransport(listener, decoder, counters)
    elif address.kind == "serial":
        transport = SerialTransport(links.open(address, may_be_late=True), decoder, counters)
    else:
        transport = PipeTransport(open_stream(address, stack), decoder)
    return Source(name, address.live, _decoded(transport, decoder, name, counters), lambda: transport.trouble, dial)
