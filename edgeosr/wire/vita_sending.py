"""Making DIFI packets, as a receiver would."""

import struct
from collections.abc import Iterator

from edgeosr.dsp.inputs import Chunk
from edgeosr.wire import vita
from edgeosr.wire.vita_payload import COMPLEX, KINDS, TIGHT

_PROLOGUE = struct.Struct(">IIIIIQ")
_CONTEXT = struct.Struct(">II4q8xq12xII4x")
_DIFI, _FIELDS, _AT_RF = 0x6A621E, 0xFBB98000, 75


class DifiPacker:
    """Each chunk is led by a context. Sample 0 was taken at `start_ns`."""

    def __init__(self, packet_bytes: int, start_ns: int) -> None:
        self._room, self._start_ps = (packet_bytes - _PROLOGUE.size) // 16 * 16, 1000 * start_ns
        self._made = {vita.DATA: 0, vita.CONTEXT: 0}

    def packets(self, chunk: Chunk) -> Iterator[bytes]:
        dtype, size = chunk.format.dtype, chunk.format.sample_bytes
        kind = next(code for code, letter in KINDS.items() if letter == dtype.kind) + (dtype.itemsize == 8)
        top_bit = 8 * dtype.itemsize - 1
        payload = TIGHT | COMPLEX * chunk.format.is_complex | kind << 24 | top_bit << 6 | top_bit
        rate, frequency = round(chunk.rate * vita.HERTZ), round(chunk.frequency * vita.HERTZ)
        yield self._packet(
            vita.CONTEXT, chunk, 0, _CONTEXT.pack(_FIELDS, _AT_RF, rate, 0, frequency, 0, rate, 0, payload)
        )
        data = chunk.values.astype(dtype.newbyteorder(">")).tobytes()
        for first in range(0, len(data), self._room):
            yield self._packet(vita.DATA, chunk, first // size, data[first : first + self._room])

    def _packet(self, kind: int, chunk: Chunk, offset: int, body: bytes) -> bytes:
        padding, count = -len(body) % 4, self._made[kind] % vita.COUNTS
        self._made[kind] += 1
        words = (_PROLOGUE.size + len(body) + padding) // 4
        header = kind << 28 | vita.CLASS_ID | vita.UTC << 22 | vita.REAL_TIME << 20 | count << 16 | words
        samples, seconds = float(chunk.rate).as_integer_ratio()
        stamp = divmod(
            self._start_ps + (chunk.sample + offset) * vita.PICOSECONDS * seconds // samples, vita.PICOSECONDS
        )
        return (
            _PROLOGUE.pack(header, 0, 8 * padding << 27 | _DIFI, kind == vita.CONTEXT, *stamp) + body + bytes(padding)
        )
