"""Hostile bundles and files of pulses, whose hashes and checksums are all right."""

import hashlib
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import FIXTURES, refusal

from edgeosr.bundle.file import open_bundle
from edgeosr.cli.changes import checked_rate
from edgeosr.dsp.edges import ROUGHNESS
from edgeosr.errors import InputError
from edgeosr.field.commands import SetRate, decode_command, encode
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import self_test
from edgeosr.recordings.kept import KeptCut, KeptPulse, pack_pulses, unpack_pulses

GRAPH, TABLE = "graphs/fp32.onnx", "tables/fp32-given.safetensors"
VECTORS, REFERENCES = "test_vectors.safetensors", "reference_embeddings.safetensors"
with zipfile.ZipFile(FIXTURES / "format-1.eosr") as tiny:
    MEMBERS = {name: tiny.read(name) for name in tiny.namelist()}
# It prints how each file is refused, with 64 MB and a second of CPU time for each.
CAPPED = """
import resource, signal, sys
from pathlib import Path
from edgeosr.bundle.file import open_bundle
from edgeosr.cli.changes import checked_rate
from edgeosr.dsp.edges import ROUGHNESS
from edgeosr.errors import InputError
from edgeosr.recordings.kept import read_pulses
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (64 << 20)
resource.setrlimit(resource.RLIMIT_AS, (size, size))
for name in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    try:
        read_pulses(Path(name)) if name.endswith(".eosp") else open_bundle(name)
    except InputError as error:
        print(error)
"""


def forged(changed=(), name="forged.eosr", method=zipfile.ZIP_DEFLATED, **settings):
    members = MEMBERS | dict(changed)
    if members["manifest.json"] is MEMBERS["manifest.json"]:
        hashes = {each: hashlib.sha256(members[each]).hexdigest() for each in MEMBERS}
        members["manifest.json"] = json.dumps(json.loads(MEMBERS["manifest.json"]) | {"sha256": hashes} | settings)
    with zipfile.ZipFile(name, "w", method, compresslevel=1) as archive:
        for each, content in members.items():
            archive.writestr(each, content)
    return name


def with_arrays(member, **changes):
    arrays = safetensors.numpy.load(MEMBERS[member])
    changed = {name: np.ascontiguousarray(change(arrays[name])) for name, change in changes.items()}
    return {member: safetensors.numpy.save(arrays | changed)}


def claiming(path, member, size):
    """Change the size that the zip's index gives for a member."""
    content = bytearray(Path(path).read_bytes())
    struct.pack_into("<I", content, content.rindex(member.encode()) - 22, size)
    Path(path).write_bytes(content)
    return path


def field(number, *parts):
    """Protobuf, from onnx.proto, so that this needs no onnx package."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    if isinstance(parts[0], int):
        return b"".join(varint(number << 3) + varint(each) for each in parts)
    body = b"".join(each.encode() if isinstance(each, str) else each for each in parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def node(operator, inputs, output, *more):
    return field(1, *(field(1, each) for each in inputs.split()), field(2, output), field(4, operator), *more)


def integers(name, *values):
    return field(5, field(1, len(values)), field(2, 7), field(8, name), field(9, np.array(values, "<i8").tobytes()))


def value(number, name, *sizes):
    shape = field(2, *(field(1, field(1, each) if each else field(2, "n")) for each in sizes))
    return field(number, field(1, name), field(2, field(1, field(1, 1), shape)))


def graph(*parts, beside=b""):
    """A graph that suits the tiny bundle, but for these parts."""
    outputs = ("evidence", "strangeness", "embedding")
    mean = [node("ReduceMean", "tiles last", each, field(5, field(1, "keepdims"), field(20, 2))) for each in outputs]
    ends = value(11, "tiles", 0, 2, 128), *(value(12, each, 0, 2) for each in outputs)
    body = field(7, field(2, "graph"), integers("last", 2), *mean, *parts, *ends)
    return {GRAPH: field(1, 10) + body + field(8, field(2, 20)) + beside}


def test_the_forgeries_differ_from_a_sound_bundle_only_as_they_say():
    bundle = open_bundle(forged(graph(node("Relu", "tiles", "x")) | {"graphs/": b"", "notes.txt": b"kept"}))
    with pytest.raises(InputError, match="scores are off"):
        self_test(Recogniser(bundle))


def test_bombs_are_refused_in_a_second_and_in_little_memory():
    zeros = bytes(80 << 20)
    bomb = forged({"model_card.txt": zeros}, "card.eosr")
    lying = Path("lying.eosr")
    lying.write_bytes(Path(bomb).read_bytes())
    index = b"PK\1\2".ljust(46, b"\0") * 500_000
    Path("index.eosr").write_bytes(index + struct.pack("<4s8xII2x", b"PK\5\6", len(index), 0))
    Path("zeros.eosp").write_bytes(b"EOSP\1" + zlib.compress(zeros, 1))
    Path("deep.eosp").write_bytes(b"EOSP\1" + zlib.compress(b"\x91\x81\xa1x" + b"\x91" * 500_000))
    Path("many.eosp").write_bytes(b"EOSP\1" + zlib.compress(b"\xdd\xff\xff\xff\xff"))
    Path("huge.eosp").touch()
    os.truncate("huge.eosp", 1 << 34)
    outer = with_arrays(REFERENCES, embeddings=lambda _: np.ones(60_000, "i1"), scales=lambda _: np.ones(60_000, "f4"))
    expected = {
        bomb: "unpacks to more",
        claiming("lying.eosr", "model_card.txt", 1000): "Bad CRC",
        claiming(forged(name="total.eosr"), GRAPH, 4_000_000_000): "more than the 512 MB",
        claiming(forged(name="graph.eosr"), GRAPH, 400_000_000): "unpacks to more",
        forged(name="bzip2.eosr", method=zipfile.ZIP_BZIP2): "other than deflate",
        "index.eosr": "over 256 members",
        forged({"manifest.json": b'{"x":' + b"[" * 1_000_000}, "deep.eosr"): "recursion",
        forged({GRAPH: field(7, b"\x0a\0" * 4_000_000) + field(8, field(2, 20))}, "nodes.eosr"): "over 150,000 parts",
        forged(outer, "outer.eosr"): "reference embeddings",
        "zeros.eosp": "unpacks to over",
        "deep.eosp": "recursion",
        "many.eosp": "damaged",
        "huge.eosp": "480 MB",
    }
    lines = subprocess.check_output([sys.executable, "-c", CAPPED, *expected], text=True).splitlines()
    for line, cause in zip(lines, expected.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize("name", ["../outside", "/outside", "signatures/../../outside", "..\\outside", "C:outside"])
def test_a_member_that_points_outside_is_refused(name):
    with pytest.raises(InputError, match="points outside"):
        open_bundle(forged({name: b""}))


KEYING = {"name": "keying", "points_per_step": 2, "length": 2048}
HUGE = integers("huge", 10**6, 1, 2, 128)
EXTERNAL = field(5, field(2, 1), field(8, "w"), field(13, field(1, "location"), field(2, "weights.bin")), field(14, 1))
CROSSED = [integers("tall", 1, 2, 128, 1), node("Reshape", "tiles tall", "a"), node("Add", "a tiles", "b")]
SQUARE = [integers("side", 1, 1, 700, 700), integers("all", 0, 1, 2), node("ReduceMax", "tiles all", "one")]
GRAPHS = {
    "another file": graph(EXTERNAL),
    "a library outside": graph(node("Relu", "tiles", "x", field(7, "com.microsoft"))),
    "a subgraph": graph(node("Loop", "tiles", "x", field(5, field(1, "body"), field(6, b"")))),
    "has functions": graph(beside=field(25, b"")),
    "settings for the runtime": graph(beside=field(14, field(1, "ort_config"))),
    "opset 19 or 20": graph(beside=field(8, field(2, 11))),
    "an empty shape": graph(integers("none", 0, 1, 1), node("Expand", "tiles none", "x")),
    "own format": {GRAPH: field(2, "..ORTM") + graph()[GRAPH]},
    "not a valid graph": graph(beside=field(7, b"")),
    "'ConstantOfShape'": graph(HUGE, node("ConstantOfShape", "huge", "x")),
    "'Tile'": graph(HUGE, node("Tile", "tiles huge", "x")),
    "256,000,000 values": graph(HUGE, node("Expand", "tiles huge", "x")),
    "a tensor of": graph(
        *CROSSED, integers("flat", -1, 1, 1, 1, 1), node("Reshape", "b flat", "c"), node("Mul", "b c", "x")
    ),
    "values in all": graph(*CROSSED, *(node("Relu", "b", f"x{each}") for each in range(600))),
    "products": graph(*SQUARE, node("Expand", "one side", "a"), node("MatMul", "a a", "x")),
    "batch of 256": graph(
        node("Shape", "tiles", "n", field(5, field(1, "end"), field(3, 1), field(20, 2))),
        node("Concat", "n n n n", "grown"), *SQUARE, node("Expand", "one grown", "x"),
    ),
    "depends on the samples": graph(node("Expand", "tiles tiles", "x")),
    "divides integers": graph(integers("zero", 0), node("Div", "last zero", "x")),
    "do not fill": graph(field(5, field(1, 1 << 40), field(2, 1), field(8, "w"))),
    "claims a wrong shape": graph(node("Relu", "tiles", "x"), value(13, "x", 10**9, 2, 128)),
}  # fmt: skip


@pytest.mark.parametrize("cause", GRAPHS)
def test_a_graph_that_is_not_plain_bounded_arithmetic_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        open_bundle(forged(GRAPHS[cause]))


def test_a_graph_that_fails_only_when_it_runs_gives_one_line():
    name = forged(
        graph(
            integers("far", 999),
            node("Gather", "tiles far", "x", field(5, field(1, "axis"), field(3, 1), field(20, 2))),
        )
    )
    assert "cannot run" in refusal("install", name, "--precision", "fp32")


@pytest.mark.parametrize(
    ("changed", "settings", "cause"),
    [
        ({}, {"labels": [str(each) for each in range(1001)]}, "<= 1000"),
        ({}, {"labels": ["a", "b" * 1001]}, "<= 1000"),
        ({}, {"labels": ["a", "a"]}, "twice"),
        ({}, {"front_end": {"view": {"name": "pulse", "length": 256}}}, "wrong shape"),
        ({}, {"front_end": {"view": KEYING | {"step_s": 1e4}}}, "last too long"),
        ({}, {"front_end": {"view": KEYING | {"step_s": 1e-15}}}, "test vectors"),
        (with_arrays(TABLE, counts=lambda counts: -counts), {}, "tables"),
        (with_arrays(TABLE, trend=lambda trend: trend * np.nan), {}, "tables"),
        (with_arrays(VECTORS, counts=lambda counts: counts << 20), {}, "test vectors"),
        (with_arrays(VECTORS, starts=lambda starts: starts - 10**6), {}, "test vectors"),
        (with_arrays(VECTORS, rate=lambda rate: 0 * rate), {}, "test vectors"),
        (with_arrays(REFERENCES, embeddings=lambda rows: np.tile(rows, 2)), {}, "classes and embedding"),
        ({"signatures/a": bytes(2000)}, {}, "unpacks to more"),
    ],
)
def test_values_that_would_drive_sizes_or_loops_are_checked(changed, settings, cause):
    with pytest.raises(InputError, match=cause):
        open_bundle(forged(changed, **settings))


def test_pulses_of_pure_silence_are_no_bomb():
    silent = [KeptPulse(bytes(4 << 20), "ci16_le", 1e6, 0.0, 0, 9, KeptCut(0, 9, noise=1.0))] * 4
    assert unpack_pulses(pack_pulses(silent), "file") == silent


@pytest.mark.parametrize(("frequency", "time_ns"), [(-1e308, -(2**63) + 1), (1e308, 2**63 - 1)])
def test_a_pulse_can_be_kept_with_any_frequency_and_time_that_an_input_can_give(frequency, time_ns):
    pulses = [KeptPulse(bytes(40), "ci16_le", 1e6, frequency, 0, 9, KeptCut(0, 9, noise=1.0), time_ns)]
    assert unpack_pulses(pack_pulses(pulses), "file") == pulses


@pytest.mark.parametrize(("start", "length"), [(0, 200), (200 - ROUGHNESS + 1, 200), (0, ROUGHNESS - 1)])
def test_a_cut_whose_edges_would_be_sought_outside_its_samples_is_refused(start, length):
    with pytest.raises(ValueError, match="within its samples"):
        KeptPulse(bytes(4 * length), "ci16_le", 1e6, 0.0, 0, 9, KeptCut(start, ROUGHNESS - 1, slack=ROUGHNESS + 1))


def test_a_rate_too_small_to_count_pulses_for_is_refused():
    with pytest.raises(InputError, match="1e-09"):
        checked_rate(1e-320)
    with pytest.raises(InputError, match="false_reject"):
        decode_command(encode(SetRate(1e-320)))
