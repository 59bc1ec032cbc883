"""The bounded queue between two threads."""

import threading
import time
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """Bounded by the summed size of its items. An empty one takes an item of any size.

    `since` is when the work began on the item that `get` last gave.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[tuple[T, int, float]] = deque()
        self._held = 0
        self._closed = False
        self._changed = threading.Condition()
        self._taken_at: float | None = None
        self.since = 0.0

    @property
    def busy_s(self) -> float:
        """How long its reader has been away with the last item."""
        taken_at = self._taken_at
        return 0.0 if taken_at is None else time.monotonic() - taken_at

    def put(self, item: T, size: int = 1, wait: bool = True, since: float = 0.0) -> bool:
        """Returns False if the item was refused: there is no room and `wait` is off, or the box is closed."""
        with self._changed:
            while self._items and self._held + size > self._capacity and not self._closed:
                if not wait:
                    return False
                self._changed.wait()
            if not self._closed:
                self._items.append((item, size, since))
                self._held += size
                self._changed.notify_all()
            return not self._closed

    @property
    def fullness(self) -> float:
        return self._held / self._capacity

    @property
    def finished(self) -> bool:
        return self._closed and not self._items

    def wait_until_empty(self, most_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._items, most_s)

    def get(self, most_s: float | None = None) -> T | None:
        """The oldest item; or None once the box is closed and empty, or after that long without one."""
        with self._changed:
            self._taken_at = None
            self._changed.wait_for(lambda: self._items or self._closed, most_s)
            if not self._items:
                return None
            item, size, self.since = self._items.popleft()
            self._held, self._taken_at = self._held - size, time.monotonic()
            self._changed.notify_all()
            return item

    def get_more(self, most_size: int) -> list[T]:
        """Those that are waiting now, up to that size in all."""
        items: list[T] = []
        if not self._items:
            return items
        with self._changed:
            while self._items and (most_size := most_size - self._items[0][1]) >= 0:
                item, size, _ = self._items.popleft()
                self._held -= size
                items.append(item)
            self._changed.notify_all()
        return items

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
