"""Kits are gathered for real, so these need pip's index."""

import email
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from helpers import FIXTURES, chirp_train, edgeosr, records, refusal, save_sigmf

from edgeosr.board.kit.gathering import system_for
from edgeosr.board.kit.wheels import Platform, unmet
from edgeosr.bundle.target import load_target
from edgeosr.dsp.kernels.cubins import cubin_name

pytestmark = pytest.mark.skipif(
    not (Path(__file__).parents[2] / "targets").exists(), reason="once, in the checkout, is enough"
)


@pytest.mark.patient
@pytest.mark.parametrize(
    ("target", "jetpack", "python", "glibc", "sm", "cuda"),
    [
        ("jetson-orin", "6.2", "3.10", "2.35", 87, 12),
        pytest.param("jetson-thor", "7", "3.12", "2.39", 110, 13, marks=pytest.mark.thorough),
    ],
)
def test_a_jetpack_kit_is_complete(target, jetpack, python, glibc, sm, cuda):
    assert b"TensorRT" in edgeosr("kit", "--target", target, "--jetpack", jetpack, "--out", "kit").stdout
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd="kit", check=True)
    with tarfile.open(next(Path("kit/pycuda").iterdir())) as source:
        for_pycuda = email.message_from_bytes(source.extractfile("pycuda-2026.1/PKG-INFO").read()).get_all(
            "Requires-Dist"
        )
    board, wanted = (
        Platform(python, "aarch64", glibc),
        ["edgeosr", "pip", "setuptools", "wheel", "numpy<2", *for_pycuda],
    )
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--isolated", "--no-index", "--find-links", "kit/wheels"]
    subprocess.run([*pip, *board.pip_options(), "--dest", "resolved", *wanted], check=True)
    wheels = [path.name for path in Path("kit/wheels").iterdir()]
    assert all(re.search(r"(aarch64|none-any)\.whl$", name) for name in wheels)
    # Only Python 3.10 needs it, so pip on a later one leaves it out.
    assert python != "3.10" or any(name.startswith("tomli-") for name in wheels)
    assert Path("kit/cubins", cubin_name(sm, cuda)).read_bytes().startswith(b"\x7fELF")
    next(Path("kit/wheels").glob("llvmlite-*")).unlink()
    assert [need.startswith("llvmlite") for need in unmet(Path("kit/wheels"), wanted, board)] == [True]


@pytest.mark.patient
def test_a_cpu_kit_installs_offline_and_its_unit_is_valid():
    Path("site.toml").write_text('input = "udp://127.0.0.1:0"\nsensor = "mast-7"')
    edgeosr(
        "kit", "--target", "cpu", "--bundle", FIXTURES / "format-1.eosr", "--config", "site.toml", "--out", "the kit"
    )
    root = Path("root").resolve()
    with zipfile.ZipFile(next(Path("the kit/wheels").glob("edgeosr-*"))) as ours:
        assert {"edgeosr/targets/board/install.sh", "edgeosr/dsp/kernels/fft.cu"} <= set(ours.namelist())
    install = ["bash", "the kit/install.sh", "--root", root]
    if not subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        install[:0] = ["unshare", "--net"]
    bare = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    subprocess.run(install, check=True, env=bare)
    command = [root / "usr/local/bin/edgeosr", "run", "--config", root / "etc/edgeosr/config.toml"]
    (report,) = records(subprocess.check_output([*command, "--input", save_sigmf("one", chirp_train(1))], env=bare))
    assert (report["sensor"], report["bundle"].partition("@")[0]) == ("mast-7", "format-1")
    assert int((root / "etc/sysctl.d/60-edgeosr.conf").read_text().split("=")[1]) >= 4 << 20

    Path("the kit/bundle.eosr").write_bytes(b"")
    assert b"the kit is damaged" in subprocess.run(install, capture_output=True, env=bare).stderr
    assert len(list(root.glob("opt/edgeosr/release-*"))) == 1

    unit = root / "etc/systemd/system/edgeosr.service"
    assert {"Type=notify", "WatchdogSec=30", "User=edgeosr", "Restart=always"} <= set(unit.read_text().splitlines())
    if not shutil.which("systemd-analyze"):
        pytest.skip("all passed but the unit's check, since there is no systemd-analyze")
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "edgeosr" in verified.stderr) == (0, False), verified.stderr
    unit.write_text(unit.read_text().replace("/current/", "/absent/"))
    assert subprocess.run(["systemd-analyze", "verify", unit], capture_output=True).returncode


@pytest.mark.parametrize(("jetpack", "python"), [("6", "3.10"), ("6.2.1", "3.10"), ("7", "3.12"), ("7.10", "3.12")])
def test_a_jetpack_finds_its_system(jetpack, python):
    assert system_for(load_target("jetson-orin"), jetpack).python == python


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--target", "jetson-orin"), "--jetpack for jetson-orin must be 6.1"),
        (("--target", "jetson-orin", "--jetpack", "6.0"), "6.1 or a later 6"),
        (("--target", "jetson-thor", "--jetpack", "6.2"), "7.0 or a later 7"),
        (("--target", "cpu", "--jetpack", "6"), "has no JetPack"),
        (("--target", "nano"), "jetson-orin"),
        (("--target", "cpu", "--out", "."), "already exists"),
        (("--target", "cpu", "--config", "pinned.toml"), "take bundle and state out"),
    ],
)
def test_a_kit_that_could_not_work_is_refused(options, named):
    Path("pinned.toml").write_text('input = "-"\nbundle = "mine.eosr"')
    assert named in refusal("kit", *options)
    assert [path.name for path in Path().iterdir()] == ["pinned.toml"]
