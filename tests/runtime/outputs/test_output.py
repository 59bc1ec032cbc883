"""Outputs that are slow, or away for a while."""

import json
import select
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest
from helpers import udp_port, wait_for
from reports import delivering, event, heartbeat, pulse, summary

from edgeosr.errors import InputError
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.holdover import Holdover
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import Sink, open_sink
from edgeosr.wire.records import kind_of


class Link(Sink):
    """Every record takes 360 bytes of it."""

    def __init__(self):
        self.records, self.up = [], True

    def write(self, records):
        if not self.up:
            raise OSError("unplugged")
        self.records += records
        return 360 * len(records)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("edgeosr.runtime.outputs.holdover._QUIET_S", 0.15)
    monkeypatch.setattr("edgeosr.runtime.outputs.holdover._PROBE_S", 0.15)


def test_a_short_budget_goes_to_events_heartbeats_summaries_and_the_latest_pulses_in_that_order(monkeypatch):
    monkeypatch.setattr("edgeosr.runtime.outputs.output._QUEUE_S", 0.2)
    link = Link()
    output = Output(parse_address("udp://:9?budget=72000"), link, lossless=False)
    output.offer(list(map(pulse, range(1000))))
    output.offer(
        [summary(1000, 1), summary(1001, 2), summary(1002, 1), heartbeat(1003), event(1004, 3), summary(1005, 3)]
    )
    started = time.monotonic()
    with delivering(output):
        pass
    assert [each.seq for each in link.records] == [1004, 1003, 1005, 1002, 1001, *range(960, 1000)]
    assert time.monotonic() - started > 44 * 360 / 72_000 - 0.03
    assert link.records[1].left_out == output.status().left_out == {"pulse": 960, "emitter": 1}


def test_with_room_to_spare_records_keep_their_order_and_reports_picks_the_kinds():
    records = [pulse(0), event(1), summary(2, 1), pulse(3), heartbeat(4), summary(5, 1), pulse(6)]
    for query, wanted in (("", range(7)), ("?budget=100000", range(7)), ("?reports=Events,emitter", [1, 2, 5])):
        with delivering(Output(parse_address(f"-{query}"), link := Link(), lossless=False)) as output:
            output.offer(records)
        assert ([each.seq for each in link.records], output.status().dropped) == (list(wanted), 0)


@pytest.mark.parametrize(
    ("query", "named"), [("reports=all", "some of"), ("budget=1k", "bytes a second"), ("bud=1", "budget")]
)
def test_a_bad_option_is_named(query, named):
    with pytest.raises(InputError, match=named):
        parse_address(f"out.jsonl?{query}")


def test_events_and_the_latest_summaries_wait_out_an_outage_and_a_restart():
    link, address = Link(), parse_address("serial:///dev/none?baud=9000000")
    link.up = False
    with delivering(Output(address, link, False, Holdover(Path("held"), 1e6))) as first:
        first.offer([event(0), summary(1, 1), pulse(2), summary(3, 1), heartbeat(4), event(5)])
    assert (first.status().sent, first.status().dropped, first.status().held) == (0, 3, 3)
    link.up = True
    with delivering(Output(address, link, False, Holdover(Path("held"), 1e6))) as second:
        wait_for(lambda: len(link.records) == 3, 10)
    assert sorted(each.seq for each in link.records) == [0, 3, 5]
    assert (second.status().sent, second.status().dropped, Path("held").exists()) == (3, 0, False)


def test_the_cap_takes_summaries_before_events():
    held = Holdover(Path("held"), 2000)
    held.hold([*map(event, range(10)), *(summary(seq, seq) for seq in range(10, 40))])
    held.save()
    kinds = [json.loads(line)["type"] for line in Path("held").read_text().splitlines()]
    assert Path("held").stat().st_size <= 2000
    assert (kinds.count("event"), kinds.count("emitter") + held.left_out["emitter"]) == (10, 30)


def test_udp_tells_that_nobody_listens_and_what_mattered_arrives_when_someone_does():
    with udp_port() as (own, url):
        where = own.getsockname()
    with ExitStack() as stack, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as ear:
        sink = open_sink(address := parse_address(url), SerialLinks(), stack)
        with delivering(Output(address, sink, False, Holdover(None, 1e6))) as output:
            output.offer([pulse(0), event(1), pulse(2), summary(3, 1)])
            wait_for(lambda: output.status().held == 2, 10)
            ear.bind(where)
            output.offer([pulse(4)])
            heard = set()
            while len(heard) < 3 and select.select([ear], [], [], 10)[0]:
                heard.add(msgspec.json.decode(ear.recv(2000))["seq"])
    assert heard == {1, 3, 4}
    assert (output.status().sent, output.status().left_out) == (3, {kind_of(pulse(0)): 2})
