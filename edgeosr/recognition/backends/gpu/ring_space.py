"""Which bytes of the GPU's ring of samples may be written over."""

import itertools
import threading
import weakref


class Held:
    """Samples in the ring, as the kernels' `Samples` describes them. They stay until `release`, or until dropped."""

    def __init__(self, space: "RingSpace", first_byte: int, layout: tuple[int, int, float, float]) -> None:
        self.layout = layout
        self.release = weakref.finalize(self, space.unpin, space.pin(first_byte))


class RingSpace:
    """Positions count every byte ever written."""

    def __init__(self, size: int) -> None:
        self.size, self.end = size, 0
        self._pins: dict[int, int] = {}
        self._tickets = itertools.count()
        self._unpinned = threading.Condition()

    def claim(self, count: int) -> int:
        """The position for these bytes. It waits while they would overwrite held ones, as a full queue would."""
        assert count <= self.size
        with self._unpinned:
            self._unpinned.wait_for(lambda: min(self._pins.values(), default=self.end) >= self.end + count - self.size)
            self.end += count
            return self.end - count

    def align(self, multiple: int) -> int:
        self.claim(-self.end % multiple)
        return self.end

    def pin(self, position: int) -> int:
        with self._unpinned:
            self._pins[ticket := next(self._tickets)] = position
        return ticket

    def unpin(self, ticket: int) -> None:
        with self._unpinned:
            del self._pins[ticket]
            self._unpinned.notify_all()
