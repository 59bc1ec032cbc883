"""A bundle, through to its self-test. A step replaces a member of the tiny one, whose hash is then put right.

Of a long member it replaces only the start. The last kind of step replaces the end of the zip itself, with its index.
"""

import contextlib
import hashlib
import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx

from edgeosr.bundle.cost import MOST_FOR_IMAGES, shapes_of
from edgeosr.bundle.file import Bundle, open_bundle
from edgeosr.bundle.graph import read_graph
from edgeosr.errors import InputError
from edgeosr.openset.policy import Policy
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.backends.onnx_network import open_session
from edgeosr.recognition.recogniser import cpu_recogniser
from edgeosr.recognition.self_test import self_test
from fuzzing.steps import joined, parted
from fuzzing.tiny import TINY

_LONG, _START, _END = 16_000, 3000, 1200
_GRAPH = "graphs/fp32.onnx"
with zipfile.ZipFile(TINY) as _archive:
    _MEMBERS = {name: _archive.read(name) for name in _archive.namelist()}
_NAMES = list(_MEMBERS)


def every_operator() -> bytes:
    """A graph that suits the tiny bundle, and needs each rule for shapes."""
    model = onnx.parser.parse_model(Path(__file__).with_name("every_operator.onnxtxt").read_text())
    for each in model.graph.initializer:
        each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each), each.name))
    return model.SerializeToString()


def _zipped(members: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED if len(member) < 1000 else None)
    return content.getvalue()


def seeds() -> list[bytes]:
    steps = [(number, each if len(each) < _LONG else each[:_START]) for number, each in enumerate(_MEMBERS.values())]
    steps = [*steps[:6], (_NAMES.index(_GRAPH), every_operator()), (len(_NAMES), _zipped(_MEMBERS)[-_END:])]
    return [joined([step]) for step in steps]


def _compare_shapes(bundle: Bundle) -> None:
    """The limits are worth only as much as the shapes agree with ONNX Runtime's."""
    graph, tiles = read_graph(bundle.graphs["fp32"]), np.zeros((1, *bundle.manifest.front_end.view.shape), np.float32)
    names = [name for node in graph.nodes for name in node.outputs]
    model = onnx.load_from_string(bundle.graphs["fp32"])
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in graph.outputs)
    ours = shapes_of(graph, tiles.shape, MOST_FOR_IMAGES)
    try:
        theirs = open_session(model.SerializeToString()).run(names, {"tiles": tiles})
    except Exception:
        return
    assert [ours[name] for name in names] == [each.shape for each in theirs]


def attempt(data: bytes) -> None:
    members, end = dict(_MEMBERS), b""
    for what, content in parted(data):
        if what >= len(_NAMES):
            end = content
            continue
        old = _MEMBERS[name := _NAMES[what]]
        members[name] = content if len(old) < _LONG else content + old[len(content) :]
        hashes = (hashlib.sha256(each).hexdigest().encode() for each in (old, members[name]))
        members["manifest.json"] = members["manifest.json"].replace(*hashes, 1)
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(InputError):
        Path(file.name).write_bytes(_zipped(members)[: -_END if end else None] + end)
        bundle = open_bundle(file.name)
        for precision in bundle.manifest.precisions:
            Policy(bundle.known(precision), Thresholds()).summary()
        assert 0 < bundle.references.group_width < 1
        if bundle.graphs.get("fp32", _MEMBERS[_GRAPH]) != _MEMBERS[_GRAPH]:
            _compare_shapes(bundle)
        self_test(cpu_recogniser(bundle))
