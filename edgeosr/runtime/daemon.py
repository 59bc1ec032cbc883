"""The daemon's threads: receive, locate, prepare, infer, judge, keep, and one for each output and each control link."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec

from edgeosr.errors import GpuFault
from edgeosr.recognition.recogniser import Inferred, Recogniser, Verdicts
from edgeosr.runtime.alarm import Alarm
from edgeosr.runtime.bookkeeper import Bookkeeper
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.keeper import Keeper
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.reporter import Reporter
from edgeosr.runtime.stages import Errand, Stages
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.records import EventKind, Record
from edgeosr.wire.status import Status

log = logging.getLogger(__name__)

# Once told to stop, the outputs get this long to send what they hold.
_FLUSH_S = 2.0
_POLL_S, _SWEEP_S = 0.1, 1.0
# A stage that has had one batch for this long is taken to have hung.
_STUCK_S = 10.0
# No thread keeps the interpreter longer than this while another waits, so that saving pulses delays no report.
_TURN_S = 0.0005


class Daemon:
    """If any thread fails, all stop and `run` raises its error: a daemon never lives on half dead.

    `keeper`, `control` (each link's worker), `standing_warning`, `web` (the live page's address) and `watch` (which
    the judging thread shows every batch) may be set before `run`.
    """

    def __init__(
        self,
        intake: Intake,
        outputs: list[Output],
        counters: Counters,
        sensor: str,
        boot: int,
        tracker: Tracker,
    ) -> None:
        self.tracker, self.intake = tracker, intake
        self._outputs, self._counters = outputs, counters
        self._sensor, self._boot, self._reporter = sensor, boot, Reporter(sensor, boot)
        self._stages = Stages(intake)
        self._batches = self._stages.batches
        self._alarms: dict[EventKind, Alarm] = {
            "input": Alarm(intake.input_trouble, f"samples are coming from {intake.source.name}"),
            "overload": Alarm(intake.overload, "the daemon is keeping up again"),
        }
        self._switched = threading.Event()
        self._events: deque[tuple[EventKind, str]] = deque()
        self._books = Bookkeeper(counters)
        self.keeper: Keeper | None = None
        self.control: dict[str, Callable[[], None]] = {}
        self.standing_warning: str | None = None
        self.web: str | None = None
        self.watch: Callable[[Verdicts], None] | None = None
        self._started = time.monotonic()
        self._failures: list[BaseException] = []
        self._stop = threading.Event()
        # Receiving starts at once, so that what is lost while engines are built is counted.
        self._start("receive", lambda: intake.receive(self._stop))

    def stop(self) -> None:
        """Finish what is in hand, and return from `run`."""
        self._stop.set()

    def begin_with(self, recogniser: Recogniser) -> None:
        self.recogniser = self._stages.wanted = recogniser
        self._reporter.use(recogniser.bundle)
        self.tracker.load_compiled_code()

    @property
    def judged(self) -> int:
        return self._counters.known + self._counters.unknown

    def tell(self, kind: EventKind, message: str) -> None:
        """Log an event, and report it before the next batch. Any thread may call this."""
        log.info("%s %s" if kind == "thresholds" else "%s: %s", kind, message)
        self._events.append((kind, message))
        self._batches.put("events", 0, wait=False)

    def switch_to(self, recogniser: Recogniser) -> None:
        """Returns when it is deciding, or when the daemon is stopping. The stream has a break there."""
        self._switched.clear()
        self._stages.wanted = recogniser
        self.intake.queue.put("wake", 0, wait=False)
        while not (self._switched.wait(_POLL_S) or self._stop.is_set()):
            pass

    def run(self, heartbeat_s: float, alive: Callable[[], None] = lambda: None) -> None:
        """`alive` is called several times a second, unless a stage is stuck."""
        first = self.recogniser
        sys.setswitchinterval(_TURN_S)
        self.intake.expect_samples()
        self._start("locate", lambda: self._stages.locate(first))
        self._start("prepare", lambda: self._stages.prepare(first))
        self._start("infer", lambda: self._stages.infer(first))
        for warning in self._warnings():
            log.warning("%s", warning)
            if self.intake.source.live:  # Nobody reads an unattended daemon's log.
                self._events.append(("warning", warning))
        judging = self._start("judge", self._judge)
        keeping = self._start("keep", self.keeper.work) if self.keeper else None
        for name, work in self.control.items():
            self._start(name, work)
        delivering = [self._start(output.name, output.deliver) for output in self._outputs]
        due, deadline = {"heartbeat": 0.0, "sweep": 0.0}, float("inf")
        for thread in (judging, *delivering):
            while thread.is_alive():
                now = time.monotonic()
                if not self._stuck():
                    alive()
                if self.intake.source.live and not self._stop.is_set():
                    self._tend(now, due, heartbeat_s)
                if self._stop.is_set() and not (self.intake.source.live and judging.is_alive()):
                    deadline = min(deadline, now + _FLUSH_S)
                if now > deadline:
                    self._close_outputs()
                    if thread is not judging:
                        break
                thread.join(_POLL_S)
        for output in self._outputs:
            output.abandon()
        if keeping:
            keeping.join(_STUCK_S)
        if self._failures:
            raise self._failures[0]

    def status(self) -> Status:
        recogniser = self.recogniser
        return Status(
            running=True,
            pid=os.getpid(),
            sensor=self._sensor,
            boot=self._boot,
            bundle=recogniser.bundle.id,
            backend=f"{recogniser.backend.name} {recogniser.backend.precision}",
            thresholds=recogniser.policy.thresholds.version,
            input=self.intake.source.name,
            control=list(self.control),
            web=self.web,
            clock=self.intake.clock,
            uptime_s=round(time.monotonic() - self._started, 1),
            noise_dbfs=recogniser.cutter.locator.noise_dbfs,
            health=self.intake.vitals.health(),
            warnings=self._warnings(),
            counters=msgspec.structs.asdict(self._counters),
            muted=dict(self._books.muted),
            outputs=[output.status() for output in self._outputs],
        )

    def _tend(self, now: float, due: dict[str, float], heartbeat_s: float) -> None:
        periods: dict[Errand, float] = {"heartbeat": heartbeat_s, "sweep": _SWEEP_S}
        for errand, period_s in periods.items():
            # It takes no room, so a full queue does not silence the heartbeat.
            if now >= due[errand] and not self._stuck() and self._batches.put(errand, 0, wait=False):
                due[errand] = now + period_s
        for kind, alarm in self._alarms.items():
            if news := alarm.news(now):
                self.tell(kind, news)

    def _stuck(self) -> list[str]:
        return [f"the {name} stage has hung" for name, busy_s in self._stages.busy_s().items() if busy_s > _STUCK_S]

    def _warnings(self) -> list[str]:
        policy = self.recogniser.policy
        drift = self._books.drift_under(policy)
        keeping = self.keeper.warning if self.keeper else None
        troubles = *(each.warning for each in self._alarms.values()), *(each.trouble for each in self._outputs)
        stuck = self._stuck()[-1:] if self.intake.source.live else []
        return list(filter(None, (*stuck, *troubles, self.standing_warning, *policy.notes, drift, keeping)))

    def _start(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._fail(error, name)

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _fail(self, error: BaseException, thread: str) -> None:
        self._failures.append(error)
        self._stop.set()
        self.intake.queue.close()
        if thread != "receive":  # What was received before a bad input is still reported.
            self._stages.close()
            if not isinstance(error, GpuFault):  # That one is reported first, by the judging thread.
                self._close_outputs()

    def _close_outputs(self) -> None:
        for output in self._outputs:
            output.close()
        if self.keeper:
            self.keeper.close()

    def _judge(self) -> None:
        try:
            while (item := self._batches.get()) is not None:
                records = []
                while self._events:
                    records += self._reporter.event(*self._events.popleft())
                self._offer(records + self._records_for(item))
                if isinstance(item, Inferred) and self.intake.source.live:
                    self.intake.vitals.note_reports(len(item.pulses), self._batches.since)
            self._offer(self._reporter.summaries(self.tracker.last_summaries()))
        except GpuFault as fault:
            self._fail(fault, "judge")
        if self._failures and isinstance(self._failures[0], GpuFault):
            self._offer(self._reporter.event("gpu_fault", str(self._failures[0])))
        self._close_outputs()

    def _records_for(self, item: Inferred | Recogniser | Errand) -> list[Record]:
        if isinstance(item, str):
            if item == "sweep":
                return self._reporter.summaries(self.tracker.stopped())
            return self._reporter.heartbeat(self.status()) if item == "heartbeat" else []
        if isinstance(item, Recogniser):
            self.recogniser.backend.close()
            self.recogniser, self.standing_warning = item, None
            self._reporter.use(item.bundle)
            self._switched.set()
            return self._reporter.event("bundle", f"{item.bundle.id} on {self.status().backend}")
        verdicts = self.recogniser.judge(item)
        if self.keeper:
            self.keeper.offer(verdicts, self.recogniser.bundle)
        if self.watch:
            self.watch(verdicts)
        shown = verdicts.unmuted()
        records = self._reporter.pulses(shown, *self.tracker.follow(shown, self.recogniser.bundle))
        if drift := self._books.count(verdicts):
            log.warning("%s", drift)
            records += self._reporter.event("drift", drift)
        return records

    def _offer(self, records: list[Record]) -> None:
        for output in self._outputs:
            output.offer(records)
