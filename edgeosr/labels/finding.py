"""Finding the pulses in recordings that are known to hold one class, before any model says what they are like."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from edgeosr.dsp.channeliser import FRAME
from edgeosr.dsp.floor import WARM_UP_FRAMES
from edgeosr.dsp.inputs import Input
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES, Detection, FrontEnd, PulseView
from edgeosr.labels.envelope import is_steady, loud_spans, pulse_bounds
from edgeosr.labels.keying import longest_silence
from edgeosr.labels.marks import in_file, marked
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import DESCRIPTION, Cutter
from edgeosr.recordings.recording import Recording

log = logging.getLogger(__name__)

LONGEST_PULSE = MAX_PULSE_SAMPLES // 2
_WARM_UP = WARM_UP_FRAMES * FRAME
_SNIPPET = 2048
# The detector needs this many samples of noise, and this share of its warm-up, to learn a floor from.
_LEAST_NOISE, _LEAST_NOISE_SHARE = 1024, 0.15
_SURVEYED_FILES = 32
_SCRAP_DB, _STUB_SHARE = 10, 0.15


def _head(recording: Recording) -> np.ndarray:
    """As many samples as one pulse may have. A long file loses its DC offset, which would pass for a pulse."""
    samples = recording.format.to_float(recording.read(0, min(recording.sample_count, LONGEST_PULSE)))
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    return samples - samples.mean() if len(samples) > _WARM_UP else samples


def _only_span(samples: np.ndarray) -> np.ndarray:
    return np.stack(pulse_bounds(samples[None]), axis=1)


def _with_spans(recording: Recording, spans: np.ndarray, label: str) -> Recording:
    """It has the label even if it has no pulse."""
    with_pulses = marked(recording, spans[:, 0], spans[:, 1] - spans[:, 0], [label] * len(spans))
    return dataclasses.replace(with_pulses, labels=[label] if label else [])


def _one_pulse(recording: Recording) -> np.ndarray | None:
    """Its span, if the file is one pulse with too little noise for the detector."""
    if recording.sample_count > LONGEST_PULSE:
        return None
    if not recording.sample_count:
        return np.zeros((0, 2), np.int64)
    ((start, end),) = span = _only_span(samples := _head(recording))
    window = min(len(samples), _WARM_UP)
    cramped = window - max(min(end, window) - start, 0) < max(_LEAST_NOISE, _LEAST_NOISE_SHARE * window)
    return span if len(samples) <= _SNIPPET or (cramped and is_steady(samples[start:end])) else None


@lru_cache(4)
def _cutter(detection: Detection) -> Cutter:
    front_end = FrontEnd(PulseView(128), detection)
    return Cutter(front_end, CpuFrontEnd(front_end))


def _measured(inputs: Iterable[Input], detection: Detection) -> np.ndarray:
    batches = _cutter(detection).cut_all(inputs)
    pulses = np.concatenate([np.zeros(0, DESCRIPTION), *(batch.pulses for batch in batches)])
    return pulses[np.argsort(pulses["sample"], kind="stable")]


def _detected(recording: Recording, gap_s: float) -> np.ndarray:
    longest = min(max(1 << recording.sample_count.bit_length(), Detection().max_samples), LONGEST_PULSE)
    return _measured(recording.chunks(), Detection(longest, gap_s, 1.0 if gap_s else None))


def _loud(recording: Recording) -> np.ndarray:
    return _measured(_with_spans(recording, loud_spans(_head(recording)), "").annotated(), Detection())


def _without_scraps(found: list[np.ndarray]) -> list[np.ndarray]:
    """Interference and leakage are far weaker than the class's pulses, and of another length."""
    every = np.concatenate(found)
    if not len(every):
        return found
    weak_db = np.quantile(every["snr_db"], 0.75) - _SCRAP_DB
    shortest, longest = np.quantile(every["width_s"][every["snr_db"] > weak_db], [0.05, 0.95])
    leeway = max(1.5, longest / shortest)
    shortest, longest = shortest / leeway, longest * leeway
    return [
        each[(each["snr_db"] > weak_db) | ((shortest < each["width_s"]) & (each["width_s"] < longest))]
        for each in found
    ]


def _joined(recording: Recording, pulses: np.ndarray, gap_s: float) -> np.ndarray:
    """Their spans. Those that all but touch are parts of one signal too, such as an FSK packet's two tones."""
    if not len(pulses):
        return np.zeros((0, 2), np.int64)
    starts, counts = pulses["sample"], pulses["samples"]
    ends, touching = np.maximum.accumulate(starts + counts), np.minimum(2 * FRAME, (counts[1:] + counts[:-1]) // 20)
    apart = starts[1:] - ends[:-1] > np.maximum(touching, gap_s * recording.required_rate())
    return in_file(recording, np.stack([starts[np.append(True, apart)], ends[np.append(apart, True)]], axis=1))


def _without_stubs(spans: list[np.ndarray], recordings: list[Recording], label: str) -> list[np.ndarray]:
    """A few stray marks are no burst."""
    seconds = [np.diff(each)[:, 0] / one.required_rate() for each, one in zip(spans, recordings, strict=True)]
    every = np.concatenate(seconds)
    shortest = _STUB_SHARE * np.quantile(every, 0.75) if len(every) else 0
    if stubs := (every < shortest).sum():
        log.info("%r: skipped %d scraps that are far shorter than its bursts", label, stubs)
    return [each[lengths >= shortest] for each, lengths in zip(spans, seconds, strict=True)]


def _bursts(recording: Recording, gap_s: float) -> np.ndarray:
    """The detector's, unless the keying begins before it can learn the noise."""
    if recording.sample_count <= LONGEST_PULSE and ((loud := _loud(recording))["sample"] < _LEAST_NOISE).any():
        return loud
    return _detected(recording, gap_s)


def _in_streams(recordings: list[Recording], label: str, gap_s: float | None) -> list[np.ndarray]:
    found = []
    if gap_s is None:
        gap_s = longest_silence(list(map(_loud, recordings[:: 1 + len(recordings) // _SURVEYED_FILES])))
        found = [] if gap_s else [_detected(recording, 0) for recording in recordings]
        if gap_s := gap_s or longest_silence(found):
            log.info("%r is keyed, so silences of up to %.3g s do not end a burst; --max-gap sets that", label, gap_s)
    if gap_s or not found:
        found = [(_bursts if gap_s else _detected)(recording, gap_s) for recording in recordings]
    usable = _without_scraps(found)
    if scraps := sum(map(len, found)) - sum(map(len, usable)):
        log.info("%r: skipped %d weak signals of another length than its pulses", label, scraps)
    spans = [_joined(recording, pulses, gap_s) for recording, pulses in zip(recordings, usable, strict=True)]
    if gap_s:
        spans = _without_stubs(spans, recordings, label)
    # If few of a class's short files show a pulse against their noise, they have no noise to show it against.
    if 2 * sum(map(bool, map(len, spans))) < len(spans):
        for index, recording in enumerate(recordings):
            spans[index] = _only_span(_head(recording)) if recording.sample_count <= _WARM_UP else spans[index]
    return spans


def with_found_pulses(recordings: list[Recording], label: str, gap_s: float | None) -> list[Recording]:
    """`gap_s` is the longest silence within one burst, or None to have it learnt."""
    snippets = list(map(_one_pulse, recordings))
    streams = [recording for recording, span in zip(recordings, snippets, strict=True) if span is None]
    detected = iter(_in_streams(streams, label, gap_s) if streams else ())
    spans = [next(detected) if span is None else span for span in snippets]
    if empty := [recording for recording, span in zip(recordings, spans, strict=True) if not len(span)]:
        log.warning("%r: found no pulse in %d of %d files, such as %s", label, len(empty), len(spans), empty[0].path)
    return [_with_spans(recording, span, label) for recording, span in zip(recordings, spans, strict=True)]


def with_snippets(recordings: Iterable[Recording]) -> Iterator[Recording]:
    """For a model's own detector to search. A file too tight for it gets its one pulse marked, with no label."""
    for recording in recordings:
        span = None if len(recording.annotations) or recording.labels else _one_pulse(recording)
        yield recording if span is None else _with_spans(recording, span, "")
