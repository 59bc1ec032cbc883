"""The CPU backend."""

from edgeosr.dsp.settings import FrontEnd
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.interface import Backend
from edgeosr.recognition.backends.onnx_network import OnnxNetwork

PRECISION = "fp32"


def cpu_backend(front_end: FrontEnd, graphs: dict[str, bytes]) -> Backend:
    return Backend("cpu", PRECISION, CpuFrontEnd(front_end), OnnxNetwork(graphs[PRECISION]))
