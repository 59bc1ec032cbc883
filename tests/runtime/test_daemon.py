import threading

import pytest
from helpers import FIXTURES, as_chunk, chirp_train

from edgeosr.bundle.file import open_bundle
from edgeosr.field.state import State
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import open_sink
from edgeosr.runtime.sources.opening import Source
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Remembered


def test_a_live_input_sheds_what_has_no_room_and_counts_it():
    chunk, counters = as_chunk(chirp_train(200)), Counters()
    intake = Intake(Source("live", True, iter([chunk] * 20)), counters)
    intake.receive(threading.Event())
    kept = sum(each.count for each in iter(intake.queue.get, None))
    assert counters.samples_shed > 0
    assert kept + counters.samples_shed == counters.samples_in == 20 * chunk.count


def test_a_stage_that_dies_ends_the_daemon_with_its_error():
    def endless():
        while True:
            yield as_chunk(chirp_train())

    def broken(batch):
        raise RuntimeError("the network failed")

    recogniser, counters = Recogniser(open_bundle(str(FIXTURES / "format-1.eosr"))), Counters()
    recogniser.judge = broken
    outputs = [Output(address := parse_address("-"), open_sink(address, None, None), lossless=True)]
    daemon = Daemon(
        Intake(Source("file", False, endless()), counters),
        outputs,
        counters,
        "s",
        1,
        Tracker(Roster(Remembered()), live=False),
    )
    daemon.begin_with(recogniser)
    with pytest.raises(RuntimeError, match="the network failed"):
        daemon.run(10)


def test_state_format_1_opens():
    thresholds = State(FIXTURES / "state").thresholds(2)
    assert (thresholds.version, thresholds.rates(["LFM", "Rect"])) == (2, [0.05, 0.1])
