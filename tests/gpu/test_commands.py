"""The commands that a board owner runs, on the stand-in GPU."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in
from helpers import (
    FIXTURES,
    chirp_train,
    daemon,
    edgeosr,
    json_of,
    pulses_in,
    records,
    refusal,
    save_sigmf,
    udp_port,
    wait_for,
)

from edgeosr.dsp.kernels.cubins import cubin_name

stand_in.require_bindings()

TINY = FIXTURES / "format-1.eosr"
ONE_ENGINE = ("--state", "state", "--precision", "fp32")
BARE = ("--input", "udp://127.0.0.1:0", "--format", "cf32_le", "--rate", 1e6)


@pytest.fixture(autouse=True)
def board(monkeypatch, own_folders):
    """With its kernels already in the cache, as a kit leaves them."""
    for name, value in stand_in.environment().items():
        monkeypatch.setenv(name, value)
    Path("state/engines").mkdir(parents=True)
    Path("state/engines", cubin_name(87, 12)).write_bytes(stand_in.cubin_path().read_bytes())


def run(*options):
    done = edgeosr("run", "--input", save_sigmf("chirps", chirp_train(4)), "--bundle", TINY, *options)
    assert len(pulses_in(records(done.stdout))) == 4
    assert b"PyCUDA WARNING" not in done.stderr
    return done.stderr.decode()


def outcomes(installed):
    return {each["precision"]: each["outcome"] for each in installed["choice"]["trials"]}


def findings(*options, code=0):
    report = json.loads(edgeosr("doctor", "--json", "--state", "state", *options, code=code).stdout)
    return {each["check"]: each for each in report["findings"]}


def test_install_keeps_the_fastest_engine_and_run_then_uses_it(monkeypatch):
    monkeypatch.setenv("STAND_IN_ENGINES", "fp32=slow,int8=slow")
    installed = json_of("install", "lpi11-d1", "--state", "state")
    assert set(outcomes(installed).values()) == {"passed"}
    assert installed["choice"]["chosen"]["precision"] == "fp16"
    recording = save_sigmf("chirps", chirp_train())
    ours = edgeosr("run", "--input", recording, "--state", "state")
    assert b"on tensorrt fp16" in ours.stderr
    assert b"building" not in ours.stderr
    theirs = edgeosr("run", "--input", recording, "--state", "state", "--backend", "cpu", "--precision", "fp16")
    pairs = list(zip(*(pulses_in(records(each.stdout)) for each in (ours, theirs)), strict=True))
    assert len(pairs) == 20
    for one, other in pairs:
        assert one == other | {
            "boot": 1,
            "score": pytest.approx(other["score"], abs=0.05),
            "p_value": one["p_value"],
            "frequency_hz": pytest.approx(other["frequency_hz"], abs=1),
        }
    assert "INT8 is slower than FP16" in findings()["int8"]["found"]


def test_each_failure_of_a_precision_is_survived_named_and_explained(monkeypatch):
    monkeypatch.setenv("STAND_IN_ENGINES", "fp16=nan,int8=killed")
    assert outcomes(json_of("install", TINY, "--state", "state")) == {
        "fp32": "passed",
        "fp16": "not finite",
        "int8": "killed",
    }
    found = findings()
    assert "add swap" in found["int8"]["fix"]
    assert "overflows" in found["fp16"]["fix"]


def test_when_no_engine_passes_auto_says_why_it_uses_the_cpu_and_a_named_backend_refuses(monkeypatch):
    monkeypatch.setenv("STAND_IN_ENGINES", "fp32=unbuilt,fp16=wrong,int8=aborted")
    line = refusal("install", TINY, "--state", "state", "--backend", "tensorrt")
    assert all(each in line for each in ("fp32 not built", "fp16 wrong (its scores are off", "int8 crashed (SIGABRT"))
    assert not any(Path("state").glob("bundles/*"))
    assert "on cpu fp32" in (said := run(*ONE_ENGINE))
    assert "because no engine passed" in said


def test_a_first_run_builds_and_a_later_one_builds_only_after_a_change(monkeypatch):
    assert "building" in run(*ONE_ENGINE)
    assert "building" not in run(*ONE_ENGINE)
    monkeypatch.setenv("STAND_IN_TENSORRT", "11.4.0")
    assert "building" in run(*ONE_ENGINE)
    monkeypatch.setenv("STAND_IN_NAME", "Another")
    monkeypatch.setenv("STAND_IN_SHARES_MEMORY", "0")
    assert "building" in run(*ONE_ENGINE)
    for plan in Path("state/engines").glob("*.plan"):
        plan.write_bytes(plan.read_bytes()[:-9])
    Path("config.toml").write_text(f'bundle = "{TINY}"\nprecision = "fp32"')
    assert "builds it again" in findings("--config", "config.toml")["engine"]["fix"]
    assert "cannot load the cached engine" in (said := run(*ONE_ENGINE))
    assert "on tensorrt fp32" in said


@pytest.mark.patient
def test_kernels_are_compiled_once_on_a_board_whose_kit_has_none_for_it(monkeypatch):
    monkeypatch.setenv("STAND_IN_SM", "110")
    assert "on tensorrt" in run(*ONE_ENGINE)
    assert Path("state/engines", cubin_name(110, 13)).exists()


@pytest.mark.parametrize(
    ("name", "value", "cause"), [("SM", "0", "no CUDA-capable device"), ("TENSORRT", "8.6.2", "10.3 or later")]
)
def test_a_gpu_that_cannot_serve_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"STAND_IN_{name}", value)
    assert cause in run(*ONE_ENGINE)
    assert cause in refusal("install", TINY, "--backend", "tensorrt")


def send_chirps(link, running):
    data = chirp_train(8).tobytes()
    for first in range(0, len(data), 8192):
        link.sendto(data[first : first + 8192], running.address)


def test_a_gpu_fault_is_reported_and_ends_the_daemon(monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "fault")
    options = (*BARE, "--bundle", TINY, "--precision", "fp32", "--output", "out.jsonl")
    with udp_port() as (link, _), daemon(*options, stderr=subprocess.PIPE) as running:
        Path("fault").touch()
        send_chirps(link, running)
        assert running.process.wait(30) == 3
        said = running.process.stderr.read().decode()
    assert "the GPU failed" in said.splitlines()[-1]
    assert "Traceback" not in said
    last = records(Path("out.jsonl").read_text())[-1]
    assert (last["event"], "illegal memory access" in last["message"]) == ("gpu_fault", True)


def test_a_running_daemon_takes_up_a_new_bundle_on_its_one_gpu_thread_and_ends_cleanly():
    edgeosr("install", TINY, *ONE_ENGINE)
    with (
        udp_port() as (link, _),
        daemon(*BARE, "--precision", "fp32", stderr=subprocess.PIPE, stdout=subprocess.PIPE) as running,
    ):
        assert json_of("install", "lpi11-d1", *ONE_ENGINE)["daemon"]["backend"] == "tensorrt fp32"
        send_chirps(link, running)
        running.wait_for_pulses(8)
        running.stop()
        assert b"PyCUDA" not in running.process.stderr.read()
        assert {each["bundle"].partition("@")[0] for each in pulses_in(records(running.process.stdout.read()))} == {
            "lpi11-d1"
        }


def test_sigterm_during_a_build_leaves_no_child(monkeypatch):
    monkeypatch.setenv("STAND_IN_HANG", "hang")
    Path("hang").touch()
    with subprocess.Popen([sys.executable, "-m", "edgeosr", "run", *map(str, (*BARE, *ONE_ENGINE))]) as process:
        wait_for(lambda: any(Path("state/engines").glob("*.plan")))
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 130
    wait_for(lambda: not Path(f"/proc/{child}/exe").exists(), 10)


def test_doctor_recognises_a_stray_context(monkeypatch):
    Path("site").mkdir()
    left_pushed = "from pycuda import driver; driver.init(); driver.Device(0).retain_primary_context().push()"
    Path("site/sitecustomize.py").write_text(
        f"import sys\nif 'edgeosr.board.doctor.exercise' in sys.orig_argv: {left_pushed}"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path("site").resolve()), os.environ["PYTHONPATH"]]))
    assert "pycuda.autoinit" in findings(code=1)["context"]["fix"]


@pytest.mark.thorough
def test_gpu_check_runs_from_end_to_end():
    tool = Path(__file__).parents[2] / "tools/gpu_check.py"
    options = ["--pulses", "16", "--batches", "1", "8", "--seconds", "0.001", "--bundles"]
    subprocess.run([sys.executable, tool, *options], check=True, capture_output=True)
    results = json.loads(Path("gpu-check.json").read_text())
    assert len(results["agreement"]) == 22
    assert results["baseline error"]["torch on the CPU"] < 0.05
    assert results["times the fastest baseline"].keys() >= {"1 pulses", "8 pulses"}
