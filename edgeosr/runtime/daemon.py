"""The daemon's threads: receive, locate, prepare, judge, and one for each output."""

import os
import threading
import time
from collections.abc import Callable
from typing import Literal

import msgspec

from edgeosr.recognition.cutter import Prepared
from edgeosr.recognition.locator import Located
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.mailbox import Mailbox
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.reporter import Reporter
from edgeosr.runtime.status import OutputStatus, Status

# Once told to stop, the outputs get this long to send what they hold.
_FLUSH_S = 2.0
_POLL_S = 0.1


class Daemon:
    """If any thread fails, all stop and `run` raises its error: a daemon never lives on half dead."""

    def __init__(
        self,
        recogniser: Recogniser,
        intake: Intake,
        outputs: list[Output],
        counters: Counters,
        sensor: str,
        boot: int,
    ) -> None:
        self._recogniser, self._intake, self._outputs, self._counters = recogniser, intake, outputs, counters
        self._sensor, self._boot, self._bundle = sensor, boot, recogniser.bundle.id
        self._reporter = Reporter(sensor, boot, self._bundle, recogniser.bundle.manifest.labels)
        self._located: Mailbox[Located] = Mailbox(2)
        self._batches: Mailbox[Prepared | Literal["heartbeat"]] = Mailbox(4)
        self._started = time.monotonic()
        self._failures: list[BaseException] = []
        self._stop = threading.Event()
        # Receiving starts at once, so that nothing is lost while compiled code is loaded.
        self._start("receive", lambda: intake.receive(self._stop))

    def stop(self) -> None:
        """Finish what is in hand, and return from `run`."""
        self._stop.set()

    def run(self, heartbeat_s: float) -> None:
        self._start("locate", self._locate)
        self._start("prepare", self._prepare)
        judging = self._start("judge", self._judge)
        delivering = [self._start(output.name, output.deliver) for output in self._outputs]
        next_heartbeat, deadline = time.monotonic(), float("inf")
        for thread in (judging, *delivering):
            while thread.is_alive():
                now = time.monotonic()
                if self._intake.source.live and now >= next_heartbeat and self._batches.put("heartbeat", wait=False):
                    next_heartbeat = now + heartbeat_s
                if self._stop.is_set() and not (self._intake.source.live and judging.is_alive()):
                    deadline = min(deadline, now + _FLUSH_S)
                if now > deadline:
                    self._close_outputs()
                    if thread is not judging:
                        break
                thread.join(_POLL_S)
        for output in self._outputs:
            output.abandon()
        if self._failures:
            raise self._failures[0]

    def status(self) -> Status:
        recogniser = self._recogniser
        return Status(
            running=True,
            pid=os.getpid(),
            sensor=self._sensor,
            boot=self._boot,
            bundle=self._bundle,
            backend=f"{recogniser.backend.name} {recogniser.backend.precision}",
            thresholds=recogniser.thresholds.version,
            input=self._intake.source.name,
            clock=self._intake.clock,
            uptime_s=round(time.monotonic() - self._started, 1),
            noise_dbfs=recogniser.cutter.locator.noise_dbfs,
            counters=msgspec.structs.asdict(self._counters),
            outputs=[OutputStatus(output.name, output.sent, output.dropped) for output in self._outputs],
        )

    def _start(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._failures.append(error)
                self._stop.set()
                self._intake.queue.close()
                if name != "receive":  # What was received before a bad input is still reported.
                    self._located.close()
                    self._batches.close()
                    self._close_outputs()

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _close_outputs(self) -> None:
        for output in self._outputs:
            output.close()

    def _locate(self) -> None:
        locator = self._recogniser.cutter.locator
        while (item := self._intake.queue.get()) is not None:
            for located in locator.flush() if isinstance(item, str) else locator.locate(item):
                self._located.put(located)
        for located in locator.flush():
            self._located.put(located)
        self._located.close()

    def _prepare(self) -> None:
        while (located := self._located.get()) is not None:
            self._batches.put(self._recogniser.cutter.prepare(located))
        self._batches.close()

    def _judge(self) -> None:
        while (batch := self._batches.get()) is not None:
            if isinstance(batch, str):
                records = self._reporter.heartbeat(self.status())
            else:
                verdicts = self._recogniser.judge(batch)
                self._counters.known += int(verdicts.known.sum())
                self._counters.unknown += int((~verdicts.known).sum())
                records = self._reporter.pulses(verdicts)
            for output in self._outputs:
                output.offer(records)
        self._close_outputs()
