"""Records made to order, and outputs that deliver them in this process."""

import contextlib
import threading
from contextlib import ExitStack
from pathlib import Path

import msgspec
from helpers import wait_for

from edgeosr.field.state import State
from edgeosr.recordings.opening import open_recording
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.config import merged_config
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.opening import destinations_of, open_outputs
from edgeosr.runtime.sources.opening import Source
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.records import Event, Heartbeat, PulseReport


def pulse(seq, **fields):
    measures = 6e-6, 9.41e9, 4e6, -3.5, -31.0
    usual = PulseReport("s", 1, seq, 1000 * seq, 300, None, *measures, "known", "a", "a", 0.25, 0.5, (), "b", 0, None)
    return msgspec.structs.replace(usual, **fields)


def event(seq, emitter=None):
    return Event("s", 1, seq, None, "new_emitter", "", emitter)


def heartbeat(seq):
    return Heartbeat("s", 1, seq, None, "none", 0, None, {}, "b", 0)


def summary(seq, number):
    fields = dict.fromkeys(Emitter.__struct_fields__, 0) | {"sensor": "s", "boot": 1, "seq": seq, "id": number}
    texts = {"pattern": "constant", "verdict": "known", "nearest": "a", "stagger_s": ()}
    return Emitter(**fields | texts | dict.fromkeys(("time", "name", "label", "reason")))


@contextlib.contextmanager
def delivering(output):
    """Whatever ends its thread is raised at the end."""
    failures = []

    def deliver():
        try:
            output.deliver()
        except Exception as error:
            failures.append(error)
            output.close()

    thread = threading.Thread(target=deliver)
    thread.start()
    try:
        yield output
    finally:
        output.close()
        thread.join()
        output.abandon()
    if failures:
        raise failures[0]


@contextlib.contextmanager
def reporting(destination, live=True, **settings):
    """An output, opened as the daemon opens it."""
    config = merged_config(None, {"input": "-", "output": destination, "sensor": "s"} | settings)
    with ExitStack() as stack:
        stack.callback((links := SerialLinks()).close)
        destinations = destinations_of(config, parse_address(config.input))
        recording = open_recording(Path(config.input), config.stated) if Path(config.input).is_file() else None
        source = Source("", live, iter(()), recording=recording)
        (output,) = open_outputs(destinations, config, source, State("state"), links, stack)
        yield stack.enter_context(delivering(output))


def settle(output, records):
    """Offer them, and wait until as many more are sent, left out or held."""

    def settled():
        status = output.status()
        return status.sent + status.dropped + status.held

    wanted = settled() + len(records)
    output.offer(records)
    wait_for(lambda: settled() >= wanted, 30)
