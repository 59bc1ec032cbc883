import json
from pathlib import Path

import numpy as np
from helpers import command_here, pulses_in, run_here, traffic
from scipy.stats import kstest

from edgeosr.field import sampling


def listed(*options):
    return json.loads(command_here("pulses", "list", *options, "--json", "--state", "state"))


def counters():
    return json.loads(command_here("status", "--json", "--state", "state"))["counters"]


def test_the_sample_is_even_over_the_stream_and_a_rare_stranger_is_kept_beside_a_common_one(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_PULSES", 50)
    labels = ["LFM", "wobble"] * 600
    labels[701] = "hops"
    run_here(traffic(labels)[0])
    kept = listed()["pulses"]
    rows = np.array([round((each["sample"] - 20_000) / 4000) for each in kept])
    assert 701 in rows
    assert 50 < len(kept) < 100
    assert kstest(rows[rows % 2 == 0] / 1200, "uniform").pvalue > 1e-4
    assert sum(each["heard"] for each in listed()["groups"]) == counters()["unknown"]


def test_the_cap_holds_and_never_takes_what_was_labelled():
    run_here(traffic(["LFM", "wobble"] * 10)[0])
    command_here("pulses", "label", "mine", "1-20", "--state", "state")
    for seed in (1, 2):
        run_here(traffic(["LFM", "wobble", "hops"] * 100, seed)[0], keep_mb=1.5)
        assert 0.7e6 < Path("state/pulses.sqlite").stat().st_size < 1.5e6
    assert sum(each["boot"] == 3 for each in listed()["pulses"]) > 20
    run_here(traffic(["LFM"] * 10)[0], keep_mb=0.1)
    assert [each["id"] for each in listed()["pulses"]] == list(range(1, 21))
    assert counters()["pulses_unkept"] == 10


def test_a_damaged_store_costs_no_report():
    Path("state").mkdir()
    Path("state/pulses.sqlite").write_bytes(b"not a database" * 100)
    assert len(pulses_in(run_here(traffic(["LFM", "wobble"] * 5)[0]))) == counters()["pulses_unkept"] == 10
    assert Path("state/pulses.sqlite").read_bytes().startswith(b"not a database")
