"""How large each of a graph's tensors grows on the calibration set."""

import numpy as np
import onnx

from edgeosr.dsp.settings import View
from edgeosr.dsp.views import finished
from edgeosr.recognition.backends.onnx_network import batch_size, open_session

# One tile in a thousand of each kind may saturate a layer somewhere.
_COVERED = 0.999


def float_tensors(model: onnx.ModelProto) -> dict[str, onnx.ValueInfoProto]:
    """Those that depend on the input."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    constants = {each.name for each in graph.initializer}
    return {
        value.name: value
        for value in (*graph.input, *graph.value_info, *graph.output)
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and value.name not in constants
    }


def find_peaks(model: onnx.ModelProto, kinds: dict[str, np.ndarray], view: View | None = None) -> dict[str, float]:
    """Each tensor's range is that of the kind of tile that needs the most, however few its tiles."""
    tensors, probed = float_tensors(model), onnx.ModelProto()
    probed.CopyFrom(model)
    del probed.graph.output[:]
    probed.graph.output.extend(tensors.values())
    session = open_session(probed.SerializeToString())

    def of_each_tile(tiles: np.ndarray) -> np.ndarray:
        values = session.run(None, {"tiles": finished(view, tiles)})
        return np.array([np.abs(each).reshape(len(tiles), -1).max(axis=1) for each in values])

    def of_a_kind(tiles: np.ndarray) -> np.ndarray:
        batches = np.array_split(tiles, -(-len(tiles) // batch_size(view)))
        return np.quantile(np.hstack(list(map(of_each_tile, batches))), _COVERED, axis=1)

    return dict(zip(tensors, np.max([of_a_kind(tiles) for tiles in kinds.values()], axis=0).tolist(), strict=True))
