"""Reading the heads of many frames at once. It finds those that plainly follow on; any other is read on its own."""

import zlib
from collections.abc import Sequence

import numpy as np

from edgeosr.dsp.inputs import NO_TIME, PULSE_PLACE
from edgeosr.dsp.settings import MAX_PULSE_SAMPLES
from edgeosr.wire.frames import Kind
from edgeosr.wire.samples import FORMATS

# The envelope, the stamp and the pulse's part, as firmware_bridge/PROTOCOL.md lays them out.
HEAD = np.dtype(
    [
        *(("envelope", "<u4"), ("sequence", "<u4"), ("sample", "<u8"), ("time_ns", "<i8")),
        *(("rate", "<f8"), ("frequency", "<f8"), ("code", "u1"), ("flags", "u1"), ("spare", "<u2")),
        *(("lead", "<u4"), ("length", "<u4"), ("total", "<u4"), ("offset", "<u4"), ("noise", "<f4")),
    ]
)
SAMPLES_AT, PULSE_AT, CRC_BYTES = 44, HEAD.itemsize, 4
# The CRC of any bytes that end with their own.
_RESIDUE = 0x2144DF1C
_LATEST = 1 << 62
_SAMPLE_BYTES = np.resize([each.sample_bytes for each in FORMATS], 256)


def following(frames: Sequence[bytes | memoryview], heads: np.ndarray) -> np.ndarray:
    """Which frames are sound if the one before is: the next samples, or the next pulse and all of it."""
    sizes = np.fromiter(map(len, frames), np.int64, len(frames))[1:]
    before, head, size = heads[:-1], heads[1:], _SAMPLE_BYTES[heads["code"][1:]]
    follows = np.fromiter(map(zlib.crc32, frames[1:]), np.int64, len(sizes)) == _RESIDUE
    follows &= (head["sequence"] - before["sequence"] == 1) & (head["sample"] < _LATEST)
    follows &= (head["time_ns"] == NO_TIME) | (np.abs(head["time_ns"]) <= _LATEST)
    for name in ("envelope", "rate", "frequency", "code"):
        follows &= head[name] == before[name]
    total, kinds = head["total"], head["envelope"] >> 24
    whole = (sizes == total * size + (PULSE_AT + CRC_BYTES)) & (head["offset"] == 0) & (total <= MAX_PULSE_SAMPLES)
    whole &= (head["length"] > 0) & (head["lead"].astype(np.int64) + head["length"] <= total)
    if (is_pulse := kinds == Kind.PULSE).all():
        return follows & whole
    steps = (head["sample"] - before["sample"]).clip(0, 1 << 32).astype(np.int64) * size + (SAMPLES_AT + CRC_BYTES)
    return follows & np.where(is_pulse, whole, (steps == sizes) & (sizes == np.append(len(frames[0]), sizes[:-1])))


def places_of(heads: np.ndarray, first: int) -> np.ndarray:
    """Of whole pulses whose samples are laid end to end from `first` on."""
    places = np.zeros(len(heads), PULSE_PLACE)
    for name in ("sample", "time_ns", "rate", "frequency"):
        places[name] = heads[name]
    places["last"] = lasts = first + heads["total"].cumsum(dtype=np.int64)
    places["first"] = firsts = lasts - heads["total"]
    places["start"], places["count"], places["exact"] = firsts + heads["lead"], heads["length"], heads["flags"] & 1
    places["noise"] = np.where((heads["noise"] > 0) & (heads["noise"] < np.inf), heads["noise"], np.nan)
    return places
