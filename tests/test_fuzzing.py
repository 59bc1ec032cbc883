"""The targets of tools/fuzz, on their seeds and on a few seeded mutations of each."""

import importlib
import random
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[1] / "tools"
if not TOOLS.exists():
    pytest.skip("once, in the checkout, is enough", allow_module_level=True)
COUNTS = {
    "frames": 300,
    "records": 3000,
    "control": 100,
    "bundle": 100,
    "pulses": 200,
    "vita": 50,
    "tags": 50,
    "blue": 50,
}
EXTREMES = (b"\0", b"\xff", b"\x7f", b"\x80", b"\1", b"9", b"\xff" * 8, bytes(8), b"\xff" * 7 + b"\x7f")


def loaded(name, monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    return importlib.import_module(f"fuzzing.{name}")


def mutations(seeds, count):
    rng = random.Random(0)
    yield from seeds
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 3)):
            # Headers come first, and matter most.
            at, new = int(len(data) * rng.random() ** 2), rng.choice([*EXTREMES, rng.randbytes(1), rng.randbytes(4)])
            data[at : at + (len(new) if rng.random() < 0.9 else rng.randrange(9))] = new
        yield bytes(data)


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_input_is_taken_or_refused_properly(name, monkeypatch):
    target = loaded(name, monkeypatch)
    for data in mutations(target.seeds(), COUNTS[name]):
        target.attempt(data)


def test_the_c_library_stays_within_its_buffers(monkeypatch):
    bridge = loaded("bridge", monkeypatch)
    bridge.build(Path("replay"), "cc", "-DREPLAY")
    inputs = list(mutations(bridge.seeds(), 3000))
    stream = b"".join(len(each).to_bytes(2, "little") + each for each in inputs)
    taken, records = map(int, subprocess.check_output("./replay", input=stream).split())
    assert taken == len(inputs)
    assert records > taken // 5


def test_the_shapes_of_every_operator_are_those_that_onnx_infers(monkeypatch):
    import onnx

    from edgeosr.bundle.cost import MOST_FOR_ROWS, shapes_of
    from edgeosr.bundle.graph import read_graph

    content = loaded("bundle", monkeypatch).every_operator()
    model = onnx.load_from_string(content)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 3
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    ours = shapes_of(read_graph(content), (3, 2, 128), MOST_FOR_ROWS)
    assert len(inferred) == 28
    for each in inferred:
        assert ours[each.name] == tuple(size.dim_value for size in each.type.tensor_type.shape.dim)
