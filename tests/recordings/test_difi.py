import json
import socket
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED_DATA
from receivers import CI8, START_S, difi_context, difi_data

from edgeosr.errors import InputError
from edgeosr.recordings.difi import read_difi

dpkt = pytest.importorskip("dpkt")

VALUES = np.arange(8000, dtype=">i2")
DATA = difi_data(VALUES.tobytes(), 400, 100)
LINKS = {1: bytes(12) + b"\x08\0", 101: b"", 113: bytes(14) + b"\x08\0", 276: b"\x08\0" + bytes(18), 0: b"\2\0\0\0"}


def capture(datagrams, link=1, writer=dpkt.pcap.Writer):
    with Path("radio.pcap").open("wb") as file:
        saving, host = writer(file, linktype=link), socket.inet_aton("127.0.0.1")
        for each in datagrams:
            ip = struct.pack(">BxH5xB2x4s4s", 0x45, 28 + len(each), 17, host, host)
            saving.writepkt(LINKS[link] + ip + struct.pack(">HHH2x", 1, 4991, 8 + len(each)) + each, 0)
    return Path("radio.pcap")


@pytest.mark.parametrize("name", ["1_1Msps_8bits", "1_rewrapped", "2_100Msps_12bits", "3_500Msps_8bits"])
def test_the_consortiums_captures_read_as_another_parser_reads_them(name):
    if not (path := SHARED_DATA / "formats" / (key := f"difi/Example{name}.pcapng")).exists():
        pytest.skip("the outside recordings are absent")
    expected, found = json.loads((SHARED_DATA / "formats/expected.json").read_text())[key], read_difi(path)
    samples = found.format.to_float(found.read(0, found.sample_count))
    assert (found.rate, found.captures[0].frequency) == (expected["sample_rate"], expected["center_frequency"])
    assert len(samples) == expected["sample_count"]
    ends = [*expected["first_samples"], expected["last_sample"]]
    np.testing.assert_allclose(samples[[0, 1, 2, 3, -1]].view(np.float32), np.ravel(ends), atol=1e-6)
    assert np.sqrt(np.mean(np.abs(samples) ** 2)) == pytest.approx(expected["rms"], abs=1e-6)
    gaps = [(each["at_sample"], each["lost_samples"]) for each in expected["gaps"]]
    assert [(each.start, each.lost) for each in found.captures[1:]] == gaps


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
@pytest.mark.parametrize("link", LINKS)
def test_losses_repeats_retunes_and_other_traffic_shift_nothing(link, writer):
    traffic = [*DATA[:3], b"a name query", difi_context(frequency=1e9), DATA[2], *DATA[19:30]]
    found = read_difi(capture([*traffic, difi_context(frequency=2e9), *DATA[30:]], link, writer))
    chunks = list(found.chunks())
    assert [(each.sample, each.count, each.frequency) for each in chunks] == [
        (0, 300, 1e9),
        (1900, 1100, 1e9),
        (3000, 1000, 2e9),
    ]
    for each in chunks:
        assert each.time_ns == START_S * 10**9 + 1000 * each.sample
        np.testing.assert_array_equal(each.values, VALUES[2 * each.sample :][: 2 * each.count])
    np.testing.assert_array_equal(found.read(295, 302), [*VALUES[590:600], *VALUES[3800:3804]])


def test_an_inverted_stream_is_turned_back():
    found = read_difi(capture([difi_context(state=0x04004000), *DATA]))
    assert found.read(1, 3).tolist() == [3, 2, 5, 4]


def test_one_of_several_streams_must_be_chosen():
    path = capture(
        [*DATA[:2], *difi_data(bytes(range(8)), 8, 4, stream=7), difi_context(), difi_context(2e6, 0, CI8, stream=7)]
    )
    found = read_difi(path, 7)
    assert (found.rate, found.read(0, 4).tolist(), read_difi(path, 0).sample_count) == (2e6, list(range(8)), 200)
    for channel in (None, 3):
        with pytest.raises(InputError, match="streams 0, 7; choose one with --channel"):
            read_difi(path, channel)


def test_options_stand_in_for_a_context():
    with pytest.raises(InputError, match="give --format and --rate"):
        read_difi(capture(DATA))
    assert read_difi(capture(DATA), format="ci16_le", rate=1e6).read(0, 1).tolist() == [0, 256]


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_capture_that_is_cut_short_or_damaged_is_read_in_part_or_refused(writer, caplog):
    whole = (path := capture([difi_context(), *DATA[:5]], writer=writer)).read_bytes()
    path.write_bytes(whole[:-100])
    assert read_difi(path).sample_count == 400
    assert "cut short" in caplog.text or "not captured whole" in caplog.text
    rng, read = np.random.default_rng(0), 0
    for _ in range(120):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(0, 400, 2)] = rng.integers(0, 256, 2)
        path.write_bytes(damaged)
        try:
            found = read_difi(path)
        except InputError:
            continue
        assert sum(each.count for each in found.chunks()) == found.sample_count <= 2000
        read += 1
    assert 40 < read < 120
