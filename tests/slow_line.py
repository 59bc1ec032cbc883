"""A serial line between two pseudo-terminals, which keeps to its baud rate and loses frames."""

import contextlib
import os
import random
import select
import threading
import time
import tty

_TICK_S = 0.005


class SlowLine:
    """`sensor` and `operator` are the addresses of its ends. It drops whatever lies between two delimiters.

    `carried` counts the bytes that went up to the sensor and down from it, and `lost` the frames that did not.
    """

    def __init__(self, baud, loss, seed=0):
        self._bytes_per_s, self._loss, self._rng = baud / 10, loss, random.Random(seed)
        self._pairs = [os.openpty() for _ in range(2)]
        for ours, theirs in self._pairs:
            tty.setraw(theirs)
            os.set_blocking(ours, False)
        self.operator, self.sensor = (f"serial://{os.ttyname(theirs)}?baud={baud}" for _, theirs in self._pairs)
        self.carried, self.lost = [0, 0], 0
        self._open = True
        self._threads = [threading.Thread(target=self._carry, args=(way,)) for way in range(2)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        for thread in self._threads:
            thread.join()
        for descriptor in (each for pair in self._pairs for each in pair):
            os.close(descriptor)

    def _carry(self, way):
        source, sink = self._pairs[way][0], self._pairs[1 - way][0]
        free_at, between, dropping = time.monotonic(), True, False
        while self._open:
            if not select.select([source], [], [], 0.05)[0]:
                continue
            data, passed = os.read(source, max(1, int(self._bytes_per_s * _TICK_S))), bytearray()
            for byte in data:
                if byte and between:
                    dropping = self._rng.random() < self._loss
                    self.lost += dropping
                if not (byte and dropping):
                    passed.append(byte)
                between = not byte
            free_at = max(free_at, time.monotonic() - 2 * _TICK_S) + len(data) / self._bytes_per_s
            time.sleep(max(0, free_at - time.monotonic()))
            self.carried[way] += len(data)
            # As on a wire, what nobody reads is gone.
            with contextlib.suppress(BlockingIOError):
                os.write(sink, passed)
