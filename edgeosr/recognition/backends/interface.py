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
    """The half that reads samples. Positions count from the last `restart`."""

    def restart(self, sample_format: SampleFormat) -> None:
        """Forget the samples held. Those that follow are complex, in this format."""

    def store(self, values: np.ndarray) -> None:
        """Hold samples that need no detection."""

    def push(self, values: np.ndarray) -> np.ndarray:
        """Hold samples, and return the band powers of the frames that they complete."""

    def prepare(self, cuts: np.ndarray) -> tuple[np.ndarray, Any]:
        """Measure and view cuts of the samples held. Returns measurements, and tiles for `infer`."""


class NetworkBackend(Protocol):
    """The half that runs the network. It may be called while the other half works on later samples."""

    def infer(self, tiles: Any) -> Outputs: ...


class Backend(NamedTuple):
    name: str
    precision: str
    front_end: FrontEndBackend
    network: NetworkBackend
