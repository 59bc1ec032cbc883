"""The C library and the Python, held to the golden vectors and to each other."""

import json
import os
import random
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pytest
from helpers import daemon
from slow_line import SlowLine

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import NO_TIME, PULSE_PLACE, CutPulses
from edgeosr.openset.thresholds import REASONS
from edgeosr.wire.emitters import PATTERNS
from edgeosr.wire.frames import BadFrame, Splitter, seal, stuff, unseal, unstuff
from edgeosr.wire.record_frames import from_frame, to_frame
from edgeosr.wire.records import FLAG_NAMES, Record
from edgeosr.wire.samples import FORMATS, SampleFramer

BRIDGE = Path(__file__).parents[2] / "firmware_bridge"
ZIG = BRIDGE.parent / ".bindings/zig/ziglang/zig"
if not BRIDGE.exists():
    pytest.skip("once, in the checkout, is enough", allow_module_level=True)
GOLDEN = json.loads((BRIDGE / "golden.json").read_text())
LINES = [bytes.fromhex(each["line"]) for each in GOLDEN["records"]]
MEASURES = ("width_s", "bandwidth_hz", "snr_db", "power_dbfs")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    subprocess.run(["make", "--silent", "-C", BRIDGE, f"BUILD={folder}", "checked"], check=True)
    return folder


def c_encodes(built, pulse, samples):
    words = (pulse | {"format": FORMATS.index(sample_format(pulse["format"])), "exact": int(pulse["exact"])}).values()
    done = subprocess.run([built / "twin-checked", "encode", *map(str, words)], input=samples, capture_output=True)
    assert (done.returncode, done.stderr) == (0 if done.stdout else 3, b"")
    return done.stdout


def python_encodes(pulse, samples):
    kind, stamp = (
        sample_format(pulse["format"]),
        [pulse[name] for name in ("sample", "time_ns", "rate_hz", "frequency_hz")],
    )
    place = (0, pulse["lead"], pulse["length"], pulse["total"], *stamp, pulse["noise"], pulse["exact"], False)
    pulses = CutPulses(kind.values(samples), kind, np.array([place], PULSE_PLACE))
    return stuff(list(SampleFramer(pulse["frame_bytes"]).frames(pulses)))


def c_decodes(built, line, size=512):
    *rows, counters = subprocess.check_output([built / "twin-checked", "decode", str(size)], input=line).splitlines()
    return [row.decode() for row in rows], [int(each) for each in counters.split()[1:]]


def python_decodes(line):
    records = []
    for piece in Splitter(b"\0").split(line):
        try:
            records.append(json.loads(msgspec.json.encode(from_frame(unstuff(piece)))))
        except BadFrame:
            continue
    return records


def as_c_prints(record):
    def texts(*values):
        return [f"x{(each or '').encode().hex()}" for each in values]

    if record["type"] == "event":
        return " ".join(["json", *texts(json.dumps(record, separators=(",", ":")))])
    time_ns = np.datetime64(record["time"][:-1], "ns").astype(int) if record["time"] else NO_TIME
    known, reason = int(record["verdict"] == "known"), REASONS.index(record.get("reason"))
    floats = [
        f"{np.nan if record[name] is None else record[name]:.7g}"
        for name in (*MEASURES, "score" if "score" in record else "jitter", "p_value")
    ]
    if record["type"] == "pulse":
        fields = [record["sample"], record["samples"], time_ns, f"{record['frequency_hz']:.17g}", *floats, known]
        fields += [FLAG_NAMES.index(tuple(record["flags"])), record["thresholds"], record["emitter"] or 0, reason]
    else:
        fields = [
            time_ns,
            record["id"],
            record["count"],
            *(f"{record[name]:.17g}" for name in ("frequency_hz", "interval_s")),
        ]
        fields += [
            *floats,
            known,
            PATTERNS.index(record["pattern"]),
            reason,
            record["thresholds"],
            *record["stagger_s"],
        ]
    names = texts(record["sensor"], record.get("bundle") or record["name"], record["nearest"])
    return " ".join(map(str, [record["type"], record["boot"], record["seq"], *fields, *names]))


@pytest.mark.parametrize("vector", GOLDEN["pulses"], ids=lambda each: each["pulse"]["format"])
def test_both_encoders_give_the_golden_pulses(built, vector):
    pulse, samples = vector["pulse"], bytes.fromhex(vector["samples"])
    assert c_encodes(built, pulse, samples).hex() == python_encodes(pulse, samples).hex() == vector["line"]


def test_both_decoders_read_the_golden_records_and_the_daemon_writes_them(built):
    records = [each["record"] for each in GOLDEN["records"]]
    assert python_decodes(b"".join(LINES)) == records
    assert c_decodes(built, b"".join(LINES)) == (list(map(as_c_prints, records)), [0, 0, 0])
    assert [stuff([to_frame(msgspec.convert(each, Record))]) for each in records] == LINES


def test_the_encoders_agree_wherever_a_block_of_bytes_without_a_zero_ends(built):
    for total in range(246, 256):
        pulse = GOLDEN["pulses"][-1]["pulse"] | {"total": total}
        for samples in (b"\x07" * total, b"\x07" * (total - 1) + b"\0"):
            assert c_encodes(built, pulse, samples) == python_encodes(pulse, samples)


@pytest.mark.parametrize(
    "fault",
    [
        {"length": 0},
        {"lead": 2**32 - 1},
        {"total": 2**21 + 1},
        {"rate_hz": "nan"},
        {"sample": 2**62},
        {"frame_bytes": 75},
    ],
)
def test_the_c_encoder_writes_nothing_that_the_daemon_would_refuse(built, fault):
    assert c_encodes(built, GOLDEN["pulses"][1]["pulse"] | fault, bytes(40)) == b""


def test_after_noise_or_lost_bytes_both_decoders_deliver_the_next_whole_frame(built):
    rng, line, wanted = random.Random(0), bytearray(), []
    for _ in range(3000):
        spoilt, number = bytearray(rng.choice(LINES)), rng.randrange(len(LINES))
        first = rng.randrange(2, len(spoilt) - 2)
        spoilt[first : first + rng.choice([1, 5, 1000])] = rng.randbytes(rng.choice([0, 2, 50, 3000]))
        line += spoilt + LINES[number]
        wanted.append(GOLDEN["records"][number]["record"])
    rows, (damaged, too_long, _) = c_decodes(built, bytes(line))
    assert (python_decodes(bytes(line)), rows) == (wanted, list(map(as_c_prints, wanted)))
    assert damaged + too_long >= 3000


def test_a_malformed_report_with_a_right_crc_is_refused_by_both_alike(built):
    rng, frames = random.Random(1), []
    for _ in range(3000):
        kind, _, payload = unseal(unstuff(rng.choice(LINES[:4]).strip(b"\0")))
        at = rng.randrange(len(payload))
        changed = payload[:at] + bytes([rng.choice([0, 3, 40, 127])]) + payload[at + 1 :]
        frames.append(seal(kind, 0, changed[: rng.choice([at, 999, 999])]))
    in_c, in_python = len(c_decodes(built, stuff(frames))[0]), len(python_decodes(stuff(frames)))
    # Only the Python minds a text that is not UTF-8.
    assert 1000 < in_python <= in_c < 1.05 * in_python


def test_a_frame_too_long_for_the_buffer_is_counted_and_spoils_no_other(built):
    rows, counters = c_decodes(built, LINES[-1] + LINES[0], size=len(LINES[0]) - 3)
    assert (len(rows), counters) == (1, [0, 1, 0])


@pytest.mark.skipif(not ZIG.exists(), reason="tools/fetch-bindings fetches the cross compiler")
@pytest.mark.parametrize("processor", ["cortex_m0", "cortex_m4"])
def test_it_builds_for_a_cortex_m_and_needs_no_c_library(processor):
    compiler = f"ARM_CC={ZIG} cc -target thumb-freestanding-eabi -mcpu={processor}"
    command = ["make", "--silent", "-C", BRIDGE, f"BUILD={Path.cwd()}", compiler, "cortex-m"]
    subprocess.run(command, check=True, env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(Path("zig").resolve())})
    facts = subprocess.check_output(["readelf", "-AsW", "edgeosr_bridge-cortex-m.o"], text=True)
    assert "Microcontroller" in facts
    needed = [row.split()[7] for row in facts.splitlines() if " UND " in row and len(row.split()) > 7]
    assert all(name.startswith("__aeabi_") for name in needed), needed


def test_the_example_talks_to_the_daemon_over_one_port(built):
    with SlowLine(921_600, 0) as line, daemon("--input", line.sensor, "--output", f"{line.sensor}&encoding=frames"):
        port = line.operator.removeprefix("serial://").partition("?")[0]
        said = subprocess.check_output([built / "front_end-checked", port, "30"], text=True).splitlines()
    assert said[-1] == "30 of 30 pulses reported, 0 frames damaged"
    wanted = [f"pulse at {50_000 * number}: {'unknown' if number % 2 else 'LFM'}" for number in range(30)]
    assert len(set(wanted) & set(said)) >= 28
    assert {row.partition(", ")[2] for row in said if row.startswith("emitter")} == {
        f"every 2000 us: {name}" for name in ("LFM", "unknown")
    }
    assert sum('"new_emitter"' in row for row in said) == 2
