"""Trains, combined verdicts and the cost of tracking."""

import dataclasses
import itertools
import subprocess
import time
import tracemalloc
from pathlib import Path

import msgspec
import numpy as np
from helpers import COMMAND, edgeosr, records
from qualifying.tables import per_cent, table

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import CutPulses, annotated_places
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.scenes import match
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.signals.pulses import draw_pulse
from edgeosr.signals.recipe import load_recipe, with_snr
from edgeosr.signals.scenes import scenes
from edgeosr.tracking.roster import Roster
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.emitters import Emitter, Remembered
from edgeosr.wire.frames import stuff
from edgeosr.wire.records import Event, PulseReport, Record
from edgeosr.wire.samples import SampleFramer


def _hear(simulation: Simulation) -> tuple[np.ndarray, list[Record]]:
    """Rows of each pulse's start, length and carrier; and the daemon's records."""
    recipe, truth = simulation.recipe, []
    options = ["--format", "ci16_le", "--rate", recipe.sample_rate, "--output", "out.jsonl", "--state", "state"]
    with subprocess.Popen([*COMMAND, "run", "--input", "-", *map(str, options)], stdin=subprocess.PIPE) as daemon:
        for chunk, placed in simulation.chunks():
            daemon.stdin.write(chunk.values.data)
            truth += [(each.start, each.end - each.start, each.pulse.carrier) for each in placed]
    return np.array(truth), msgspec.json.Decoder(Record).decode_lines(Path("out.jsonl").read_bytes())


def trains(scale: float) -> str:
    recipe = load_recipe("trains")
    truth, heard = _hear(Simulation(recipe, sample_format("ci16_le"), 0, pulses=round(1e6 * scale)))
    reports = np.array([(each.sample, each.samples, each.emitter or 0) for each in heard if type(each) is PulseReport])
    rows, last = match(*truth[:, :2].T, *reports[:, :2].T), {each.id: each for each in heard if type(each) is Emitter}
    lines = []
    for sent in recipe.emitters:
        ids = reports[(rows >= 0) & (truth[rows, 2] == sent.carrier), 2]
        emitter = last[np.bincount(ids[ids > 0]).argmax()]
        pattern = "staggered" if len(sent.intervals_s) > 1 else "jittered" if sent.jitter else "constant"
        summaries = [each for each in heard if type(each) is Emitter and each.id == emitter.id][1:]
        errors = np.abs(np.array([each.interval_s for each in summaries]) / np.mean(sent.intervals_s) - 1)
        right = (ids == emitter.id).sum()
        lines.append(
            [
                *(f"{sent.waveform}, {pattern}", f"{100 * right / (truth[:, 2] == sent.carrier).sum():.1f}"),
                *(per_cent(ids == emitter.id), f"{100 * errors[-1]:.3f}", f"{100 * errors.max():.3f}"),
                per_cent(np.array([each.pattern == pattern for each in summaries])),
                per_cent(
                    np.array(
                        [each.label == (sent.waveform if sent.waveform in recipe.known else None) for each in summaries]
                    )
                ),
            ]
        )
    new = sum(type(each) is Event and each.event == "new_emitter" for each in heard)
    header = ["Emitter", "Sent pulses in its train", "Found pulses in its train", "Interval error, last", "Worst"]
    title = f"{len(truth):,} pulses from {len(recipe.emitters)} emitters raised {new} `new_emitter` events"
    return table(title, [*header, "Pattern right", "Verdict right"], lines)


def verdicts(scale: float) -> str:
    """Each emitter sends 20 pulses, and then the next begins on another tuning."""
    recipe, rng, rows = with_snr(load_recipe("lpi11-d1"), -6), np.random.default_rng(6), []
    each_class, kind = round(300 * scale), sample_format("ci16_le")
    for label in (*recipe.known, *recipe.unknown):
        framer, position = SampleFramer(60_000), 0
        with Path("in.frames").open("wb") as file:
            for number in range(each_class):
                (scene,) = scenes(recipe, itertools.repeat(draw_pulse(recipe, label, rng), 20), rng)
                places = annotated_places(scene.starts, scene.counts, 0, len(scene.samples), scene.rate)
                places["sample"], places["frequency"] = position + 20_000 * np.arange(20), 1e8 * number
                file.write(stuff(list(framer.frames(CutPulses(kind.from_float(scene.samples), kind, places)))))
                position += 400_000
        every = records(edgeosr("run", "--input", "in.frames", "--bundle", "lpi11-d1", "--keep-mb", 0).stdout)
        wanted, found = label if label in recipe.known else None, {}
        for each in every:
            if each["type"] == "emitter":
                found.setdefault(int(each["frequency_hz"] // 1e8), {})[each["id"]] = each["label"]
        right = [list(found.get(number, {}).values()) == [wanted] for number in range(each_class)]
        pulses = np.array([each["label"] == wanted for each in every if each["type"] == "pulse"])
        rows.append(
            [
                label,
                wanted is not None,
                np.mean(pulses),
                np.mean(right),
                np.mean([len(found.get(number, ())) == 1 for number in range(each_class)]),
            ]
        )
    lines = [[row[0], *(f"{100 * each:.1f}" for each in row[2:])] for row in rows]
    for name, known in (("All known", True), ("All unknown", False)):
        lines.append(
            [name, *(f"{100 * each:.1f}" for each in np.mean([row[2:] for row in rows if row[1] == known], 0))]
        )
    title = f"`lpi11-d1` at -6 dB with given bounds: {each_class} emitters of each class, 20 pulses each"
    return table(title, ["Class", "One pulse right", "Emitter right", "Reported as one emitter"], lines)


def tracking_cost(scale: float) -> str:
    """In one process, on the same batches: recognition alone, and tracking alone."""
    recipe, rng, kind = with_snr(load_recipe("lpi11"), 10), np.random.default_rng(0), sample_format("cf32_le")
    recogniser, count, rows = Recogniser(open_bundle("radar")), round(100_000 * scale), []
    (scene,) = itertools.islice(scenes(recipe, itertools.repeat(draw_pulse(recipe, "P4", rng)), rng), 1)
    block = CutPulses(
        kind.from_float(scene.samples),
        kind,
        annotated_places(scene.starts, scene.counts, 0, len(scene.samples), scene.rate),
    )
    for emitters, name in ((1, "1"), (8, "8"), (1000, "1,000"), (count, "Every pulse another")):
        tracemalloc.start()
        tracker = Tracker(Roster(Remembered()), live=False)
        tracker.load_compiled_code()
        held_mb = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        recognising = tracking = 0.0
        for first in range(0, count, len(block.places)):
            places, numbers = block.places.copy(), first + np.arange(len(block.places))
            places["sample"], places["frequency"] = 20_000 * numbers, 2e7 * (numbers % emitters)
            started = time.perf_counter()
            batches = list(recogniser.recognise([dataclasses.replace(block, places=places)]))
            recognising += (middle := time.perf_counter()) - started
            for batch in batches:
                tracker.follow(batch, recogniser.bundle)
            tracking += time.perf_counter() - middle
        costs = (f"{1e6 * each / count:.1f}" for each in (recognising, tracking))
        rows.append(
            [
                name,
                f"{len(tracker.last_summaries()):,}",
                *costs,
                f"{100 * tracking / (recognising + tracking):.1f}",
                f"{held_mb:.0f}",
            ]
        )
    header = ["Emitters", "Found", "Recognition, µs a pulse", "Tracking", "Per cent", "Tracker's arrays, MB"]
    return table(f"The cost of tracking, over {count:,} pre-cut pulses", header, rows)
