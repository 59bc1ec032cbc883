"""Recordings of a site, and what a state folder's daemon makes of them."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from helpers import edgeosr, pulses_in, records
from msgspec.structs import replace
from qualifying.streams import Stream

from edgeosr.dsp.formats import sample_format
from edgeosr.recognition.scenes import match
from edgeosr.signals.recipe import Recipe, load_recipe

_FORMAT = sample_format("cf32_le")


class Site(NamedTuple):
    path: str
    starts: np.ndarray
    counts: np.ndarray
    labels: np.ndarray

    def truth_of(self, pulses: list[dict]) -> np.ndarray:
        """The label of each report or kept pulse, or an empty one."""
        starts = np.array([each["sample"] for each in pulses])
        rate = json.loads(Path(self.path).read_text())["global"]["core:sample_rate"]
        rows = match(self.starts, self.counts, starts, np.array([each["width_s"] * rate for each in pulses]))
        return np.append(self.labels, "")[rows]


def radar_at(*en0_db: float) -> Recipe:
    recipe = load_recipe("radar")
    return replace(recipe, pulse=replace(recipe.pulse, en0_db=(en0_db[0], en0_db[-1])))


def record(name: str, streams: Iterable[Stream], channel: np.ndarray | None = None) -> Site:
    """Each stream is a capture. `channel` is an impulse response, which the signals pass and the noise does not."""
    starts, counts, labels, captures, position = [], [], [], [], 0
    with Path(f"{name}.sigmf-data").open("wb") as data:
        for each in streams:
            heard = each.samples
            if channel is not None:
                heard = each.digitised([(at, np.convolve(signal, channel).astype("c8")) for at, signal in each.signals])
            data.write(_FORMAT.from_float(heard).tobytes())
            captures.append({"core:sample_start": position, "core:frequency": 9.4e9 + len(captures)})
            starts, counts, labels = [*starts, *(position + each.starts)], [*counts, *each.counts], labels + each.labels
            position += len(heard)
    marks = [
        {"core:sample_start": int(start), "core:sample_count": int(count), "core:label": label}
        for start, count, label in zip(starts, counts, labels, strict=True)
    ]
    header = {"core:datatype": _FORMAT.name, "core:sample_rate": each.rate, "core:version": "1.2.0"}
    Path(path := f"{name}.sigmf-meta").write_text(
        json.dumps({"global": header, "captures": captures, "annotations": marks})
    )
    return Site(path, np.array(starts), np.array(counts), np.array(labels))


def hear(site: Site, state: str, *options: object) -> tuple[np.ndarray, np.ndarray, list[dict]]:
    """Each report's true label and the name it got, which is empty if unknown; and the other records."""
    every = records(edgeosr("run", "--input", site.path, "--state", state, *options).stdout)
    reports = pulses_in(every)
    named = np.array([each["label"] or "" for each in reports])
    return site.truth_of(reports), named, [each for each in every if each["type"] != "pulse"]
