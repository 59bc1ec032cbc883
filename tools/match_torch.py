"""How often the daemon's FP32 verdict on a recording's annotated pulses is PyTorch's.

python tools/match_torch.py RUN BUNDLE RECORDING...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from edgeosr.bundle.file import open_bundle
from edgeosr.export.torch_network import TorchNetwork
from edgeosr.labels.data import open_data
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.training.run import Run

run, name, *recordings = sys.argv[1:]
bundle, same = open_bundle(name), []
in_torch = Recogniser(
    bundle, backend=cpu_backend(bundle)._replace(network=TorchNetwork(Run(Path(run)).trained_model()))
)
with tempfile.TemporaryDirectory() as state:
    for path, recording in open_data(recordings).items():
        command = [sys.executable, "-m", "edgeosr", "run", "--annotated", "--precision=fp32", f"--state={state}"]
        lines = subprocess.check_output(
            [*command, f"--bundle={name}", f"--input={path}", "--output=-?reports=pulses"]
        ).splitlines()
        theirs = [
            (bundle.manifest.labels[nearest], "known" if known else "unknown")
            for batch in in_torch.recognise(recording.annotated())
            for nearest, known in zip(batch.nearest, batch.known, strict=True)
        ]
        same += [
            (ours["nearest"], ours["verdict"]) == each
            for ours, each in zip(map(json.loads, lines), theirs, strict=True)
        ]
print(f"{sum(same):,} of {len(same):,} verdicts are the same")
