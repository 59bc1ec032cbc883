"""Train on real bursts with six classes left out, then try other bursts: over UDP as they are, and changed.

    python tools/ism_splits.py DATA WORK

DATA holds train/ and test/, each with one annotated SigMF recording per class. Results are saved in WORK as
each split ends. A split that is done is not run again, nor is a training or an export that is done.
"""

import argparse
import json
import os
import select
import socket
import subprocess
import threading
import time
import tty
from pathlib import Path

import numpy as np
from qualifying.bursts import SPLITS, changed_bursts, trains, unknown_in
from qualifying.hearing import DETECTED, EDGEOSR, GIVEN, Heard, hear, outcomes

from edgeosr.bundle.file import open_bundle
from edgeosr.evaluation.measures import measure
from edgeosr.evaluation.outcomes import Truth, compare, from_reports
from edgeosr.labels.data import open_data
from edgeosr.recordings.recording import Recording
from edgeosr.runtime.control.local import daemon_status

DATAGRAM, TIMES_REAL_TIME = 1472, 10


def collect(descriptors: list[int], done: threading.Event, heard: dict[int, bytes]) -> None:
    while (ready := select.select(descriptors, [], [], 0.3)[0]) or not done.is_set():
        for descriptor in ready:
            heard[descriptor] += os.read(descriptor, 1 << 16)


def stream(bundle: Path, recordings: list[Recording]) -> list[dict]:
    """The pulse reports for the recordings sent end to end as bare samples. UDP and serial must agree."""
    first, state = recordings[0], bundle.with_suffix(".state")
    line, port = os.openpty()
    tty.setraw(port)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        heard, done = {link.fileno(): b"", line: b""}, threading.Event()
        listener = threading.Thread(target=collect, args=(list(heard), done, heard), daemon=True)
        listener.start()
        options = ["--bundle", bundle, "--state", state, "--input", "udp://127.0.0.1:0"]
        options += ["--format", first.format.name, "--rate", first.rate]
        options += ["--output", f"udp://127.0.0.1:{link.getsockname()[1]}"]
        options += ["--output", f"serial://{os.ttyname(port)}?baud=4000000"]
        with subprocess.Popen([*EDGEOSR, "run", *map(str, options)]) as daemon:
            try:
                while not (status := daemon_status(state)):
                    assert daemon.poll() is None, "the daemon failed"
                    time.sleep(0.1)
                data = b"".join(recording.path.read_bytes() for recording in recordings)
                pace, started = first.required_rate() * first.format.sample_bytes * TIMES_REAL_TIME, time.monotonic()
                for at in range(0, len(data), DATAGRAM):
                    time.sleep(max(0, started + at / pace - time.monotonic()))
                    link.sendto(data[at : at + DATAGRAM], ("127.0.0.1", int(status.input.rpartition(":")[2])))
            finally:
                daemon.terminate()
        done.set()
        listener.join()
        assert heard[link.fileno()] == heard[line], "UDP and serial carried different reports"
    os.close(line)
    os.close(port)
    return [record for record in map(json.loads, heard[line].splitlines()) if record["type"] == "pulse"]


def truth_of(recordings: list[Recording]) -> Truth:
    offsets = np.cumsum([0, *(recording.sample_count for recording in recordings[:-1])])
    starts = np.concatenate([each.pulses["start"] + offset for each, offset in zip(recordings, offsets, strict=True)])
    counts = np.concatenate([each.pulses["count"] for each in recordings])
    labels = [each.labels[number] for each in recordings for number in each.pulses["label"]]
    return Truth(starts, counts, labels, np.full(len(starts), np.nan))


def is_split_or_named(heard: Heard, classes: list[str]) -> bool:
    """Whether every packet has a report to itself, or every one lies within a report that is named rightly."""
    scene, reports = heard
    rows = compare(Truth(scene.starts, scene.counts, scene.labels, scene.snr_db), reports, classes).rows
    named = reports[reports["known"] & (reports["nearest"] == rows["truth"][0])]
    middles = (scene.starts + scene.counts // 2)[:, None]
    covered = ((named["sample"] < middles) & (middles < named["sample"] + named["samples"])).any(axis=1)
    return bool((rows["found"] & (rows["reports"] == 1)).all() or covered.all())


def with_changes(bundle: str, classes: list[str], data: Path) -> dict:
    figures = {}
    for name in ("whole", "cropped"):
        scenes = (scene for seed in range(3) for scene in changed_bursts(data, name == "cropped", seed))
        found = measure(outcomes(bundle, hear(bundle, scenes, GIVEN)[0]), len(classes))
        figures |= {f"{name}_{key}": getattr(found, key).value for key in ("accuracy", "false_reject", "rejection")}
        figures[f"{name}_auroc"] = found.auroc
    known = (scene for seed in range(3) for scene in trains(data, seed) if scene.labels[0] in classes)
    right = [is_split_or_named(each, classes) for each in hear(bundle, known, DETECTED)[0]]
    return figures | {"trains": len(right), "trains_right": sum(right)}


def run_split(split: int, data: Path, work: Path, minutes: float) -> dict:
    recordings = list(open_data([str(data / "test")]).values())
    truth = truth_of(recordings)
    excluded = unknown_in(split, data)
    run, bundle = work / f"split-{split}", work / f"split-{split}.eosr"
    timing, started = run.with_suffix(".seconds"), time.monotonic()
    if not timing.exists():
        options = [f"--out={run}", f"--minutes={minutes}", *(f"--exclude={label}" for label in excluded)]
        subprocess.run([*EDGEOSR, "train", str(data / "train"), *options], check=True, stdout=subprocess.DEVNULL)
        timing.write_text(str(time.monotonic() - started))
    export = [*EDGEOSR, "export", str(run), "--target=jetson-orin", f"--out={bundle}"]
    if not bundle.exists():
        subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    classes = open_bundle(str(bundle)).manifest.labels
    streamed = compare(truth, from_reports(stream(bundle, recordings), classes), classes)
    rows = streamed.rows
    once, known = rows["found"] & (rows["reports"] == 1), rows["truth"] >= 0
    named = once & rows["known"] & (rows["nearest"] == rows["truth"])
    return {
        "excluded": excluded,
        "training_s": float(timing.read_text()),
        "found_once": once.mean(),
        "named_rightly": named[known].mean(),
        "called_unknown": (once & ~rows["known"])[~known].mean(),
        "auroc": measure(rows, len(classes)).auroc,
        "known_bursts": int(known.sum()),
        "excluded_bursts": int((~known).sum()),
        "false_pulses": streamed.false_pulses,
    } | with_changes(str(bundle), classes, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    arguments = parser.parse_args()
    results = []
    for split in range(SPLITS):
        saved = arguments.work / f"split-{split}.json"
        if not saved.exists():
            saved.write_text(json.dumps(run_split(split, arguments.data, arguments.work, arguments.minutes)))
        results.append(json.loads(saved.read_text()))
        print(split, results[-1], flush=True)
    print(
        "mean",
        {key: round(float(np.mean([each[key] for each in results])), 4) for key in results[0] if key != "excluded"},
    )


if __name__ == "__main__":
    main()
