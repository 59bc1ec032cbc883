"""The papers' models, from training to a bundle."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import edgeosr, json_of, refusal_here

torch = pytest.importorskip("torch", reason="training needs the train extra")


from edgeosr.recognition.cutter import Cutter
from edgeosr.training.feed import CompanionFrontEnd, labelled_tiles
from edgeosr.training.lessons.lesson import drawn
from edgeosr.training.run import Run

RECIPE = """
sample_rate = 50e6
known = ["LFM", "Rect"]
pulse = {samples = [300, 300], carrier = [0.2, 0.25], snr_db = [-4, 4]}
waveforms = {time_bandwidth = [15, 30]}
"""


def unseen(run):
    backend = CompanionFrontEnd(run.plan.front_end, True, None)
    (scene,) = itertools.islice(run.corpus().trial_scenes(run.plan.front_end, np.random.default_rng(99)), 1)
    backend.begin(scene)
    tiles, classes = labelled_tiles(Cutter(run.plan.front_end, backend), scene, run.plan.labels, detect=False)
    parts = backend.parted(tiles[classes < 2])
    return *(drawn(run.plan.front_end.view, torch.from_numpy(parts[name])) for name in ("tiles", "clean")), classes[
        classes < 2
    ]


@pytest.mark.thorough
def test_cir_learns_in_two_processes_and_export_distils_it():
    Path("two.toml").write_text(RECIPE)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "edgeosr"]
    done = subprocess.run(
        [*torchrun, "train", "two.toml", "--model=cir", "--size=small", "--minutes=0.5"],
        capture_output=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert (done.returncode, done.stdout.count(b"Trained runs/two-cir")) == (0, 1), done.stderr.decode()
    run = Run(Path("runs/two-cir"))
    assert run.load().device.startswith("2 x ")
    model, (noisy, clean, classes) = run.trained_model(), unseen(run)
    with torch.no_grad():
        before, after = ((each - clean).square().mean() for each in (noisy, model.denoiser(noisy)))
        assert 10 * torch.log10(before / after) > 3
        assert (model(noisy)[1].argmin(1).numpy() == classes).mean() > 0.95

    assert "but not both" in refusal_here("export", "--target=cpu", "--student=small", "--no-distill")
    assert "no student huge" in refusal_here("distill", run.folder, "--student=huge")
    exported = edgeosr("export", "--target=cpu", "--minutes=0.2", "--calibration-pulses=100")
    assert b"compact, distilled from small cir" in exported.stdout
    assert json_of("evaluate", "two-cir.eosr", "two.toml", "--pulses=200")["overall"]["accuracy"]["value"] > 0.8
    assert "already the compact model" in refusal_here("distill", "runs/two-cir-compact")
