"""What a backend does. It owns the samples and the tiles; only small arrays come back to the host."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from edgeosr.bundle.manifest import Precision
from edgeosr.dsp.formats import SampleFormat

# The most that one call is given. A single longer pulse is held whole.
MAX_PULSES, MAX_SAMPLES = 256, 1 << 20


class Outputs(NamedTuple):
    """The network's outputs, one row per pulse, pooled over its tiles."""

    evidence: np.ndarray
    strangeness: np.ndarray
    embedding: np.ndarray


def pooled(by_tile: list[np.ndarray], counts: np.ndarray, blank: np.ndarray) -> Outputs:
    """`blank` marks the pulses whose tiles are NaN, which a ReLU or a maximum may have swallowed."""
    if len(by_tile[0]) > len(counts):
        starts = np.cumsum(counts) - counts
        by_tile = [np.add.reduceat(each, starts) / counts[:, None].astype(np.float32) for each in by_tile]
    outputs = Outputs(*by_tile)
    outputs.strangeness[blank] = np.nan
    return outputs


class FrontEndBackend(Protocol):
    """The half that reads samples, all of them complex. It hands out handles, which only it can read.

    A handle serves one batch, and keeps its samples until that batch's tiles have been through the network.
    """

    def restart(self, sample_format: SampleFormat) -> None:
        """Begin a new stream, whose samples count from zero."""

    def push(self, values: np.ndarray, offset: complex = 0j) -> np.ndarray:
        """Add to the stream. Returns the band powers of the frames now complete, less this DC offset.

        The next call may write over them.
        """

    def keep(self, first: int) -> Any:
        """A handle to the stream's recent past, from this sample on."""

    def hold(self, values: np.ndarray, sample_format: SampleFormat, first: int) -> Any:
        """A handle to samples that need no detection, numbered from `first`. It ends the stream."""

    def prepare(self, held: Any, cuts: np.ndarray) -> tuple[np.ndarray, Any]:
        """Measurements, and a handle to tiles for `infer`. It may be called while later samples are pushed."""


class NetworkBackend(Protocol):
    """The half that runs the network. It may be called while the other half works on later samples."""

    def infer(self, tiles: Any) -> Outputs: ...


class Backend(NamedTuple):
    name: str
    precision: Precision
    front_end: FrontEndBackend
    network: NetworkBackend
    close: Callable[[], None] = lambda: None
