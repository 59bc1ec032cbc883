"""The records that wait for one output, and which of them goes next."""

from collections import Counter, OrderedDict, deque

from edgeosr.wire.emitters import Emitter
from edgeosr.wire.records import Event, Heartbeat, Record, kind_of, order_of, pulses_apart

_MOST_EVENTS, _MOST_HEARTBEATS, _MOST_SUMMARIES = 20_000, 100, 20_000


class Backlog:
    """When it is full the oldest of a kind makes way, and is counted in `left_out`. It has no lock of its own."""

    def __init__(self, most_pulses: int) -> None:
        self._events: deque[Record] = deque(maxlen=_MOST_EVENTS)
        self._heartbeats: deque[Record] = deque(maxlen=_MOST_HEARTBEATS)
        self._summaries: OrderedDict[tuple, Record] = OrderedDict()
        self._pulses: deque[Record] = deque(maxlen=most_pulses)
        self._most_pulses = most_pulses
        self._announced: int | None = None
        self.left_out: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._events) + len(self._heartbeats) + len(self._summaries) + len(self._pulses)

    def add(self, records: list[Record], short_of_room: bool) -> None:
        """When `short_of_room`, a summary or a heartbeat takes the place of one that it makes out of date."""
        pulses, others = pulses_apart(records)
        if (excess := len(self._pulses) + len(pulses) - self._most_pulses) > 0:
            self.left_out["pulse"] += excess
        self._pulses.extend(pulses)
        for record in others:
            if isinstance(record, Emitter):
                self._add_summary(record, short_of_room)
            elif isinstance(record, Heartbeat):
                while short_of_room and self._heartbeats:
                    self.left_out[kind_of(self._heartbeats.pop())] += 1
                self._append(self._heartbeats, record)
            elif isinstance(record, Event):
                self._announced = record.emitter
                self._append(self._events, record)

    def _append(self, queue: deque[Record], record: Record) -> None:
        if len(queue) == queue.maxlen:
            self.left_out[kind_of(record)] += 1
        queue.append(record)

    def _add_summary(self, summary: Emitter, short_of_room: bool) -> None:
        key = (summary.boot, summary.id, 0 if short_of_room else summary.seq)
        if key in self._summaries:
            self.left_out["emitter"] += 1
        elif len(self._summaries) == _MOST_SUMMARIES:
            self.left_out[kind_of(self._summaries.popitem(last=False)[1])] += 1
        self._summaries[key] = summary
        if short_of_room and summary.id == self._announced:  # A newcomer does not wait behind the others.
            self._summaries.move_to_end(key, last=False)
            self._announced = None

    def take_most_urgent(self, most_pulses: int) -> list[Record]:
        for queue in (self._events, self._heartbeats):
            if queue:
                return [queue.popleft()]
        return [self._summaries.popitem(last=False)[1]] if self._summaries else self.take_in_order(most_pulses)

    def take_in_order(self, most_pulses: int) -> list[Record]:
        """The oldest pulses, and whatever else came before the next one."""
        taken = [self._pulses.popleft() for _ in range(min(most_pulses, len(self._pulses)))]
        if len(self) == len(self._pulses):
            return taken
        before = order_of(self._pulses[0]) if self._pulses else (float("inf"),)
        for queue in (self._events, self._heartbeats):
            while queue and order_of(queue[0]) < before:
                taken.append(queue.popleft())
        while self._summaries and order_of(next(iter(self._summaries.values()))) < before:
            taken.append(self._summaries.popitem(last=False)[1])
        return sorted(taken, key=order_of)

    def take_all(self) -> list[Record]:
        return self.take_in_order(len(self._pulses))
