"""What a backend does. It owns the samples and the tiles; only small arrays come back to the host."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from edgeosr.dsp.formats import SampleFormat


class Outputs(NamedTuple):
    """The network's outputs, one row per pulse, pooled over its tiles."""

    evidence: np.ndarray
    strangeness: np.ndarray
    embedding: np.ndarray


class FrontEndBackend(Protocol):
    """The half that reads samples, all of them complex. It hands out handles, which only it can read."""

    def restart(self, sample_format: SampleFormat) -> None:
        """Begin a new stream, whose samples count from zero."""

    def push(self, values: np.ndarray) -> tuple[np.ndarray, Any]:
        """Add to the stream. Returns the band powers of the frames now complete, and a handle to its recent past."""

    def hold(self, values: np.ndarray, sample_format: SampleFormat) -> Any:
        """A handle to samples that need no detection."""

    def prepare(self, held: Any, cuts: np.ndarray) -> tuple[np.ndarray, Any]:
        """Measurements, and a handle to tiles for `infer`. It may be called while later samples are pushed."""


class NetworkBackend(Protocol):
    """The half that runs the network. It may be called while the other half works on later samples."""

    def infer(self, tiles: Any) -> Outputs: ...


class Backend(NamedTuple):
    name: str
    precision: str
    front_end: FrontEndBackend
    network: NetworkBackend
