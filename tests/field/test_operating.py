"""What an operator does, command by command, with no daemon running in between."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import FIXTURES, command_here, pulses_in, run_here, save_sigmf, traffic

from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.recordings.opening import open_recording
from edgeosr.signals.recipe import load_recipe
from edgeosr.signals.scenes import random_pulses, scenes
from edgeosr.training.examples import load_examples

MIX = ["LFM", "wobble", "hops"] * 30


def do(*arguments, state="state"):
    return command_here(*arguments, "--state", state)


def shown(*arguments):
    return json.loads(do(*arguments, "--json"))


def names(seed=1, **settings):
    """What each waveform of the mix is called, if 27 of its 30 pulses agree; `muted` if none is reported."""
    reports = pulses_in(run_here(traffic(MIX, seed)[0], **settings))
    called = {label: Counter() for label in MIX}
    for each in reports:
        called[MIX[round((each["sample"] - 20_000) / 4000)]][each["label"]] += 1
    return [
        "muted" if counts.total() <= 3 else next(n for n, c in counts.items() if c >= 27) for counts in called.values()
    ]


def group_of(label):
    listed = shown("pulses", "list")["pulses"]
    groups = Counter(each["group"] for each in listed if MIX[round((each["sample"] - 20_000) / 4000)] == label)
    return f"g{groups.most_common(1)[0][0]}"


def test_a_group_is_enrolled_another_muted_and_both_outlive_a_new_bundle_and_can_be_undone():
    assert names(0) == ["LFM", None, None]
    wobbles, hopping = group_of("wobble"), group_of("hops")
    (shift,) = shown("enroll", "=1+1 [é]", wobbles, "--dry-run")["replay"]["shifts"]
    assert (shift["before"], shift["after"], shift["count"]) == ("unknown", "=1+1 [é]", 30)
    assert State("state").versions() == [0]
    do("enroll", "=1+1 [é]", wobbles)
    do("mute", hopping)
    assert names() == ["LFM", "=1+1 [é]", "muted"]
    status = shown("status")
    assert status["muted"]["2"] == status["counters"]["pulses_muted"] >= 27

    do("install", "lpi11-d1", "--precision", "fp32")
    assert names(2)[1:] == ["=1+1 [é]", "muted"]
    heard = {f"g{each['id']}": each["heard"] for each in shown("pulses", "list")["groups"]}
    assert heard[hopping] == 90
    do("thresholds", "forget", 1)
    assert names()[1:] == [None, "muted"]
    do("thresholds", "rollback")
    do("thresholds", "rollback")
    assert names()[1:] == ["=1+1 [é]", None]
    history = shown("thresholds", "history")
    assert [each["version"] for each in history] == list(range(6))
    assert history[-1]["change"] == "a rollback to version 1"
    assert history[-1]["origin"].startswith("local user ")


@pytest.mark.parametrize("form", ["annotated", "among others", "bare"])
def test_a_recording_is_enrolled_and_its_class_goes_to_another_sensor(form):
    samples, annotations = traffic(["wobble", *["LFM"] * (form != "annotated")] * 20, 5)
    path = save_sigmf("lesson", samples, annotations if form != "bare" else ())
    if form == "among others":
        with pytest.raises(InputError, match="'LFM', 'wobble'; give --annotated-as"):
            do("enroll", "new", path)
    data = {"annotated": [path], "among others": [path, "--annotated-as", "wobble"]}
    shutil.copy("lesson.sigmf-data", "lesson.iq")
    do("enroll", "new", *data.get(form, ["lesson.iq", "--format", "cf32_le", "--rate", 1e6]), state="first")
    do("enroll", "new", "--export", "new.eosp", state="first")
    for _ in range(2):
        assert "from 20 pulses" in do("enroll", "new", "new.eosp")
    assert names() == ["LFM", "new", None]


def test_rejected_pulses_make_their_like_unknown():
    do("enroll", "both", save_sigmf("lesson", *traffic(["wobble", "hops"] * 15, 5)), "--annotated-as", "wobble")
    do("enroll", "both", "lesson", "--annotated-as", "hops")
    assert names(0) == ["LFM", "both", "both"]
    do("pulses", "reject", *range(3, 91, 3))
    assert names() == ["LFM", "both", None]
    assert len([each for each in shown("pulses", "list")["pulses"] if each["rejected"]]) == 30


def test_pulses_that_are_like_a_known_class_are_enrolled_only_if_the_operator_insists():
    names(0, bundle="lpi11-d1")
    recipe, rng = load_recipe("lpi11-d1"), np.random.default_rng(0)
    p4 = (each for each in random_pulses(recipe, rng) if each.label == "P4" and each.snr_db > 3)
    (scene,) = scenes(recipe, iter([next(p4) for _ in range(30)]), rng)
    marks = [(int(start), 300, "P4") for start in scene.starts]
    path = save_sigmf("p4", scene.samples, marks, recipe.sample_rate)
    with pytest.raises(InputError, match=r"lpi11-d1@.* would take .*\d+% of 'P4'; give --anyway"):
        do("enroll", "mine", path)
    assert "of 'P4'" in shown("enroll", "mine", path, "--anyway")["notes"][0]


def test_saved_pulses_are_valid_sigmf_with_only_the_operators_labels_and_train_reads_them():
    samples = traffic(MIX)[0]
    run_here(samples)
    assert "30 pulses are labelled 'wobble'" in do("pulses", "label", "wobble", group_of("wobble"))
    do("pulses", "label", "LFM", "1,4", "7-8", "--verdict", "known")
    for _ in range(2):
        do("pulses", "save", "--out", "saved/site")
    sigmf.sigmffile.fromfile("saved/site-2.sigmf-meta").validate()
    examples = load_examples([open_recording(Path("saved/site"))], [])[0]
    assert {label: len(each) for label, each in examples.items()} == {"LFM": 3, "wobble": 30}
    assert len(open_recording(Path("saved/site")).pulses) == 90
    first = shown("pulses", "list", 2)["pulses"][0]["sample"]
    pulse = examples["wobble"][0].read()[1]
    np.testing.assert_array_equal(pulse, samples[first : first + len(pulse)].astype(np.complex64))


def shifted_site(count, seed):
    """Chirps with an echo, and a stranger in every five."""
    labels = (["LFM"] * 4 + ["wobble"]) * (count // 5)
    samples, annotations = traffic(labels, seed)
    return samples + 0.8 * np.roll(samples, 14), annotations, np.array(labels)


def test_calibration_on_confirmed_pulses_restores_the_rate_and_keeps_strangers_out():
    def unknown_shares():
        samples, _, labels = shifted_site(750, 1)
        reports = pulses_in(run_here(samples, keep_mb=0))
        truth = labels[[round((each["sample"] - 20_000) / 4000) for each in reports]]
        unknown = np.array([each["verdict"] == "unknown" for each in reports])
        return unknown[truth == "LFM"].mean(), unknown[truth == "wobble"].mean()

    do("thresholds", "set", "--false-reject", 0.05)
    assert unknown_shares()[0] > 0.2
    samples, annotations, labels = shifted_site(500, 0)
    run_here(samples)
    with pytest.raises(InputError, match="no pulse is labelled"):
        do("thresholds", "calibrate")
    ids = [
        each["id"]
        for each in shown("pulses", "list")["pulses"]
        if labels[round((each["sample"] - 20_000) / 4000)] == "LFM"
    ]
    do("pulses", "label", "LFM", *ids[:10])
    with pytest.raises(InputError, match=r"0.05 needs 19 confirmed pulses, and there are 10"):
        do("thresholds", "calibrate")
    do("pulses", "label", "LFM", *ids)
    for data in ((), (save_sigmf("site", samples, annotations),) * 2):
        do("thresholds", "calibrate", *data)
        false_reject, rejection = unknown_shares()
        assert 0.02 < false_reject < 0.085
        assert rejection > 0.95
        sources = {each["label"]: (each["source"], each["n"]) for each in shown("thresholds", "show")["classes"]}
        assert (sources["LFM"][0], sources["Barker"][0]) == ("site", "bundle")
        assert sources["LFM"][1] <= len(ids)
    with pytest.raises(InputError, match=r"0.001 needs 999 pulses, and the site's calibration rests on [34]\d\d"):
        do("thresholds", "set", "--false-reject", 0.001)


def test_install_lists_what_it_cannot_carry_and_a_rollback_brings_it_back():
    do("thresholds", "set", "--false-reject", 0.002)
    do("thresholds", "set", "--false-reject", 0.2, "--label", "Barker")
    notes = shown("install", FIXTURES / "format-1.eosr", "--precision", "fp32", "--dry-run")["notes"]
    assert ["'Barker' is not in use" in notes[0], "0.002 for 2 classes" in notes[1]] == [True, True]
    assert not State("state").installs().bundles
    do("install", FIXTURES / "format-1.eosr", "--precision", "fp32")
    do("install", "--rollback", "--precision", "fp32")
    assert (shown("thresholds", "show")["by_label"], shown("thresholds", "show")["notes"]) == ({"Barker": 0.2}, [])


def test_a_lost_file_of_pulses_is_a_warning_and_the_rest_still_runs():
    do("enroll", "new", save_sigmf("lesson", *traffic(["wobble"] * 10)))
    for name in ("taught", "scores"):
        shutil.rmtree(Path("state", name))
    assert names() == ["LFM", None, None]
    assert "class 'new' from 10 pulses is not in use" in shown("status")["warnings"][0]


def test_state_format_1_opens_with_its_rules_and_pulses():
    shutil.copytree(FIXTURES / "state", "state")
    Path("state/installed.json").unlink()
    thresholds, listed = shown("thresholds", "show"), shown("pulses", "list")
    assert (thresholds["version"], thresholds["by_label"], thresholds["notes"]) == (3, {"Rect": 0.1}, [])
    assert (thresholds["classes"][-1]["label"], thresholds["classes"][-1]["n"]) == ("wobble", 3)
    assert ([each["label"] for each in listed["pulses"]], listed["groups"][0]["heard"]) == (["wobble"] * 3, 3)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("thresholds set --false-reject 1e-7", "needs 9,999,999 pulses"),
        ("thresholds set --false-reject nan", "for 5% write 0.05"),
        ("thresholds set --false-reject 0.1 --label lfm", "no class 'lfm'; it has 'LFM'"),
        ("thresholds rollback", "never been changed"),
        ("thresholds rollback 4", "no version 4"),
        ("thresholds forget 1", "no rule in force"),
        ("pulses label LFM", "name the pulses"),
        ("pulses label LFM 5", "pulse 5 is not kept"),
        ("pulses list x7", "names no pulse"),
        ("pulses reject", "name some pulses"),
        ("pulses save --out x", "no kept pulse"),
        ("enroll new g1", "no group g1"),
        ("enroll new nowhere.sigmf-meta", "does not exist"),
        ("enroll new --export new.eosp", "no class 'new' is enrolled"),
        ("enroll new\x07 g1", "printable"),
        ("mute", "a group to mute"),
        ("mute --band 5e6:4e6", "low and high edges"),
        ("status --sensor mast", "--to"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(command, named):
    with pytest.raises(InputError, match=named):
        do(*command.split())
    assert State("state").versions() == [0]
