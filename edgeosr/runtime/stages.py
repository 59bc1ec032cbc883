"""The stages between the intake and the judge: finding pulses, measuring and viewing them, and the network."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, Literal

from edgeosr.dsp.merging import merged
from edgeosr.recognition.cutter import Prepared
from edgeosr.recognition.locator import Located
from edgeosr.recognition.recogniser import Inferred, Recogniser
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.mailbox import Mailbox

Errand = Literal["heartbeat", "events", "sweep"]
# Inputs that have waited are taken together, up to this size. So batches grow with the load, and queues stay short.
_MERGED_BYTES, _PATIENCE_S = 3 << 19, 0.1


class Stages:
    """Any thread may set `wanted`. It passes down the queues in place of a batch, so every pulse meets only one."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._located: Mailbox[Located | Recogniser] = Mailbox(1)
        self._prepared: Mailbox[Prepared | Recogniser] = Mailbox(1)
        self.batches: Mailbox[Inferred | Recogniser | Errand] = Mailbox(2)
        self.wanted: Recogniser

    def busy_s(self) -> dict[str, float]:
        boxes: tuple[Mailbox, ...] = self._intake.queue, self._located, self._prepared, self.batches
        return {name: box.busy_s for name, box in zip(("locate", "prepare", "infer", "judge"), boxes, strict=True)}

    def close(self) -> None:
        self._located.close()
        self._prepared.close()
        self.batches.close()

    def locate(self, recogniser: Recogniser) -> None:
        queue = self._intake.queue

        def pass_on(batches: Iterable[Located]) -> None:
            for located in batches:
                self._located.put(located, since=queue.since)

        while (first := queue.get()) is not None:
            if (wanted := self.wanted) is not recogniser:
                pass_on(recogniser.cutter.locator.flush())
                self._located.put(recogniser := wanted)
            for are_notes, items in groupby(
                [first, *queue.get_more(_MERGED_BYTES)], lambda each: isinstance(each, str)
            ):
                if not are_notes:
                    for item in merged([each for each in items if not isinstance(each, str)]):
                        pass_on(recogniser.cutter.locator.locate(item))
                        self._intake.note_processed(item)
                elif "silence" in items:
                    pass_on(recogniser.cutter.locator.flush())
            if self._intake.source.live:  # Waiting as input, pulses join one batch. Further on they would queue.
                self._prepared.wait_until_empty(_PATIENCE_S)
        pass_on(recogniser.cutter.locator.flush())
        self._located.close()

    def prepare(self, first: Recogniser) -> None:
        _relay(self._located, self._prepared, first, lambda recogniser, batch: recogniser.cutter.prepare(batch))

    def infer(self, first: Recogniser) -> None:
        _relay(self._prepared, self.batches, first, lambda recogniser, batch: recogniser.infer(batch))


def _relay(inbox: Mailbox, outbox: Mailbox, recogniser: Recogniser, work: Callable[[Recogniser, Any], object]) -> None:
    while (item := inbox.get()) is not None:
        if isinstance(item, Recogniser):
            outbox.put(recogniser := item)
        else:
            outbox.put(work(recogniser, item), since=inbox.since)
    outbox.close()
