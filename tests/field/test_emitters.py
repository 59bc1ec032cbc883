"""Emitters, their names and the limits of classes, through the daemon."""

import json
from pathlib import Path

import pytest
from helpers import chirp, command_here, daemon, noise, pulses_in, records, run_here, udp_port, wait_for, with_pulses

from edgeosr.errors import InputError


def two_radars():
    """One waveform at two carriers, of 1 MS/s: 600 samples every 5,000, and 900 every 10,000."""
    first = ((20_000 + 5000 * index, chirp(600, 0.1, 6, sweep=60)) for index in range(20))
    second = ((22_000 + 10_000 * index, chirp(900, -0.3, 6, sweep=60)) for index in range(10))
    return with_pulses(noise(122_000), *first, *second)


def do(*arguments):
    return command_here(*arguments, "--state", "state")


def last_summaries(every):
    assert [each["seq"] for each in every] == list(range(len(every)))
    return every[-2:]


def test_each_emitter_raises_one_event_and_gets_a_last_summary():
    every = run_here(two_radars())
    assert [each["emitter"] for each in every if each.get("event") == "new_emitter"] == [1, 2]
    facts = [[each[name] for name in ("type", "id", "count", "pattern", "label")] for each in last_summaries(every)]
    assert facts == [["emitter", 1, 20, "constant", "LFM"], ["emitter", 2, 10, "constant", "LFM"]]
    for summary, wanted in zip(every[-2:], ((5e-3, 1e5, 6e-4), (1e-2, -3e5, 9e-4)), strict=True):
        assert [summary[name] for name in ("interval_s", "frequency_hz", "width_s")] == pytest.approx(wanted, rel=0.01)


def test_a_name_and_a_limit_are_versioned_and_the_limit_gives_its_reason():
    run_here(two_radars())
    with pytest.raises(InputError, match="no emitter 3"):
        do("emitters", "name", 3, "harbour")
    do("emitters", "name", 2, "harbour")
    assert [each["name"] for each in json.loads(do("emitters", "list", "--json"))] == [None, "harbour"]
    do("thresholds", "limit", "LFM", "--band", "-4e5:0")
    outcomes = [(each["name"], each["label"], each["reason"]) for each in last_summaries(run_here(two_radars()))]
    assert outcomes == [(None, None, "frequency"), ("harbour", "LFM", None)]
    do("thresholds", "limit", "LFM", "--width", "1e-4:7e-4")
    reasons = [each.get("reason") for each in pulses_in(run_here(two_radars()))]
    assert min(reasons.count("frequency") - 10, reasons.count("width")) >= 9
    do("thresholds", "rollback", 0)
    assert [(each["name"], each["label"]) for each in last_summaries(run_here(two_radars()))] == [(None, "LFM")] * 2


def test_a_live_daemon_sums_up_emitters_that_stop_and_remembers_them_after_a_kill():
    options = ("--input", "udp://127.0.0.1:0", "--format", "cf32_le", "--rate", 1e6, "--precision", "fp32")
    data = two_radars().tobytes()
    for boot, newcomers in ((1, 2), (2, 0)):
        path = Path(f"{boot}.jsonl")
        with daemon(*options, "--output", f"{path}?reports=events,emitters") as running, udp_port() as (own, _):
            for first in range(0, len(data), 32_000):
                own.sendto(data[first : first + 32_000], running.address)
                running.status()
            wait_for(
                lambda path=path: (
                    {(1, 20), (2, 10)} <= {(each.get("id"), each.get("count")) for each in records(path.read_text())}
                ),
                30,
            )
            wait_for(Path("state/emitters.json").exists, 30)
        assert sum(each.get("event") == "new_emitter" for each in records(path.read_text())) == newcomers
