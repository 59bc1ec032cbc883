"""Our calls against NVIDIA's real TensorRT bindings. PyCUDA needs no such test: the others run the real one."""

import ast
import inspect
import json
import operator
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import stand_in

import edgeosr
from edgeosr.bundle.file import open_bundle, shipped_bundles

stand_in.load()

import tensorrt
from pycuda import driver

VERSIONS = ["10.3.0", "10.13.3.9", "10.16.1.11", "11.4.0.106"]
_LOOK_UP = """
import functools, json, sys, tensorrt_bindings
def find(name):
    found = functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), tensorrt_bindings)
    return None if found is None else str(found.__doc__)
print(json.dumps({name: find(name) for name in sys.argv[1:]}))
"""


def names_in_source(module):
    """Every dotted name under this one in the package, whether or not a test reaches it."""
    trees = (ast.parse(path.read_text()) for path in Path(edgeosr.__file__).parent.rglob("*.py"))
    texts = {ast.unparse(node) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return {text.partition(".")[2] for text in texts if re.fullmatch(rf"{module}(\.\w+)+", text)}


def stand_in_names():
    """With their parameters. The backend runs on the stand-in, so these are all the methods that it calls."""
    classes = [
        each
        for each in vars(tensorrt).values()
        if getattr(each, "__module__", "") == "tensorrt" and inspect.isclass(each)
    ]
    members = {
        f"{each.__name__}.{name}": member for each in classes for name, member in vars(each).items() if name[0] != "_"
    }
    return {
        name: [*inspect.signature(member).parameters][1:] if inspect.isfunction(member) else None
        for name, member in members.items()
    }


def mismatches(version, names):
    folder = stand_in.BINDINGS / f"tensorrt-{version}"
    empty = stand_in.placeholders(
        folder / "tensorrt_bindings/tensorrt.so", r"create\w+_INTERNAL|get\w+(?:Registry|Version)|initLib\w+", 0
    )
    libraries = (f"lib{name}.so.{version[:2]}" for name in ("nvinfer", "nvonnxparser", "nvinfer_plugin"))
    paths = [str(stand_in.shared_library(name, empty).parent) for name in libraries]
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(paths), "PYTHONPATH": str(folder)}
    found = json.loads(subprocess.check_output([sys.executable, "-c", _LOOK_UP, *names], env=environment))

    def fits(name, parameters):
        signatures = re.findall(rf"{name.rpartition('.')[2]}\(self: (.*)\) ->", found[name])
        real = [re.findall(r", (\w+): ([^,]*)", signature) for signature in signatures]
        return any(
            [name for name, _ in each[: len(parameters)]] == parameters
            and all("=" in kind for _, kind in each[len(parameters) :])
            for each in real
        )

    return sorted(
        name
        for name, parameters in names.items()
        if found[name] is None or not (parameters is None or fits(name, parameters))
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_every_tensorrt_name_and_signature_is_in_the_real_bindings(version):
    names = dict.fromkeys(names_in_source("trt")) | stand_in_names()
    assert {"IExecutionContext.execute_async_v3", "NetworkDefinitionCreationFlag.STRONGLY_TYPED"} <= names.keys()
    assert mismatches(version, names) == []


def test_planted_names_are_missed():
    planted = {"BuilderFlag.FP16": None, "IExecutionContext.execute_async_v2": None, "OnnxParser.get_error": []}
    assert mismatches("11.4.0.106", planted) == sorted(planted)


def test_every_pycuda_name_is_in_the_real_bindings():
    names = names_in_source("driver")
    assert "memcpy_htod_async" in names
    for name in names:
        assert operator.attrgetter(name)(driver) is not None


def test_tensorrt_rtx_builds_every_shipped_graph_and_refuses_a_damaged_one():
    graphs = {
        f"{name} {precision}": (graph, bundle.manifest.front_end.view.shape)
        for name in shipped_bundles()
        for bundle in [open_bundle(name)]
        for precision, graph in bundle.graphs.items()
    }
    graph, shape = graphs["radar int8"]
    planted = {
        "an unknown operator": (graph.replace(b"\x04Relu", b"\x04Rela"), shape),
        "another shape": (graph, (2, 383)),
    }
    assert len(graphs) == 6
    assert stand_in.real_builds(graphs | planted) == dict.fromkeys(graphs, True) | dict.fromkeys(planted, False)
