"""Scenes written as SigMF, sent through `edgeosr run`, and its reports paired with the truth."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.scene import Scene
from edgeosr.evaluation.outcomes import OUTCOME, REPORTED, Truth, compare
from edgeosr.wire.records import PulseReport, Record

EDGEOSR = [sys.executable, "-m", "edgeosr"]
_FILE_SAMPLES = 100_000_000
_MEASURED = [("frequency_hz", "f8"), ("snr_db", "f8"), ("flagged", "?")]
REPORT = np.dtype(REPORTED.descr + _MEASURED)
# `early` and `late` are how far the report's ends lie after the pulse's half-amplitude points.
ROW = np.dtype([*OUTCOME.descr, ("label", "U20"), *((name, "f8") for name in ("count", "early", "late", "snr_error"))])


class Mode(NamedTuple):
    annotated: bool
    precision: str = "fp32"


GIVEN, DETECTED = Mode(True), Mode(False)


class Heard(NamedTuple):
    """A scene without its samples, and the reports that fall within it, counted from its start."""

    scene: Scene
    reports: np.ndarray


def run(bundle: str, mode: Mode, *options: object, stdin: object = None) -> np.ndarray:
    with tempfile.TemporaryDirectory() as state:
        options += (f"--bundle={bundle}", f"--state={state}", "--backend=cpu", f"--precision={mode.precision}")
        command = [*EDGEOSR, "run", *map(str, options), *["--annotated"] * mode.annotated]
        done = subprocess.run(command, stdin=stdin, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    labels = open_bundle(bundle).manifest.labels
    rows = [
        (
            *(each.sample, each.samples, labels.index(each.nearest), each.score, each.p_value),
            *(each.verdict == "known", each.frequency_hz, each.snr_db, bool(each.flags)),
        )
        for each in msgspec.json.Decoder(Record).decode_lines(done.stdout)
        if isinstance(each, PulseReport)
    ]
    return np.sort(np.array(rows, REPORT), order="sample", kind="stable")


def _write(path: Path, scenes: Iterator[Scene], datatype: str) -> list[tuple[int, Scene]]:
    """Each scene is a capture on a frequency of its own, a hertz apart, so the detector starts afresh for it."""
    placed, marks, position = [], [], 0
    with path.with_suffix(".sigmf-data").open("wb") as data:
        while position < _FILE_SAMPLES and (scene := next(scenes, None)):
            data.write(sample_format(datatype).from_float(scene.samples).data)
            marks += zip((position + scene.starts).tolist(), scene.counts.tolist(), strict=True)
            placed.append((position, type(scene)(**vars(scene) | {"samples": None, "signals": ()})))
            position += len(scene.samples)
    meta = {
        "global": {
            "core:datatype": datatype,
            "core:sample_rate": placed and placed[0][1].rate,
            "core:version": "1.2.0",
        },
        "captures": [{"core:sample_start": at, "core:frequency": index} for index, (at, _) in enumerate(placed)],
        "annotations": [{"core:sample_start": start, "core:sample_count": count} for start, count in marks],
    }
    path.write_text(json.dumps(meta))
    return placed


def hear(bundle: str, scenes: Iterable[Scene], *modes: Mode, datatype: str = "cf32_le") -> list[list[Heard]]:
    """For each mode, what was heard of each scene."""
    scenes, heard = iter(scenes), [[] for _ in modes]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenes.sigmf-meta")
        while placed := _write(path, scenes, datatype):
            for mode, into in zip(modes, heard, strict=True):
                reports = run(bundle, mode, f"--input={path}")
                parts = np.split(reports, np.searchsorted(reports["sample"], [at for at, _ in placed[1:]]))
                for (at, scene), part in zip(placed, parts, strict=True):
                    part["sample"] -= at
                    into.append(Heard(scene, part))
    return heard


def outcomes(bundle: str, heard: list[Heard]) -> np.ndarray:
    """A row for each true pulse."""
    labels, parts = open_bundle(bundle).manifest.labels, []
    for scene, reports in heard:
        found = compare(Truth(scene.starts, scene.counts, scene.labels, scene.snr_db), reports, labels).rows
        rows = np.zeros(len(found), ROW)
        rows[list(OUTCOME.names)], rows["label"], rows["count"] = found, scene.labels, scene.counts
        if len(reports) and hasattr(scene, "insets"):
            own = reports[np.abs(reports["sample"] - scene.starts[:, None]).argmin(axis=1)]
            rows["early"] = own["sample"] - scene.starts - scene.insets[:, 0]
            rows["late"] = own["sample"] + own["samples"] - scene.starts - scene.counts + scene.insets[:, 1]
            rows["snr_error"] = own["snr_db"] - scene.snr_db
        parts.append(rows)
    return np.concatenate(parts)
