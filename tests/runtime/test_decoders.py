import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, annotated_places
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.decoders import Frames
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.wire.frames import Kind, seal, unseal
from edgeosr.wire.samples import SampleFramer

CI16 = sample_format("ci16_le")
# Sample n holds 2n and 2n + 1, so a chunk shows where it really belongs.
VALUES = np.arange(2000, dtype="<i2")


def in_place(chunks):
    return all(np.array_equal(each.values, VALUES[2 * each.sample :][: 2 * each.count]) for each in chunks)


def decode(frames):
    counters = Counters()
    decoder = Frames(counters, in_stream=False)
    for frame in frames:
        decoder.add(frame)
    return decoder.take(ending=True), counters


def stream_frames():
    """Ten frames of 100 samples."""
    return list(SampleFramer(468).frames(Chunk(VALUES, CI16, 0, 1e6)))


@given(st.lists(st.tuples(st.integers(1, 150), st.booleans()), max_size=25))
def test_every_bare_sample_is_delivered_in_its_place_or_counted_lost(datagrams):
    counters, data, position = Counters(), VALUES.tobytes(), 0
    decoder, chunks = SampleStream(CI16, Dial(Stated(rate=1e6)), counters), []
    for size, lost in datagrams:
        decoder.lose(size) if lost else decoder.add(data[position : position + size])
        chunks += decoder.take()
        position += size
    decoder.add(data[position:])
    chunks += decoder.take(ending=True)
    assert in_place(chunks)
    assert sum(each.count for each in chunks) + counters.samples_lost == 1000


def test_lost_late_repeated_and_damaged_frames_are_counted_and_shift_nothing():
    frames = stream_frames()
    chunks, counters = decode([*frames[:2], frames[1], frames[4], frames[3], frames[5][:-1], *frames[6:]])
    assert in_place(chunks)
    assert [(each.sample, each.count) for each in chunks] == [(0, 200), (400, 100), (600, 400)]
    assert counters == Counters(packets_lost=3, packets_late=1, packets_repeated=1, frames_bad=1, samples_lost=300)


def test_a_sender_that_restarts_is_followed():
    chunks, counters = decode(stream_frames() * 2)
    assert [(each.sample, each.count, each.gap) for each in chunks] == [(0, 1000, False), (0, 1000, True)]
    assert counters == Counters()


def test_a_long_pulse_is_put_together_from_its_frames_or_counted():
    places = annotated_places(np.array([50, 350, 650]), np.array([200, 200, 200]), 0, 1000, 1e6)
    frames = list(SampleFramer(468).frames(CutPulses(VALUES, CI16, places)))
    del frames[5]
    (pulses,), counters = decode(frames)
    assert pulses.places["sample"].tolist() == [50, 650]
    assert pulses.values[2 * pulses.places["start"]].tolist() == [100, 1300]
    assert counters.pulses_incomplete == 1


@given(st.lists(st.tuples(st.sampled_from(Kind), st.binary(max_size=40)), max_size=8))
def test_sealed_nonsense_is_counted(messages):
    frames = [seal(kind, number, b"\xff" * 36 + payload) for number, (kind, payload) in enumerate(messages)]
    inputs, counters = decode(frames)
    assert (inputs, counters.frames_bad) == ([], len(frames))


def test_frames_read_in_a_batch_give_what_they_give_one_by_one():
    places = annotated_places(np.arange(20, 900, 40), np.arange(22) + 5, 0, 1000, 1e6)
    places["noise"][::2], places["last"][7] = 0.5, 700
    framer, rng = SampleFramer(300), np.random.default_rng(0)
    sound = [*framer.frames(CutPulses(VALUES, CI16, places)), *framer.frames(Chunk(VALUES, CI16, 2**40, 1e6, 0, 5))]
    for _ in range(150):
        frames = list(sound)
        for row in rng.integers(0, len(frames), 4):
            kind, number, payload = unseal(sound[row])
            payload = bytearray(payload)
            payload[rng.integers(56)] = rng.choice([0, 1, 127, 255])
            sealed = seal(kind, number, payload[: rng.choice([999, 999, 999, -4, -1])])
            frames[row] = [sealed, sealed, sealed[:-1], sound[row - 1]][rng.integers(4)]
        together = Frames(counters := Counters(), in_stream=False)
        together.add_datagrams(list(map(memoryview, frames)), 0)
        inputs, expected = decode(frames)
        assert list(map(contents, together.take(ending=True))) == list(map(contents, inputs))
        assert counters == expected


def contents(item):
    fields = (getattr(item, name) for name in item.__slots__)
    return [each.tobytes() if isinstance(each, np.ndarray) else each for each in fields]
