"""Taking pulses out of a batch to keep, and putting kept ones through a recogniser again."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import astuple, replace

from edgeosr.dsp.cuts import Flag, make_cuts, reach
from edgeosr.dsp.detector import Detector
from edgeosr.dsp.formats import COMPLEX_FLOAT, sample_format
from edgeosr.dsp.inputs import NO_TIME
from edgeosr.recognition.backends.interface import MAX_PULSES
from edgeosr.recognition.locator import Located, Raw, held_batches
from edgeosr.recognition.recogniser import Recogniser, Verdicts
from edgeosr.recordings.kept import KeptCut, KeptPulse
from edgeosr.signals.receiver import white_noise

_CUT_FIELDS = list(KeptCut.__struct_fields__)


def keep(source: Located, pulses: np.ndarray, rows: np.ndarray) -> Iterator[KeptPulse]:
    """With every sample that measuring them read, so that they measure alike again."""
    cuts, pulses, decimation = source.cuts[rows], pulses[rows], source.decimation
    firsts, lasts = reach(cuts)
    cuts["start"] -= firsts
    columns = (
        *(firsts, lasts, cuts[_CUT_FIELDS], cuts["rate"]),
        source.frequencies[rows] + (decimation - 1) / 2 * cuts["rate"],
        cuts["start"] + (pulses["sample"] - source.samples[rows]) // decimation,
        *(pulses["samples"] // decimation, pulses["time_ns"]),
    )
    for first, last, cut, *place, time_ns in zip(*(column.tolist() for column in columns), strict=True):
        time_ns = None if time_ns == NO_TIME else time_ns
        rate, frequency, start, count = place
        samples = source.raw.read(first, last)
        yield KeptPulse(samples, source.raw.format.name, rate, frequency, start, count, KeptCut(*cut), time_ns)


def with_given_bounds(pulse: KeptPulse) -> KeptPulse:
    return replace(pulse, cut=KeptCut(pulse.start, pulse.count, flags=pulse.cut.flags)) if pulse.cut.slack else pulse


def with_more_noise(pulse: KeptPulse, noise: float, factor: float, rng: np.random.Generator) -> KeptPulse:
    """Its noise, whose power is `noise`, becomes `factor` times as strong."""
    samples = pulse.as_floats() + white_noise(pulse.length, noise * (factor - 1), rng)
    cut = replace(pulse.cut, noise=pulse.cut.noise * factor)
    return replace(pulse, samples=samples.tobytes(), format=COMPLEX_FLOAT.name, cut=cut)


def _located(recogniser: Recogniser, pulses: list[KeptPulse]) -> Iterator[Located]:
    kind, lengths = sample_format(pulses[0].format), np.array([each.length for each in pulses])
    cuts = make_cuts(lengths, lengths, np.array([each.rate for each in pulses]))
    cuts[_CUT_FIELDS] = [astuple(each.cut) for each in pulses]
    cuts["last"] = np.cumsum(lengths)
    cuts["first"] = cuts["last"] - lengths
    cuts["start"] += cuts["first"]
    detection = recogniser.bundle.manifest.front_end.detection
    longest = np.where(cuts["slack"], Detector.longest_cut(detection) - 2 * cuts["slack"], detection.max_samples)
    cuts["flags"] |= np.where(cuts["count"] > longest, Flag.TRUNCATED, 0)
    cuts["count"] = np.minimum(cuts["count"], longest)
    whole = Raw([(0, kind.values(bytearray().join(each.samples for each in pulses)))], kind)
    places = cuts["start"].copy(), np.full(len(cuts), NO_TIME), np.array([each.frequency for each in pulses], float)
    return held_batches(recogniser.backend.front_end, whole, 1, cuts, *places)


def judge_kept(recogniser: Recogniser, pulses: Sequence[KeptPulse]) -> Iterator[Verdicts]:
    """In their order. It breaks any stream that the recogniser was following."""
    for _, alike in itertools.groupby(pulses, lambda each: each.format):
        while some := list(itertools.islice(alike, MAX_PULSES)):
            for located in _located(recogniser, some):
                yield recogniser.judge(recogniser.infer(recogniser.cutter.prepare(located)))
