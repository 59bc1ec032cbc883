"""The tests' tiny bundle, which takes what a parser has let through on to the compiled front end."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.inputs import Input
from edgeosr.recognition.keeping import keep
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recordings.kept import pack_pulses, unpack_pulses

FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures"
TINY = FIXTURES / "format-1.eosr"


@cache
def tiny_recogniser() -> Recogniser:
    return Recogniser(open_bundle(str(TINY)))


def recognise_and_keep(inputs: Iterable[Input]) -> None:
    for verdicts in tiny_recogniser().recognise(inputs):
        assert not (verdicts.known & ~np.isfinite(verdicts.scores)).any()
        unpack_pulses(pack_pulses(list(keep(verdicts.source, verdicts.pulses, np.arange(len(verdicts.known))))), "kept")
