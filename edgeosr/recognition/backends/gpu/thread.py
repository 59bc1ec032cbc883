"""The one thread that owns the GPU's primary context. Every CUDA object is made, used and freed in it."""

import queue
import threading
import traceback
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

from pycuda import driver

from edgeosr.errors import GpuFault

T = TypeVar("T")
# Work for the GPU. It yields a stream to wait for all that is queued there, and other jobs go on meanwhile.
Job = Generator[driver.Stream, None, T]
_Request = tuple[Job[Any], Future[Any]]
# A GPU that has hung must not keep the process from ending.
_CLOSE_S = 5


def _at_once(work: Callable[[], T]) -> Job[T]:
    yield from ()
    return work()


class GpuThread:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._owned: list[object] = []
        self._closed, self._lock = False, threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="gpu", daemon=True)
        self._thread.start()
        self._context: driver.Context | None = None
        try:
            self.call(self._open)
        except GpuFault:
            self.close()
            raise

    def run(self, job: Job[T]) -> T:
        """From any thread."""
        result: Future[T] = Future()
        with self._lock:
            if self._closed:
                raise GpuFault("the GPU has been closed")
            self._requests.put((job, result))
        return result.result()

    def call(self, work: Callable[[], T]) -> T:
        return self.run(_at_once(work))

    def make(self, factory: Callable[[], T]) -> T:
        """An object whose attributes hold CUDA's. They are taken from it by `free`, or on closing."""
        self._owned.append(made := self.call(factory))
        return made

    def free(self, *made: object) -> None:
        for each in made:
            self._owned.remove(each)
            self.call(vars(each).clear)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._requests.put(None)
        self._thread.join(_CLOSE_S)

    def _open(self) -> None:
        context = driver.Device(0).retain_primary_context()
        context.push()
        self._context = context

    def _serve(self) -> None:
        waiting: dict[_Request, driver.Stream] = {}
        closing = False
        while waiting or not closing:
            # New work is queued before any is waited for, so that one stage's copies overlap another's kernels.
            if waiting and self._requests.empty():
                request = next(iter(waiting))
                self._advance(request, waiting, waiting.pop(request))
            elif new := self._requests.get():
                self._advance(new, waiting, None)
            else:
                closing = True
        for each in reversed(self._owned):
            vars(each).clear()
        if self._context:
            self._context.pop()
            self._context = None

    @staticmethod
    def _advance(request: _Request, waiting: dict[_Request, driver.Stream], stream: driver.Stream | None) -> None:
        job, result = request
        try:
            if stream:
                stream.synchronize()
            waiting[request] = next(job)
        except StopIteration as end:
            result.set_result(end.value)
        except Exception as error:
            # Nothing of CUDA's may leave with the error, to be freed in another thread.
            job.close()
            stream = None
            traceback.clear_frames(error.__traceback__)
            result.set_exception(GpuFault(str(error)) if isinstance(error, driver.Error) else error)
