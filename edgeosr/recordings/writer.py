"""Writing a SigMF recording as it is made, in bounded memory."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from edgeosr.dsp.inputs import Chunk
from edgeosr.recordings.sigmf import Annotation, CaptureEntry, Global, sigmf_pair

_EXTENSION = {"name": "edgeosr", "version": "1.0.0", "optional": True}


def write_sigmf(path: Path, pieces: Iterable[tuple[Chunk, list[Annotation]]], description: str) -> None:
    """The pieces are consecutive chunks of one tuning. If they stop early, what was written is still valid."""
    meta_path, data_path = sigmf_pair(path)
    encode = msgspec.json.encode
    pieces = iter(pieces)
    piece = next(pieces, None)
    if piece is None:
        return
    first = piece[0]
    header = Global(first.format.name, "1.2.0", first.rate, description=description, extensions=[_EXTENSION])
    with data_path.open("wb") as data, meta_path.open("wb") as meta:
        capture = CaptureEntry(0, first.frequency)
        meta.write(b'{"global": %b,\n"captures": [%b],\n"annotations": [' % (encode(header), encode(capture)))
        separator = b"\n"
        try:
            while piece:
                data.write(piece[0].values.data)
                for annotation in piece[1]:
                    meta.write(separator + encode(annotation))
                    separator = b",\n"
                piece = next(pieces, None)
        finally:
            meta.write(b"\n]}\n")
