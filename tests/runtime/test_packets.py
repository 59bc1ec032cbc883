"""The decoders of VITA 49 and of GNU Radio's sinks, and the host's clock."""

import time
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from receivers import CI8, RI16_BE, START_S, difi_context, difi_data, difi_packet, numbered, tagged

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import NO_TIME, Chunk, CutPulses, annotated_places
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.sources.dial import Dial
from edgeosr.runtime.sources.gnuradio_udp import NumberedDatagrams
from edgeosr.runtime.sources.gnuradio_zmq import TaggedMessages
from edgeosr.runtime.sources.host_clock import HostClock
from edgeosr.runtime.sources.stream import SampleStream
from edgeosr.runtime.sources.vita import VitaPackets

CI16 = sample_format("ci16_be")
# Sample n holds 2n and 2n + 1, so a chunk shows where it really belongs. A packet has 100 of them.
VALUES = np.arange(20_000, dtype=">i2")
BYTES, START_NS = VALUES.tobytes(), START_S * 10**9
DATA, UNTIMED = difi_data(BYTES, 400, 100), difi_data(BYTES, 400, 100, rate=None)


def in_batches(decoder, stream, datagrams, batch):
    chunks = []
    for first in range(0, len(datagrams), batch):
        decoder.add_datagrams([memoryview(each) for each in datagrams[first : first + batch]], 0)
        chunks += stream.take()
    return chunks


def vita(datagrams, batch=7, timed=True, **stated):
    decoder = VitaPackets(Stated(**stated), timed, Dial(Stated(**stated)), counters := Counters())
    return in_batches(decoder, decoder.stream, datagrams, batch), counters, decoder


def bare_stream(format=CI16):
    return SampleStream(format, dial := Dial(Stated(rate=1e6)), counters := Counters()), dial, counters


def gnuradio(datagrams, batch=7, header=8):
    stream, _, counters = bare_stream()
    return in_batches(NumberedDatagrams(header, stream, counters), stream, datagrams, batch), counters


def zeromq(messages):
    stream, _, counters = parts = bare_stream()
    decoder = TaggedMessages(*parts)
    for each in messages:
        decoder.add(memoryview(each))
    return stream.take(), counters


def in_place(chunks):
    return all(np.array_equal(each.values, VALUES[2 * each.sample :][: 2 * each.count]) for each in chunks)


def stretches(chunks):
    """Where each unbroken one begins, and how long it is."""
    found = []
    for before, each in zip([None, *chunks], chunks, strict=False):
        if (
            not before
            or each.gap
            or (each.sample, each.rate, each.frequency) != (sum(found[-1]), before.rate, before.frequency)
        ):
            found.append((each.sample, 0))
        found[-1] = (found[-1][0], found[-1][1] + each.count)
    return found


@st.composite
def journeys(draw, longest_loss=40):
    """The order in which packets 0 to 99 come, and what a receiver should count."""
    order, lost, late, repeated = [0, 1], 0, 0, 0
    for mishap, size in draw(st.lists(st.tuples(st.sampled_from("lsrn"), st.integers(1, longest_loss)), max_size=12)):
        if (due := max(order) + 1) + size < 97:
            order += {"l": [due + size], "s": [due + 1, due], "r": [due, due], "n": range(due, due + size)}[mishap]
            lost += {"l": size, "s": 1}.get(mishap, 0)
            late, repeated = late + (mishap == "s"), repeated + (mishap == "r")
    order += range(max(order) + 1, 100)
    return order, Counters(samples_lost=100 * lost, packets_lost=lost, packets_late=late, packets_repeated=repeated)


@given(journeys(), st.integers(1, 40), st.integers(0, 100))
def test_difi_packets_keep_their_place_and_time_whatever_befalls_the_others(journey, batch, context_at):
    order, expected = journey
    datagrams = [DATA[each] for each in order]
    datagrams.insert(context_at, difi_context(frequency=9e9))
    chunks, counters, _ = vita(datagrams, batch)
    assert counters == expected
    assert in_place(chunks)
    assert sum(each.count for each in chunks) + counters.samples_lost == 10_000
    assert all((each.time_ns, each.frequency) == (START_NS + 1000 * each.sample, 9e9) for each in chunks)


@given(journeys(longest_loss=11), st.integers(1, 40))
def test_packets_without_times_go_by_their_count(journey, batch):
    chunks, counters, _ = vita([UNTIMED[each] for each in journey[0]], batch, format="ci16_be", rate=1e6)
    assert counters == journey[1]
    assert in_place(chunks)


@given(journeys(), st.integers(1, 40), st.sampled_from([8, 16]))
def test_gnu_radios_datagrams_keep_their_place(journey, batch, header):
    datagrams = numbered(BYTES, 400, header, first=2**33)
    chunks, counters = gnuradio([datagrams[each] for each in journey[0]], batch, header)
    assert counters == journey[1]
    assert in_place(chunks)


@pytest.mark.parametrize("lost", [15, 16, 17, 32])
def test_a_loss_that_the_count_hides_is_seen_in_the_times(lost):
    chunks, counters, _ = vita([difi_context(), *DATA[:20], *DATA[20 + lost :]])
    assert stretches(chunks) == [(0, 2000), (2000 + 100 * lost, 8000 - 100 * lost)]
    assert counters == Counters(samples_lost=100 * lost, packets_lost=lost)


def test_counters_and_times_are_exact_past_32_bits():
    skipped = 2**32 // 100 + 5
    later = difi_data(BYTES, 400, 100, first=skipped, seconds=Fraction(skipped, 10_000))
    chunks, counters, _ = vita([difi_context(), *DATA[:10], *later])
    assert (stretches(chunks)[1], counters.samples_lost) == ((100 * skipped, 10_000), 100 * skipped - 1000)
    assert all(each.time_ns == START_NS + 1000 * each.sample for each in chunks)


@pytest.mark.parametrize("step_s", [-3600.00005, 1.00005, 10**8])
def test_a_step_of_the_senders_clock_is_a_break_and_no_loss(step_s):
    chunks, counters, _ = vita([difi_context(), *DATA, *difi_data(BYTES, 400, 100, first=100, seconds=step_s)])
    assert (stretches(chunks), counters) == ([(0, 10_000), (10_000, 10_000)], Counters())
    assert chunks[-1].time_ns == START_NS + round(step_s * 1e9) + 1000 * (chunks[-1].sample - 10_000)


def test_senders_that_begin_again_are_followed():
    twice, datagrams = [(0, 10_000), (10_000, 10_000)], numbered(BYTES, 400)
    assert stretches(vita([difi_context(), *DATA, *DATA])[0]) == twice
    assert stretches(gnuradio(datagrams * 2)[0]) == twice
    assert stretches(gnuradio([*datagrams[:2], b"", b"", b"", *datagrams[:2]])[0]) == [(0, 200), (200, 200)]
    assert stretches(zeromq([tagged(0, BYTES[:400]), tagged(100, BYTES[400:])] * 2)[0]) == twice


def test_rough_times_can_be_ignored(caplog):
    rough = [difi_packet(1, index, index // 3 * 4e-4 + index * 1e-6, each[28:]) for index, each in enumerate(DATA)]
    vita([difi_context(), *rough])
    assert "clock=host" in caplog.text
    chunks, counters, _ = vita([difi_context(), *rough], timed=False)
    assert (stretches(chunks), counters, chunks[0].time_ns) == ([(0, 10_000)], Counters(), NO_TIME)


def test_a_context_changes_frequency_rate_format_and_inversion_from_the_next_packet():
    faster = difi_data(bytes(range(200)), 100, 50, rate=2e6, first=10, seconds=0.001)
    contexts = difi_context(frequency=1e9), difi_context(frequency=2e9), difi_context(2e6, 2e9, CI8, 0x04004000)
    chunks, counters, _ = vita([contexts[0], *DATA[:5], contexts[1], *DATA[5:10], contexts[2], *faster], batch=99)
    assert [(each.sample, each.frequency, each.rate) for each in chunks] == [
        (0, 1e9, 1e6),
        (500, 2e9, 1e6),
        (1000, 2e9, 2e6),
    ]
    assert (chunks[2].values[:4].tolist(), chunks[2].time_ns, counters) == ([1, 0, 3, 2], START_NS + 10**6, Counters())


def test_real_samples_are_mirrored_across_packets_of_odd_length():
    packets = [difi_packet(1, index, index * 3e-6, b"\0\1" * 4, padding=16) for index in range(3)]
    chunks, _, _ = vita([difi_context(payload=RI16_BE), *packets], batch=1, inverted=True)
    assert np.concatenate([each.values for each in chunks]).tolist() == [1, -1] * 4 + [1]


@pytest.mark.parametrize(("channel", "trouble"), [(None, "packets of 7 are skipped"), (0, None), (5, "of 0, 7 are")])
def test_one_stream_is_read_and_the_others_are_counted(channel, trouble):
    other = difi_data(bytes(40_000), 400, 100, seconds=5, stream=7)
    mixed = [each for pair in zip(DATA, other, strict=True) for each in pair]
    chunks, counters, decoder = vita([*mixed, difi_context(2e6, stream=7), difi_context()], channel=channel)
    assert in_place(chunks)
    assert (stretches(chunks), counters.packets_skipped) == (([], 202) if channel else ([(0, 10_000)], 101))
    assert trouble in decoder.trouble if trouble else not decoder.trouble


def test_data_waits_for_its_context_in_bounded_memory():
    chunks, counters, decoder = vita(packets := difi_data(bytes(40_000_000), 40_000, 10_000))
    assert not chunks
    assert "give --format and --rate" in decoder.trouble
    chunks = in_batches(decoder, decoder.stream, [difi_context()], 1)
    assert 150 < counters.packets_skipped == len(packets) - sum(each.count for each in chunks) // 10_000 < 200
    assert not decoder.trouble


def test_a_late_joiner_finds_the_samples_in_datagrams_that_split_them():
    chunks, counters = gnuradio(numbered(BYTES, 401)[1:3])
    assert (chunks[0].sample, chunks[0].values[:2].tolist(), counters.bytes_skipped) == (0, [202, 203], 3)


@pytest.mark.parametrize("item_bytes", [2, 4, 40])
def test_zeromq_losses_are_seen_whatever_the_size_of_an_item(item_bytes):
    messages = [tagged(2**40 + at // item_bytes, BYTES[at : at + 400]) for at in range(0, 4000, 400)]
    chunks, counters = zeromq([*messages[:3], messages[2], *messages[5:]])
    assert in_place(chunks)
    assert counters == Counters(samples_lost=200, packets_lost=2, packets_repeated=1)


def test_tags_take_effect_at_their_own_sample_and_a_time_shows_an_overflow():
    tags = (0, "rx_time", (START_S, 0.0)), (30, "rx_freq", 1e9), (50, "rx_rate", 2e6), (70, "rx_time", (START_S, 0.001))
    chunks, counters = zeromq([tagged(0, BYTES[:400], *tags)])
    assert [(each.sample, each.frequency, each.rate, each.time_ns - START_NS) for each in chunks] == [
        (0, 0, 1e6, 0), (30, 1e9, 1e6, 30_000), (50, 1e9, 2e6, 50_000), (1950, 1e9, 2e6, 1_000_000),
    ]  # fmt: skip
    assert counters == Counters(samples_lost=1880)


@pytest.mark.parametrize("protocol", ["vita", "gnuradio", "zeromq"])
def test_damaged_packets_never_raise_and_never_move_the_stream_back(protocol):
    tags = (1, "rx_time", (START_S, 0.5)), (2, "rx_freq", 1e9), (3, "rx_rate", 2e6)
    decode, sound = {
        "vita": (vita, [difi_context(), *DATA[:6], difi_context(payload=0xA00002CB), *DATA[6:12]]),
        "gnuradio": (gnuradio, numbered(BYTES[:4000], 401)),
        "zeromq": (zeromq, [tagged(4 * index, BYTES[:16], *tags) for index in range(6)]),
    }[protocol]
    rng, bad = np.random.default_rng(0), 0
    for _ in range(200):
        packets = [bytearray(each) for each in sound]
        for row in rng.integers(0, len(packets), 8):
            packets[row][int(len(packets[row][:110]) * rng.random() ** 2)] = rng.integers(256)
        del packets[row][rng.integers(500) :]
        chunks, counters, *_ = decode(packets)
        assert all(one.sample + one.count <= other.sample < 2**62 for one, other in pairwise(chunks))
        assert all(each.time_ns == NO_TIME or abs(each.time_ns) < 2**63 for each in chunks)
        bad += counters.packets_bad
    assert bad > 50


def test_host_times_ignore_jitter_past_32_bits_and_follow_a_step_once(monkeypatch):
    clock, rng, offsets = HostClock(), np.random.default_rng(0), []
    for index in range(60):
        sample = 2**32 + (index - 10) * 10**6 + (index >= 20) * 10**15  # Then, some months of running.
        now = START_NS + (sample + 10_000) * 20 + int(rng.integers(10**8)) - (index >= 40) * 3600 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda now=now: now)
        stamped = clock.stamp(Chunk(VALUES, CI16, sample, 50e6))
        assert abs(stamped.time_ns - now) < 0.11e9
        offsets.append(stamped.time_ns - 20 * stamped.sample)
    assert offsets == [offsets[0]] * 40 + [offsets[40]] * 20
    places = annotated_places(sample + np.array([0, 7, 5000]), np.ones(3, int), 0, 2**60, 50e6)
    assert (clock.stamp(CutPulses(VALUES, CI16, places)).places["time_ns"] - stamped.time_ns).tolist() == [
        0,
        140,
        100_000,
    ]
