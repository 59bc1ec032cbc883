"""Choosing the view and the detector's settings from the training pulses."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES, Detection, FrontEnd, KeyingView, PulseView
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.scenes import cut_scene
from edgeosr.signals.pulses import shift_frequency

# The pulse view holds this many cycles at most; a longer message needs the keying view.
_WIDEST_PULSE = 512
_SHORTEST_SILENCE = 12
_SMOOTHING = 8
_REPEATS = 16


class _Traits(NamedTuple):
    samples: int
    rate: float
    snr_db: float
    cycles: float  # Bandwidth times width.
    bandwidth_hz: float
    longest_silence_s: float
    shortest_run_s: float


def _keying(pulse: np.ndarray, carrier: float, bandwidth: float, snr_db: float) -> tuple[float, float]:
    """The longest silence and a typical short run, in samples; 0 and NaN for a pulse that is not keyed."""
    smoothing = np.ones(_SMOOTHING) / _SMOOTHING
    if len(pulse) < 16 * _SHORTEST_SILENCE or snr_db < 0:
        return 0, np.nan
    if bandwidth < 1 / _SMOOTHING and snr_db < 10:
        pulse = np.convolve(shift_frequency(pulse, -carrier), smoothing[::2], "same")
    amplitude = np.convolve(np.abs(pulse), smoothing, "valid")
    low, high = np.quantile(amplitude, [0.05, 0.97])
    marks = amplitude > (low + high) / 2
    if not marks.any() or marks.all() or amplitude[~marks].mean() > 0.5 * amplitude[marks].mean():
        return 0, np.nan
    changes = np.flatnonzero(np.diff(marks)) + 1
    runs, silent = np.diff(changes), ~marks[changes[:-1]]
    lasting = runs >= _SHORTEST_SILENCE
    if not (silent & lasting).any():
        return 0, np.nan
    return runs[silent].max(), float(np.quantile(runs[lasting], 0.25))


def measured_pulses(scenes: Iterable[Scene]) -> Iterator[tuple[Scene, np.ndarray]]:
    """Each scene with its pulses, measured within their true bounds."""
    plain = FrontEnd(PulseView(128), Detection(MAX_PULSE_SAMPLES))
    cutter = Cutter(plain, CpuFrontEnd(plain))
    for scene in scenes:
        yield scene, np.concatenate([batch.pulses for batch in cut_scene(cutter, scene, detect=False)])


def _survey(scenes: Iterable[Scene]) -> dict[str, list[_Traits]]:
    traits: dict[str, list[_Traits]] = {}
    for scene, pulses in measured_pulses(scenes):
        for label, pulse in zip(scene.labels, pulses, strict=True):
            samples = scene.samples[pulse["sample"] :][: pulse["samples"]]
            bandwidth, snr_db = pulse["bandwidth_hz"], pulse["snr_db"]
            silence, run = _keying(samples, pulse["frequency_hz"] / scene.rate, bandwidth / scene.rate, snr_db)
            cycles = bandwidth * pulse["width_s"]
            found = _Traits(len(samples), scene.rate, snr_db, cycles, bandwidth, silence / scene.rate, run / scene.rate)
            traits.setdefault(label, []).append(found)
    return traits


def choose_front_end(scenes: Iterable[Scene]) -> FrontEnd:
    """The keying view if any class falls silent in mid-burst or is too rich for one tile; else the pulse view."""
    classes = [_Traits(*np.array(traits).T) for traits in _survey(scenes).values()]
    longest = max(int(np.max(each.samples)) for each in classes)
    max_samples = min(max(Detection().max_samples, 4 * longest), MAX_PULSE_SAMPLES)
    keyed = [each for each in classes if np.median(each.longest_silence_s) > 0]
    if not keyed and max(np.median(each.cycles) for each in classes) < _WIDEST_PULSE:
        cycles = max(np.quantile(each.cycles, 0.97) for each in classes)
        length = min(_WIDEST_PULSE, 128 * math.ceil(1.2 * cycles / 128))
        return FrontEnd(PulseView(length), Detection(max_samples))
    rate = max(float(np.max(each.rate)) for each in classes)
    bandwidth = max(float(np.median(each.bandwidth_hz)) for each in classes)
    # A tile of 512 steps should hold several symbols of the slowest class, and resolve those of the fastest.
    fastest_s = min((float(np.nanmedian(each.shortest_run_s)) for each in keyed), default=4 / bandwidth)
    silence_s = max((float(np.quantile(each.longest_silence_s, 0.9)) for each in keyed), default=0.0)
    step = max(2, round(rate * max(fastest_s / 4, silence_s / 256)))
    points = min(step, 16)
    weakest_db = min(float(np.min(each.snr_db)) for each in classes)
    # An unfamiliar device may pause for longer than any known one, and should still be one burst.
    # Repeats of a packet may follow so closely that they are one burst too.
    max_samples = min(max(max_samples, _REPEATS * longest), MAX_PULSE_SAMPLES) if keyed else max_samples
    detection = Detection(max_samples, 2 * silence_s, round(min(weakest_db - 4, 1.0), 1) if keyed else None)
    return FrontEnd(KeyingView(step / rate, points), detection)
