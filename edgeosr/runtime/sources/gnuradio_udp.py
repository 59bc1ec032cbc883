"""GNU Radio's UDP sink, with a header that numbers its datagrams."""

from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.packets import PacketDecoder, heads_of, in_runs, sizes_of
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.wire.gnuradio import MOST_PACKETS, SEQUENCE, SEQUENCE_AND_SIZE, packet_number, states_its_size
from edgeosr.wire.sequence import SWAPPED_WITHIN, Sequence

# A longer jump is not a loss, but another sender.
_LONGEST_LOSS = 1 << 32


class NumberedDatagrams(PacketDecoder):
    """The sink cuts its stream into pieces of one size, so a number says just where a datagram's bytes belong."""

    def __init__(self, header: int, stream: SampleStream, counters: Counters) -> None:
        super().__init__(counters)
        self._header, self._stream, self._sequence = header, stream, Sequence(counters)
        self._due: int | None = None

    def add_datagrams(self, datagrams: list[memoryview], dropped: int) -> None:
        numbers, sizes = heads_of(datagrams, SEQUENCE, "<u8")[:, 0], sizes_of(datagrams)
        follows = (numbers[1:] - numbers[:-1] == 1) & (sizes[1:] == sizes[:-1])
        in_runs(follows, lambda rows: self._add_run(datagrams[rows]))

    def _add_run(self, run: list[memoryview]) -> int:
        number, size = packet_number(run[0]), len(run[0]) - self._header
        if not run[0]:  # The flow graph has ended, and may be started again.
            self._stream.interrupt()
            self._due, self._sequence = None, Sequence(self._counters)
            return 1
        if size <= 0 or number >= MOST_PACKETS or (self._header == SEQUENCE_AND_SIZE and not states_its_size(run[0])):
            self._refuse("it lacks the header that the address names; give the sink's own, or header=none")
            return 1
        ahead = 0 if self._due is None else number - self._due
        restarted = (number <= 1 and ahead < -SWAPPED_WITHIN) or ahead > _LONGEST_LOSS
        if (fate := self._sequence.admit(ahead, len(run), restarted)) == "stale":
            return 1
        if fate == "restart" or self._due is None:
            if self._due is not None:
                self._stream.interrupt()
            # The count is from 1, and this datagram may begin within a sample.
            self._stream.skip(-max(number - 1, 0) * size % self._stream.format.sample_bytes)
        elif ahead:
            self._stream.lose(ahead * size)
        self._stream.extend([each[self._header :] for each in run])
        self._due, self._flaw = number + len(run), None
        return len(run)
