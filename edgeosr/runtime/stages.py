"""The two stages between the intake and the judge: finding pulses; and measuring them and running the network."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from edgeosr.dsp.merging import merged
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
        self.batches: Mailbox[Inferred | Recogniser | Errand] = Mailbox(2)
        self.wanted: Recogniser

    def busy_s(self) -> dict[str, float]:
        return {"locate": self._intake.queue.busy_s, "prepare": self._located.busy_s, "judge": self.batches.busy_s}

    def close(self) -> None:
        self._located.close()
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
                self._located.wait_until_empty(_PATIENCE_S)
        pass_on(recogniser.cutter.locator.flush())
        self._located.close()

    def prepare(self, recogniser: Recogniser) -> None:
        while (item := self._located.get()) is not None:
            if isinstance(item, Recogniser):
                self.batches.put(recogniser := item)
            else:
                self.batches.put(recogniser.infer(recogniser.cutter.prepare(item)), since=self._located.since)
        self.batches.close()
