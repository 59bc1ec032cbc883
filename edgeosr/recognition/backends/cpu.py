"""The CPU backend."""

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import Precision
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.interface import Backend
from edgeosr.recognition.backends.onnx_network import OnnxNetwork


def cpu_backend(bundle: Bundle, precision: Precision = "fp32") -> Backend:
    return Backend("cpu", precision, CpuFrontEnd(bundle.manifest.front_end), OnnxNetwork(bundle.graphs[precision]))
