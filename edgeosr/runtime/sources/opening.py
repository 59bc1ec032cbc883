"""Opening the source that the user names."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from edgeosr.dsp.inputs import Input
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated, is_sigmf, open_recording
from edgeosr.recordings.recording import Recording
from edgeosr.runtime.address import Address
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.receivers import Receiver, Wiring


class Source(NamedTuple):
    """`inputs` yields None when nothing has arrived for a moment. A `live` source cannot be made to wait.

    `trouble` says in a sentence why it is not delivering as it should, or gives None. Any thread may call it.
    An input whose every piece states its tuning has no `dial`.
    """

    name: str
    live: bool
    inputs: Iterator[Input | None]
    trouble: Callable[[], str | None] = lambda: None
    dial: Dial | None = None
    recording: Recording | None = None


def _decoded(receiver: Receiver, counters: Counters) -> Generator[Input | None, None, None]:
    while receiver.transport.read():
        yield from (items := receiver.decoder.take())
        if not items:
            yield None
    yield from receiver.decoder.take(ending=True)
    if counters.frames_bad and not counters.samples_in:
        raise InputError(f"{receiver.name} holds no edgeosr frames; for bare samples give --format and --rate")


def _close(inputs: Generator[Input | None, None, None], opened: ExitStack) -> None:
    # After a failure its thread may be in a read. A socket must not close under it, and is left to the process's end.
    with suppress(ValueError):
        inputs.close()
        opened.close()


def _open_recording(path: Path, stated: Stated, annotated: bool, counters: Counters) -> Source:
    recording = open_recording(path, stated)
    recording.required_rate()
    if not recording.sample_count:
        raise InputError(f"{recording.path} holds no samples")
    counters.bytes_skipped = recording.spare_bytes
    counters.samples_lost = recording.captures[-1].lost
    usable = len(recording.pulses)  # Says so if the annotations show the file to be cut short.
    if not annotated:
        return Source(str(path), False, recording.chunks(), recording=recording)
    if not len(recording.annotations):
        raise InputError(f"{path} has no annotations; leave out --annotated to detect its pulses")
    counters.annotations_skipped = len(recording.annotations) - usable
    return Source(str(path), False, recording.annotated(), recording=recording)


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
    with ExitStack() as opening:
        receiver = Wiring(address, stated, counters, opening).open(links, on_command)
        inputs = _decoded(receiver, counters)
        stack.callback(_close, inputs, opening.pop_all())
    return Source(receiver.name, address.live, inputs, receiver.trouble, receiver.dial)
