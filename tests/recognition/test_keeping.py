from functools import cache

import msgspec
import numpy as np
import pytest
from helpers import FIXTURES, as_chunk, chirp, chirp_train, noise, with_pulses
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk
from edgeosr.errors import InputError
from edgeosr.field.scoring import score
from edgeosr.recognition.keeping import keep
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recordings.kept import pack_pulses, unpack_pulses

CLASS_FILE = (FIXTURES / "class-1.eosp").read_bytes()


@cache
def recogniser():
    return Recogniser(open_bundle("lpi11-d1"))


@given(st.sampled_from(["ci16_le", "cf32_le", "ci16_be", "ri16_le", "cf64_le"]), st.integers(300, 30_000))
def test_a_kept_pulse_measures_and_scores_as_it_did_live(name, size):
    kind = sample_format(name)
    values, step = kind.from_float(10 * chirp_train(6)), kind.values_per_sample
    firsts = range(0, len(values) // step, size)
    chunks = (Chunk(values[at * step : (at + size) * step], kind, at, 1e6, 4e8) for at in firsts)
    live = list(recogniser().recognise(chunks))
    kept = [pulse for each in live for pulse in keep(each.source, each.pulses, np.arange(len(each.pulses)))]
    again = score(recogniser(), unpack_pulses(pack_pulses(kept), "file"))
    assert len(kept) == 6
    np.testing.assert_allclose(again.scores, np.concatenate([each.scores for each in live]), atol=1e-3)
    for column in ("frequency_hz", "width_s", "snr_db"):
        np.testing.assert_allclose(again.pulses[column], np.concatenate([each.pulses[column] for each in live]))


def test_close_pulses_of_a_large_chunk_are_each_kept_whole():
    samples = with_pulses(noise(600_000), *((at, chirp(600, 0.1, 15)) for at in (30_000, 30_900, 500_000)))
    (live,) = recogniser().recognise([as_chunk(samples)])
    for first, pulse in zip(live.pulses["sample"], keep(live.source, live.pulses, np.arange(3)), strict=True):
        np.testing.assert_array_equal(pulse.as_floats(), samples[first - pulse.start :][: pulse.length])
        assert pulse.length > 1600


def test_pulse_format_1_opens():
    pulses = unpack_pulses(CLASS_FILE, "file")
    assert [(each.label, each.rate, each.format) for each in pulses] == [("wobble", 1e6, "ci8")] * 3


@given(st.integers(0, len(CLASS_FILE) - 1))
def test_a_file_of_pulses_that_is_cut_short_is_refused(length):
    with pytest.raises(InputError, match="file"):
        unpack_pulses(CLASS_FILE[:length], "file")


def test_bounds_past_the_samples_never_reach_the_front_end():
    pulse = msgspec.to_builtins(unpack_pulses(CLASS_FILE, "file")[0], builtin_types=[bytes])
    with pytest.raises(InputError, match="within its samples"):
        unpack_pulses(pack_pulses([pulse | {"cut": [100, 1 << 20]}]), "file")
