import itertools
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import stand_in
from helpers import (
    COMMAND,
    FIXTURES,
    SHARED_DATA,
    chirp,
    cut,
    edgeosr,
    json_of,
    noise,
    refusal_here,
    save_sigmf,
    wait_for,
)

pytest.importorskip("torch", reason="training needs the train extra")

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.settings import KeyingView, PulseView
from edgeosr.recognition.scenes import match
from edgeosr.recordings.opening import open_recording
from edgeosr.training.choose_view import choose_front_end
from edgeosr.training.distortions import DISTORTED
from edgeosr.training.examples import hold_out
from edgeosr.training.run import Run, open_named

# Mark and space, in samples.
DEVICES = {"door": (40, 40), "=1+1": (120, 480), "porch <é>": (250, 900), "stranger": (400, 150)}


def record_devices(folder, count, seed, faster=(), in_folders=False):
    """The `faster` devices are recorded at twice the rate."""
    rng = np.random.default_rng(seed)
    for number, (label, timing) in enumerate(DEVICES.items()):
        scale = 1 + (label in faster)
        samples, annotations, (mark, space) = noise(count * 24_000 * scale, seed), [], timing
        for start in range(6000 * scale, len(samples), 24_000 * scale):
            bits = rng.integers(1, 3, size=9000 // (mark + 2 * space))
            keying = np.concatenate([*(np.arange(mark + bit * space) < mark for bit in bits), np.ones(mark)])
            keying = keying.repeat(scale)
            samples[start : start + len(keying)] += keying * chirp(len(keying), rng.uniform(-0.3, 0.3), 25, sweep=0)
            annotations.append((start, len(keying), label))
        (home := Path(folder, label if in_folders else "")).mkdir(parents=True, exist_ok=True)
        save_sigmf(home / str(number), samples, [] if in_folders else annotations, rate=250e3 * scale)


def front_end_for(*names):
    return choose_front_end(open_named(list(names), [])[1].survey(np.random.default_rng(0)))


def test_the_view_follows_the_data():
    assert front_end_for("lpi11").view == PulseView(128)
    assert front_end_for("radar").view == PulseView(384)
    record_devices("devices", 4, 0)
    keyed = front_end_for("devices")
    assert isinstance(keyed.view, KeyingView)
    assert keyed.view.step_s * 250e3 == pytest.approx(40 / 4)
    assert keyed.detection.max_gap_s * 250e3 == pytest.approx(2 * 1800, rel=0.02)


def test_unknown_and_excluded_classes_reach_neither_training_nor_calibration():
    corpus, rng, front_end = open_named(["lpi11-d1"], ["P4"])[1], np.random.default_rng(0), front_end_for("lpi11")
    training = itertools.islice(corpus.training_scenes(front_end, rng), 5)
    known = {"LFM", "P1", "P2", "P3", "T1", "T3"}
    assert {label for scene in training for label in scene.labels} == known | {DISTORTED}
    assert {label for scene, _ in corpus.calibration_scenes(front_end, rng, 50) for label in scene.labels} == known


def test_pulses_are_held_out_in_blocks_of_time():
    assert hold_out(list(range(18)))[1] == [3, 4, 5, 12, 13, 14]
    assert hold_out([0, 1, 2]) == ([0, 2], [1])


def test_run_format_1_opens():
    run = Run(FIXTURES / "run")
    assert run.corpus().labels == run.plan.labels == ["LFM", "P1", "P2", "P3", "P4", "T1", "T3"]


@pytest.mark.clocked
def test_recordings_train_export_and_are_recognised_in_a_stream():
    record_devices("devices", 30, 0, faster=["=1+1"], in_folders=True)
    record_devices("later", 15, 1, faster=["door", "porch <é>"])
    shown = edgeosr("train", "devices", "--exclude", "stranger", "--minutes", 0.75).stdout.decode()
    assert re.search(r"=1\+1 +1 +30 +20 +10 .* 0\.5 ", shown)
    assert "no calibration set nowhere" in refusal_here("export", "--target", "cpu", "--calibration", "nowhere")
    assert "only a simulated run" in refusal_here("export", "--target", "cpu", "--calibration", "radar")
    record_devices("site", 3, 2)
    exported = edgeosr("export", "--target", "jetson-orin", "--calibration", "site")
    assert b"left out 3 pulses of classes that the model lacks" in exported.stderr
    assert b"Distorted rejected" in exported.stdout
    bundle = open_bundle("devices.eosr")
    assert bundle.manifest.calibration_set.name == "default + site"
    assert bundle.manifest.calibration_set.tiles.keys() == {"recorded", "known", "distorted", "noise"}
    if stand_in.BINDINGS.exists():
        graphs = {name: (graph, bundle.manifest.front_end.view.shape) for name, graph in bundle.graphs.items()}
        assert stand_in.real_builds(graphs) == {"fp32": True, "fp16": True, "int8": True}
    assert str(Path.cwd()) not in str(json_of("inspect", "devices.eosr"))
    assert b"site-packages" not in open_bundle("devices.eosr").graphs["fp32"]
    result = json_of("evaluate", "devices.eosr", "later", "--detect")
    overall = result["overall"]
    assert (overall["found_once"]["count"], result["false_pulses"]) == (60, 0)
    assert overall["accuracy"]["value"] > 0.95
    assert overall["named_rightly"]["value"] > 0.75
    assert overall["rejection"]["value"] > 0.8
    (support, *_) = json_of("thresholds", "show", "--bundle", "devices.eosr")["classes"]
    assert support["supported"] == pytest.approx(1 / 31)
    shutil.copy("later/0.sigmf-data", "devices/door/0.sigmf-data")
    assert "the data has changed" in refusal_here("export", "--target", "cpu")


@pytest.mark.clocked
def test_training_resumes_after_ctrl_c_and_never_overwrites_a_finished_run(monkeypatch):
    command = ("train", "lpi11-d1", "--out", "mine")
    with subprocess.Popen([*COMMAND, *command, "--minutes", "10"], stderr=subprocess.PIPE) as training:
        wait_for(Path("mine/checkpoint.safetensors").exists)
        training.send_signal(signal.SIGINT)
        assert training.wait(60) == 130
        assert b"Traceback" not in training.stderr.read()
    stopped = Run(Path("mine")).load()
    assert b"resuming" in edgeosr(*command, "--minutes", (stopped.trained_s + 20) / 60).stderr
    finished = Run(Path("mine")).load()
    assert finished.finished
    assert finished.steps > stopped.steps > 0
    assert "holds a finished run" in refusal_here(*command)
    assert "knows other classes" in refusal_here("train", "lpi11-d1", "--from", "mine", "--exclude", "P4")
    edgeosr("train", "lpi11-d1", "--from", "mine", "--out", "tuned", "--minutes", 0.01)
    first, tuned = (Run(Path(name)).trained_model().head[0].weight for name in ("mine", "tuned"))
    assert 0 < (tuned - first).norm() < 0.05 * first.norm()
    Path("few.toml").write_text("known = 200\ndistorted = 100\nnoise = 50")
    Path("board.toml").write_text('name = "mine"\ndescription = "An Orin"\ngpus = [87]\n[[system]]\ncuda = 12')
    for name, value in stand_in.environment().items() if stand_in.BINDINGS.exists() else ():
        monkeypatch.setenv(name, value)
    exported = edgeosr(
        "export", "mine", "--target", "board.toml", "--calibration", "few.toml", "--calibration-pulses", 100
    )
    assert (b"Chose tensorrt" in exported.stdout) == stand_in.BINDINGS.exists()
    assert json_of("inspect", "mine.eosr")["calibration_set"]["tiles"] == {"known": 200, "distorted": 100, "noise": 50}
    assert (
        json_of("evaluate", "mine.eosr", "lpi11-d1", "--snr", 6, "--pulses", 500)["overall"]["accuracy"]["value"] > 0.9
    )


@pytest.mark.parametrize(
    ("annotations", "options", "named"),
    [
        ([], (), "no labelled pulses"),
        ([(100, 300, None)], (), "no labelled pulses"),
        ([(100, 300, "a")], (), "only 1 usable pulse"),
        ([(100, 300, "a")], ("--exclude", "b"), "no such class"),
        ([(100, 300, "a")], ("--exclude", "a"), "leaves no class"),
        ([(at, 300, "a" * 1001) for at in (100, 1000, 2000)], (), "over 1,000 characters"),
        ([(5000, 300, "a")] * 3, (), "no usable labelled pulses"),
    ],
)
def test_data_that_cannot_train_is_refused_with_the_reason(annotations, options, named):
    samples = np.concatenate([noise(4000), np.full(2000, np.nan)])
    assert named in refusal_here("train", save_sigmf("data", samples, annotations), *options)
    assert not Path("runs").exists()


def test_export_with_no_run_says_what_to_do():
    assert "edgeosr train" in refusal_here("export", "--target", "jetson-orin")


@pytest.mark.skipif(not (SHARED_DATA / "ism").exists(), reason="the outside ISM recordings are absent")
def test_real_bursts_are_found_once_each_with_the_settings_learnt_from_others():
    detection, once = front_end_for(str(SHARED_DATA / "ism" / "train")).detection, []
    for path in (SHARED_DATA / "ism" / "test").glob("*.sigmf-meta"):
        recording = open_recording(path)
        found = cut(recording.chunks(), detection)[0]
        fits = match(recording.pulses["start"], recording.pulses["count"], found["sample"], found["samples"])
        once += list(np.bincount(fits[fits >= 0], minlength=len(recording.pulses)) == 1)
    assert len(once) == 340
    assert np.mean(once) >= 0.95
