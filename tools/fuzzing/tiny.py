"""The tests' tiny bundle, which takes what a parser has let through on to the compiled front end."""

import dataclasses
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import SampleFormat
from edgeosr.dsp.inputs import Chunk, Input
from edgeosr.recognition.keeping import keep
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import SAMPLE_FORMAT
from edgeosr.recordings.kept import pack_pulses, unpack_pulses
from edgeosr.runtime.counters import Counters

FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures"
TINY = FIXTURES / "format-1.eosr"


@cache
def tiny_recogniser() -> Recogniser:
    return Recogniser(open_bundle(str(TINY)))


@cache
def _one_pulse(kind: SampleFormat) -> np.ndarray:
    return kind.from_float(SAMPLE_FORMAT.to_float(tiny_recogniser().bundle.vectors["samples"][:3200]))


def recognise_and_keep(inputs: list[Input], counters: Counters | None = None) -> None:
    """A fuzzer's samples seldom hold a pulse, so the last chunk is given again with one, to try its time and tuning."""
    msgspec.msgpack.encode(counters)
    again = [dataclasses.replace(each, values=_one_pulse(each.format)) for each in inputs if isinstance(each, Chunk)]
    for verdicts in tiny_recogniser().recognise(inputs + again[-1:]):
        assert not (verdicts.known & ~np.isfinite(verdicts.scores)).any()
        kept = keep(verdicts.source, verdicts.pulses, np.arange(len(verdicts.known)))
        unpack_pulses(pack_pulses(list(kept)), "what was kept")
