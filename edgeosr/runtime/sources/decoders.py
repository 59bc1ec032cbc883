"""From edgeosr's own frames to inputs."""

import logging
import math
from collections.abc import Callable

import numpy as np

from edgeosr.dsp.inputs import PULSE_PLACE, Chunk, CutPulses, Input
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.packets import heads_of, in_runs
from edgeosr.wire.frame_runs import CRC_BYTES, HEAD, PULSE_AT, SAMPLES_AT, following, places_of
from edgeosr.wire.frames import SEQUENCES, BadFrame, Kind, Splitter, unseal, unstuff
from edgeosr.wire.samples import PulsePart, Stamp, read_pulse, read_samples
from edgeosr.wire.sequence import Sequence

log = logging.getLogger(__name__)

_HALF = SEQUENCES // 2
# Fewer frames than this are read sooner one by one.
_WORTH_A_BATCH = 10


class Frames:
    """Sample and pulse frames: one per `add`, or COBS-framed within a byte stream. Commands may come between them."""

    def __init__(
        self,
        counters: Counters,
        in_stream: bool,
        on_command: Callable[[bytes], None] | None = None,
        inverted: bool = False,
    ) -> None:
        self._counters, self._on_command, self._inverted = counters, on_command, inverted
        self._sequence = Sequence(counters)
        self._splitter = Splitter(b"\0") if in_stream else None
        self._expected: int | None = None
        self._previous = b""
        self._ready: list[Input] = []
        # What is being gathered: consecutive samples, or whole pulses, that can share an array.
        self._head: Stamp | None = None
        self._parts: list[bytes | memoryview] = []
        self._places: list[np.ndarray] = []
        self._held = 0
        self._restarted = False
        self._next_sample: int | None = None
        self._pulse: tuple[Stamp, PulsePart] | None = None
        self._fragments: bytearray | None = None

    def add(self, data: bytes) -> None:
        pieces = map(unstuff, self._splitter.split(data)) if self._splitter else [data]
        self.add_datagrams([memoryview(each) for each in pieces], 0)

    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        if len(datagrams) < _WORTH_A_BATCH:
            for frame in datagrams:
                self._add_frame(bytes(frame))
            return
        heads = heads_of(datagrams, HEAD.itemsize, HEAD)[:, 0]
        in_runs(following(datagrams, heads), lambda rows: self._add_run(datagrams[rows], heads[rows]))

    def _add_run(self, frames: list[memoryview], heads: np.ndarray) -> int:
        """The first is read with every check, which then holds for the rest."""
        if not (stamp := self._add_frame(bytes(frames[0]))) or len(frames) == 1:
            return 1
        self._sequence.admit(0, len(frames) - 1)
        self._expected, self._previous = (int(heads["sequence"][-1]) + 1) % SEQUENCES, bytes(frames[-1])
        start = PULSE_AT if self._places else SAMPLES_AT
        self._parts += [frame[start:-CRC_BYTES] for frame in frames[1:]]
        if self._places:
            self._places.append(places := places_of(heads[1:], self._held))
            self._held = int(places["last"][-1])
        else:
            self._next_sample = int(heads["sample"][-1]) + len(self._parts[-1]) // stamp.format.sample_bytes
        return len(frames)

    def interrupt(self) -> None:
        """Sequence numbers and sample counters say exactly what was lost."""

    def take(self, ending: bool = False) -> list[Input]:
        if ending:
            for piece in self._splitter.split(b"", ending) if self._splitter else ():
                self._add_frame(unstuff(piece))
            self._abandon_pulse()
        self._gather()
        ready, self._ready = self._ready, []
        return ready

    def _add_frame(self, frame: bytes) -> Stamp | None:
        """If it was taken, and leaves no pulse unfinished, returns the stamp of what is being gathered."""
        try:
            kind, sequence, payload = unseal(frame)
            if kind == Kind.COMMAND and self._on_command:
                self._on_command(frame)
            elif kind not in (Kind.SAMPLES, Kind.PULSE):
                raise BadFrame("it carries no samples")
            elif self._in_order(sequence, frame):
                if kind == Kind.PULSE:
                    self._add_pulse(*read_pulse(payload))
                else:
                    self._add_samples(*read_samples(payload))
                return None if self._pulse else self._head
        except BadFrame as error:
            if not self._counters.frames_bad:
                log.warning("skipped a frame because %s; bare samples need --format and --rate", error)
            self._counters.frames_bad += 1
        return None

    def _in_order(self, sequence: int, frame: bytes) -> bool:
        ahead = 0 if self._expected is None else (sequence - self._expected + _HALF) % SEQUENCES - _HALF
        fate = self._sequence.admit(ahead, restarted=ahead < 0 and not sequence and frame != self._previous)
        if fate == "stale":
            return False
        if fate == "restart":
            self._gather()
            self._restarted, self._next_sample = True, None
        self._expected, self._previous = (sequence + 1) % SEQUENCES, frame
        return True

    def _add_samples(self, stamp: Stamp, data: bytes) -> None:
        head = self._head
        if self._next_sample is not None:
            self._counters.samples_lost += max(0, stamp.sample - self._next_sample)
        if not head or self._places or stamp.sample != self._next_sample or stamp[2:5] != head[2:5]:
            self._gather()
            self._head = stamp
        self._parts.append(data)
        self._next_sample = stamp.sample + len(data) // stamp.format.sample_bytes

    def _abandon_pulse(self) -> None:
        self._counters.pulses_incomplete += self._pulse is not None
        self._pulse = None

    def _add_pulse(self, stamp: Stamp, part: PulsePart, data: bytes) -> None:
        size = stamp.format.sample_bytes
        if len(data) == part.total * size:
            self._abandon_pulse()
            self._hold_pulse(stamp, part, data)
            return
        if not self._pulse or not part.offset or self._pulse[0] != stamp or self._pulse[1][:3] != part[:3]:
            self._abandon_pulse()
            self._pulse, self._fragments = (stamp, part), bytearray()
        if self._fragments is None or part.offset * size != len(self._fragments):
            self._fragments = None  # A part is missing; the rest of this pulse is of no use.
            return
        self._fragments += data
        if len(self._fragments) == part.total * size:
            self._pulse = None
            self._hold_pulse(stamp, part, bytes(self._fragments))

    def _hold_pulse(self, stamp: Stamp, part: PulsePart, data: bytes) -> None:
        if not self._places or not self._head or self._head.format is not stamp.format:
            self._gather()
            self._head = stamp
        first, noise = self._held, part.noise if 0 < part.noise < math.inf else math.nan
        self._held += part.total
        self._parts.append(data)
        place = (first, first + part.lead, part.length, self._held, *stamp[:4], noise, stamp.exact, False)
        self._places.append(np.array([place], PULSE_PLACE))

    def _gather(self) -> None:
        if head := self._head:
            values = head.format.values(bytearray().join(self._parts))
            values = head.format.inverted(values, head.sample) if self._inverted else values
            if self._places:
                self._ready.append(
                    CutPulses(
                        values,
                        head.format,
                        np.frombuffer(bytearray().join([each.tobytes() for each in self._places]), PULSE_PLACE),
                    )
                )
            else:
                tuning = (head.rate, head.frequency, head.time_ns)
                self._ready.append(Chunk(values, head.format, head.sample, *tuning, gap=self._restarted))
            self._restarted = False
        self._head, self._parts, self._places, self._held = None, [], [], 0
