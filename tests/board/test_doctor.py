import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import edgeosr, refusal, serial_port
from msgspec.structs import replace

from edgeosr.board.doctor.engines import judge_trials
from edgeosr.board.doctor.libraries import check_libraries
from edgeosr.board.doctor.ports import check_port
from edgeosr.board.host import read_host
from edgeosr.selection.records import Choice, Trial

JETSON = {
    "proc/device-tree/model": "NVIDIA Jetson Orin Nano\0",
    "proc/meminfo": "MemTotal: 7802880 kB\nMemAvailable: 1024000 kB\nSwapTotal: 0 kB\n",
    "proc/sys/net/core/rmem_max": "212992\n",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n",
    "etc/nvpmodel.conf": "# < POWER_MODEL ID=1 NAME=no >\n< POWER_MODEL ID=0 NAME=9W >\n< POWER_MODEL ID=1 NAME=7W >\n",
    "var/lib/nvpmodel/status": "pmode:0001\n",
    "sys/class/devfreq/17000000.gpu/min_freq": "306000000\n",
    "sys/class/devfreq/17000000.gpu/cur_freq": "408000000\n",
    "sys/class/devfreq/17000000.gpu/max_freq": "624750000\n",
    "usr/lib/python3.10/dist-packages/tensorrt/__init__.py": "",
}


def write(files, folder):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder).resolve()


def test_a_boards_model_power_mode_and_clocks_are_recorded():
    host = read_host(write(JETSON, "root"))
    assert (host.board, host.l4t, host.power_mode, host.gpu_mhz) == (
        "NVIDIA Jetson Orin Nano",
        "36.4.3",
        "7W",
        (306, 408, 624),
    )
    assert (host.memory_mb, host.available_mb, host.socket_buffer_limit) == (7620, 1000, 212_992)


@pytest.mark.parametrize(
    ("errors", "fixes"),
    [
        (
            {
                "tensorrt": "No module named 'tensorrt'",
                "pycuda": "No module named 'pycuda'",
                "onnxruntime": "_ARRAY_API not found",
            },
            {"tensorrt": "--system-site-packages", "pycuda": "cuda.h", "onnxruntime": "numpy<2"},
        ),
        (
            {"tensorrt": "libnvdla_compiler.so: cannot open shared object file", "pycuda": "libcuda.so.1: cannot open"},
            {"tensorrt": "nvidia-l4t-dla-compiler", "pycuda": "driver is missing"},
        ),
    ],
)
def test_each_failure_to_import_is_shown_with_its_fix(monkeypatch, errors, fixes):
    modules = write({f"{name}.py": f"raise ImportError({error!r})" for name, error in errors.items()}, "modules")
    monkeypatch.setenv("PYTHONPATH", str(modules))
    root = write(JETSON, "root")
    failures = {each.check: each for each in check_libraries(read_host(root), root) if each.status == "failure"}
    assert failures.keys() == fixes.keys()
    for name, failure in failures.items():
        assert errors[name] in failure.found
        assert fixes[name] in failure.fix


def test_a_graph_that_does_not_build_and_a_slow_start_after_idling_are_explained():
    host, quick = read_host(write(JETSON, "root")), Trial("tensorrt", "fp16", "passed", "", None, 9000, 0.5, 0.6)

    def judged(chosen):
        trials = [chosen, Trial("tensorrt", "int8", "not built", "no tactic", "int8.log")]
        return {each.check: each for each in judge_trials(Choice("radar", "Orin", trials, chosen, ""), host)}

    assert "int8.log" in judged(quick)["int8"].found
    assert judged(quick)["latency"].status == "ok"
    slow = judged(replace(quick, after_idle_ms=4.0))["latency"]
    assert ("7W" in slow.found, "jetson_clocks" in slow.fix) == (True, True)


def test_a_held_port_names_its_holder():
    with serial_port() as (_, address):
        port = address.removeprefix("serial://").partition("?")[0]
        assert check_port(port, os.getpid(), True).status == "ok"
        with Path(port).open("rb") as file, subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file) as holder:
            Path("config.toml").write_text(f'output = ["{address}", "mqtts://mast:secret@127.0.0.1"]')
            report = json.loads(edgeosr("doctor", "--json", "--config", "config.toml", code=1).stdout)
    (failure,) = (each for each in report["findings"] if each["status"] == "failure")
    assert f"cat (process {holder.pid})" in failure["found"]


def test_a_forbidden_or_absent_port_and_the_console_are_told_apart(monkeypatch):
    with serial_port() as (_, address):
        # Tests may run as root, whom no port forbids.
        monkeypatch.setattr(os, "access", lambda *_: False)
        monkeypatch.setattr("edgeosr.board.doctor.ports._holders", lambda port: set())
        assert "usermod -aG" in check_port(address.removeprefix("serial://").partition("?")[0], None, True).fix
    assert "no such port" in check_port("absent", None, True).found
    assert "console" in check_port("ttyTCU0", None, True).found
    assert "console" in refusal("run", "--input", f"serial://{Path.cwd()}/ttyTCU0")
