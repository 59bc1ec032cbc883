import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED_DATA, chirp_train, command_here, json_of, pulses_in, records, refusal
from saving import FREQUENCY, RATE, WRITERS, floats_of, samples_of, some_pairs

from edgeosr.errors import InputError
from edgeosr.recordings.names import named
from edgeosr.recordings.opening import Stated, looks_like_recording, open_recording
from edgeosr.recordings.overview import overview
from edgeosr.runtime.config import Config
from edgeosr.runtime.serving import serve

OUTSIDE = SHARED_DATA / "formats"
EXPECTED = json.loads((OUTSIDE / "expected.json").read_text()) if OUTSIDE.is_dir() else {}
# What the outside files' names say, and their contents do not.
IN_THE_NAME = {
    "raw/g001_868.3M_1000k.cs16": {"sample_rate": 1e6, "center_frequency": 868.3e6},
    "wav/20200813T065220Z_77500_pa0rdt_iq.wav": {"center_frequency": 77500},
    "wav/SDRSharp_20240305_140930Z_433920000Hz_IQ.wav": {"center_frequency": 433.92e6},
}


def reports_of(name, **settings):
    Path("out.jsonl").unlink(missing_ok=True)
    serve(Config(str(name), "out.jsonl", state="state", precision="fp32", keep_mb=0, **settings))
    return [{**each, "boot": 0, "seq": 0} for each in pulses_in(records(Path("out.jsonl").read_text()))]


def train_of_pairs():
    return np.rint(chirp_train(4).view(np.float32).reshape(-1, 2) * 32768).astype("<i2")


@pytest.mark.parametrize("name", WRITERS)
def test_any_stretch_of_any_format_reads_back(name):
    WRITERS[name](name, pairs := some_pairs())
    recording = open_recording(Path(name))
    assert looks_like_recording(Path(name))
    assert (recording.rate, recording.captures[0].frequency, recording.sample_count) == (RATE, FREQUENCY, 1500)
    for start, end in [(0, 1500), (7, 7), (1500, 1500), *np.sort(np.random.default_rng(0).integers(0, 1501, (9, 2)))]:
        values = recording.read(start, end)
        assert values.dtype == recording.format.dtype
        np.testing.assert_array_equal(recording.format.to_float(values), floats_of(pairs[start:end]))
    if (offset := recording.byte_offset) is not None:
        assert recording.path.read_bytes()[offset:].startswith(recording.read(0, 1500).tobytes())
    mirrored = open_recording(Path(name), Stated(inverted=True))
    np.testing.assert_array_equal(samples_of(mirrored), 1j * floats_of(pairs).conj())
    assert mirrored.byte_offset is None


def test_the_same_samples_give_the_same_reports_through_every_format():
    pairs, reports = train_of_pairs(), {}
    for name, write in WRITERS.items():
        write(name, pairs)
        reports[name] = reports_of(name)
    pairs[:, ::-1].tofile("mirrored.bin")
    wanted = reports_of("mirrored.bin", format="ci16_le", rate=RATE, frequency=FREQUENCY, inverted=True)
    assert [each["frequency_hz"] for each in wanted] == pytest.approx([FREQUENCY + 0.1 * RATE] * 4, abs=0.01 * RATE)
    assert [name for name in WRITERS if reports[name] != wanted] == []


def test_inverting_real_samples_mirrors_a_tone_wherever_a_read_begins():
    np.cos(2 * np.pi * 0.1 * np.arange(100)).astype("<f4").tofile("real.bin")
    recording = open_recording(Path("real.bin"), Stated("rf32_le", inverted=True))
    np.testing.assert_allclose(recording.read(33, 100), np.cos(2 * np.pi * 0.4 * np.arange(33, 100)), atol=1e-6)


@pytest.mark.parametrize("name", ["plain.sigmf", "24.wav", "big.blue", "v6.mat", "v7.mat", "v73.mat", "packed.npz"])
def test_a_file_is_never_held_whole(name):
    WRITERS[name](name, np.zeros((2_000_000, 2), "<i2"))
    tracemalloc.start()
    try:
        assert not open_recording(Path(name)).read(1_999_000, 2_000_000).any()
        assert tracemalloc.get_traced_memory()[1] < 6e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_read_or_refused_in_one_line(name):
    WRITERS[name](name, some_pairs(40))
    whole, rng, refusals = Path(name).read_bytes(), np.random.default_rng(1), []
    for trial in range(40):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(0, min(len(whole), 2000), 3)] = rng.choice([0, 1, 127, 255], 3)
        Path(name).write_bytes(content.tobytes() if trial % 4 else whole[: len(whole) * trial // 40])
        try:
            assert overview(open_recording(Path(name))).sample_count < len(whole)
        except InputError as error:
            refusals.append(str(error))
    assert all(each.isprintable() and Path(name).stem in each for each in refusals), refusals


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("g012_868.3M_1024k.cu8", ("cu8", 1.024e6, 868.3e6)),
        ("433.92M_250k.CU8", ("cu8", 250e3, 433.92e6)),
        ("gqrx_20240305_140930_145500000_1800000_fc.raw", ("cf32_le", 1.8e6, 145.5e6)),
        ("HackRF-20180101_120000-433_920MHz-2_4MSps-2MHz.complex16s", ("ci8", 2.4e6, 433.92e6)),
        ("RTL-SDR-1,09GHz-250KSps.complex16u", ("cu8", 250e3, 1.09e9)),
        ("2023-01-01_12-00-00_6000000SPS_1701300000Hz.cs16", ("ci16_le", 6e6, 1701.3e6)),
        ("sigdigger_20220101_120000Z_2000000_433920000_float32_iq.raw", ("cf32_le", 2e6, 433.92e6)),
        ("HDSDR_20240305_140930Z_7100kHz_RF.wav", (None, None, 7.1e6)),
        ("SDRuno_20200907_184033Z_88110kHz.wav", (None, None, 88.11e6)),
        ("SDRconnect_IQ_20231121_171525_100000000HZ.wav", (None, None, 100e6)),
        ("radar_50Msps.cfile", ("cf32_le", 50e6, None)),
        # None of these says for sure what its numbers are.
        ("GPS_L1_recording_10ms_4MHz_cf32.iq", (None, None, None)),
        ("capture_2_4Msps.cs8", ("ci8", None, None)),
        ("capture_2,4Msps.s16", (None, None, None)),
        ("tone_100k_2M.cf32", ("cf32_le", None, None)),
        ("tone_48kHz.wav", (None, None, None)),
    ],
)
def test_names_are_read_only_where_they_follow_a_rule(name, said):
    assert named(Path(name)) == said


def test_the_user_overrides_the_file_which_overrides_its_name():
    WRITERS["24.wav"](path := Path("g1_1M_250k.wav"), some_pairs())
    for stated, wanted in ((Stated(), (RATE, FREQUENCY)), (Stated(rate=5.0, frequency=0.0), (5.0, 0.0))):
        recording = open_recording(path, stated)
        assert (recording.rate, recording.captures[0].frequency) == wanted


@pytest.mark.parametrize(
    ("name", "stated", "problem"),
    [
        ("x.iq", Stated(), "--format .* and --rate"),
        ("x.iq", Stated(rate=1e6), r"--format \(.*\)$"),
        ("x.cu8", Stated(channel=1), "no channel 1"),
        ("x.cu8", Stated(variable="iq"), "has no variables"),
        ("x.cu8.gz", Stated("cu8"), "unpack it"),
        ("x.sigmf-data", Stated(), "x.sigmf-meta is missing"),
        ("x.mat", Stated(), "-v7"),
    ],
)
def test_a_refusal_names_its_cause(name, stated, problem):
    Path(name).write_bytes(bytes(64))
    with pytest.raises(InputError, match=problem):
        open_recording(Path(name), stated)


def test_the_commands_take_the_options_and_ask_for_what_is_missing():
    np.savez("two.npz", a=np.ones((3, 50), complex), b=np.arange(150.0).reshape(3, 50) // 50 * 1j)
    facts = json_of("inspect", "two.npz", "--variable", "b", "--channel", 2, "--inverted")
    assert (facts["sample_count"], facts["rms"], facts["sample_rate"]) == (50, 2, None)
    assert "--rate" in refusal("run", "--input", "two.npz", "--variable", "b", "--channel", 2)


@pytest.mark.parametrize("name", EXPECTED)
def test_outside_files_read_as_their_makers_say(name):
    path, expected = OUTSIDE / name, EXPECTED[name] | IN_THE_NAME.get(name, {})
    if expected.get("may_refuse"):
        with pytest.raises(InputError, match="not a time series"):
            command_here("inspect", path)
        return
    format = expected["user_options"].get("datatype")
    facts = json.loads(command_here("inspect", path, "--json", *(["--format", format] if format else [])))
    for key in ("sample_rate", "center_frequency", "kind", "sample_count"):
        assert facts[key] == expected[key], key
    close = {"abs": expected["tolerance"], "rel": 1e-6}
    assert facts["rms"] == pytest.approx(expected["rms"], **close)
    samples = samples_of(open_recording(path, Stated(format)))[[0, 1, 2, 3, -1]]
    wanted = np.ravel([*expected["first_samples"], expected["last_sample"]])
    assert samples.view(np.float32) == pytest.approx(wanted, **close)
    reports = reports_of(path, format=format, rate=None if facts["sample_rate"] else 1e6)
    lost = sum(gap["lost_samples"] for gap in expected.get("gaps", ()))
    assert all(0 <= each["sample"] < facts["sample_count"] + lost for each in reports)
