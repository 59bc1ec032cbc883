"""The kernels as one text. Their constants and structs are written from the Python's, so that none can drift."""

import hashlib
from functools import cache
from pathlib import Path

from edgeosr.dsp import channeliser, edges, fft, measure, normalise, ring, spectrum
from edgeosr.dsp.cuts import CUT, MARGIN, MEASUREMENT, Flag
from edgeosr.dsp.floor import SILENCE
from edgeosr.dsp.formats import LARGEST_VALUE
from edgeosr.dsp.views import SKETCH

THREADS = 128
# Complex values of shared memory for each block: 16 KB, which leaves room for several blocks on a processor.
ON_CHIP_POINTS = 2048
# Each kernel's parameters, as the struct module names them. Most start with the fields of `Samples`.
PARAMETERS = {
    "channelise": "Pqqiff qqffPP",
    "measure": "Pqqiff PqqPqP",
    "baseband_view": "Pqqiff PqPPqPPi",
    "keying_view": "Pqqiff PqPPqPPii",
    "stft": "PPPiiii",
}
_FILES = ("block", "samples", "channelise", "fft", "spectrum", "edges", "measure", "views", "stft")
_C_TYPES = {"int64": "long long", "float64": "double", "complex128": "Complex"}
_SHARED_NAMES = {
    channeliser: "BANDS FRAME",
    edges: "PLAINLY ROUGHNESS SHORTEST_MARK SPILT_SHARE",
    fft: "PADDING SHORTEST_TRANSFORM",
    measure: "CLIPPED_SHARE LEEWAY PINNED_SHARE SHORTEST_MARGIN TAPER",
    normalise: "ENTRIES_PER_LOBE LOBES",
    ring: "FLOAT32 INT16 INT8",
    spectrum: "DYNAMIC_RANGE NOISE_BANDS USUAL_CYCLES WIDTH_PRIOR",
}


def _declarations() -> list[str]:
    constants = {name: getattr(module, name) for module, names in _SHARED_NAMES.items() for name in names.split()}
    constants |= {"THREADS": THREADS, "ON_CHIP_POINTS": ON_CHIP_POINTS, "MARGIN": MARGIN, "SILENCE": SILENCE}
    constants |= {"LARGEST_VALUE": LARGEST_VALUE} | {str(flag.name): int(flag) for flag in Flag}
    lines = [f"constexpr {type(value).__name__} {name} = {value!r};" for name, value in constants.items()]
    lines.append("struct Complex { double real, imag; };")
    for name, dtype in (("Cut", CUT), ("Measurement", MEASUREMENT), ("Sketch", SKETCH)):
        fields = " ".join(f"{_C_TYPES[dtype[field].name]} {field};" for field in dtype.names or ())
        lines.append(f"struct {name} {{ {fields} }};")
    return lines


@cache
def kernel_source() -> str:
    texts = (f'#line 1 "{name}.cu"\n{Path(__file__).with_name(f"{name}.cu").read_text()}' for name in _FILES)
    return "\n".join([*_declarations(), *texts])


def source_digest() -> str:
    return hashlib.sha256(kernel_source().encode()).hexdigest()[:16]
