"""How a VITA 49 packet's samples are packed, as its stream's context says."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgeosr.dsp.formats import SampleFormat, sample_format
from edgeosr.wire.frames import BadFrame

TIGHT, COMPLEX = 1 << 31, 1 << 29
# SigMF's letter for each kind of value.
KINDS = {0: "i", 14: "f", 15: "f", 16: "u"}
_WHOLE_BITS = {"i": (8, 16, 32), "u": (8, 16, 32), "f": (32, 64)}
_TAGS_AND_REPEATS = 0xFF << 16


class Payload(NamedTuple):
    """Each value takes `bits` in a packet, and is of `format` once unpacked."""

    format: SampleFormat
    bits: int

    @classmethod
    def plain(cls, format: SampleFormat) -> "Payload":
        return cls(format, 8 * format.dtype.itemsize)

    @property
    def is_packed(self) -> bool:
        return self.bits != 8 * self.format.dtype.itemsize

    @property
    def sample_bits(self) -> int:
        return self.bits * self.format.values_per_sample

    def bytes_of(self, samples: int) -> int:
        return -(-samples * self.sample_bits // 8)

    def unpacked(self, pieces: list[memoryview], samples: int) -> list[memoryview]:
        """The bytes of `format`, from pieces that each hold just that many samples."""
        if not self.is_packed:
            return pieces
        # After this many values the next begins on a whole byte again.
        period = 8 // math.gcd(self.bits, 8)
        count = samples * self.format.values_per_sample
        shape, strides = (len(pieces), -(-count // period)), (self.bytes_of(samples), period * self.bits // 8)
        data, values = b"".join([*pieces, bytes(32)]), np.empty((*shape, period), "<u2")
        for index in range(period):
            byte, bit = divmod(index * self.bits, 8)
            if bit + self.bits <= 16:
                np.left_shift(np.ndarray(shape, ">u2", data, byte, strides), bit, out=values[..., index])
            else:
                values[..., index] = np.ndarray(shape, ">u4", data, byte, strides) >> (16 - bit)
        values &= 0x10000 - (0x10000 >> self.bits)
        return [values.reshape(len(pieces), -1)[:, :count].ravel().view(np.uint8).data]


@lru_cache(16)
def payload_of(field: int) -> Payload:
    """From a context's two words. A value shorter than its field lies at the top, so its scale is the field's."""
    word = field >> 32
    kind, bits = KINDS.get(word >> 24 & 31), (word >> 6 & 63) + 1
    if kind and not word & (2 * COMPLEX | _TAGS_AND_REPEATS):
        name = f"{'c' if word & COMPLEX else 'r'}{kind}"
        if bits in _WHOLE_BITS[kind]:
            return Payload(sample_format(f"{name}{bits}_be"), bits)
        if kind == "i" and 4 <= bits < 16 and (word & TIGHT or bits == 4):
            return Payload(sample_format(f"{name}16_le"), bits)
    raise BadFrame(f"its samples are packed in a way that cannot be read (payload format {word & 0xFFFFFFFF:08X})")
