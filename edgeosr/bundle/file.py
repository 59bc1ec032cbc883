"""The bundle: one zip whose members are all checked against the manifest's hashes."""

import hashlib
import io
import struct
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from edgeosr.bundle.archive import Archive, ZipOnDisk
from edgeosr.bundle.cost import check_graph
from edgeosr.bundle.manifest import BOUNDS, FORMAT, Manifest, Precision
from edgeosr.bundle.vectors import vectors_fit
from edgeosr.dsp.inputs import RATES
from edgeosr.errors import InputError, printable
from edgeosr.files import write_atomically
from edgeosr.openset.policy import Known
from edgeosr.openset.references import References
from edgeosr.openset.table import ScoreTable

SUFFIX = ".eosr"
SHIPPED = Path(__file__).with_name("shipped")
SIGNATURES = "signatures/"
_MANIFEST, _CARD = "manifest.json", "model_card.txt"
_VECTORS, _REFERENCES = "test_vectors.safetensors", "reference_embeddings.safetensors"
_MAX_TEXT_BYTES, _MAX_ARRAY_BYTES, _MAX_ARRAY_INDEX_BYTES, _MAX_SIGNATURE_BYTES = 4 << 20, 16 << 20, 1 << 16, 1024
# Weights and embeddings may be larger, but no real ones shrink this many times in a zip.
_MAX_SHRINKING = 16

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Bundle:
    """`graphs` is by precision, and `tables` by precision and then by bounds. The last three are the file's."""

    manifest: Manifest
    graphs: dict[Precision, bytes]
    tables: dict[Precision, dict[str, ScoreTable]]
    vectors: Arrays
    references: References
    card: str
    path: Path | None = None
    manifest_text: bytes = b""
    signatures: tuple[bytes, ...] = ()

    @cached_property
    def id(self) -> str:
        return f"{self.manifest.name}@{hashlib.sha256(msgspec.json.encode(self.manifest)).hexdigest()[:8]}"

    def known(self, precision: Precision) -> Known:
        tables = [self.tables[precision][bounds] for bounds in BOUNDS]
        return Known(self.manifest.labels, tables, self.references, self.manifest.plain_score)


def _graph_name(precision: str) -> str:
    return f"graphs/{precision}.onnx"


def _table_name(precision: str, bounds: str) -> str:
    return f"tables/{precision}-{bounds}.safetensors"


def _packed(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def write_bundle(path: Path, bundle: Bundle) -> None:
    members = {
        _CARD: bundle.card.encode(),
        _VECTORS: _packed(bundle.vectors),
        _REFERENCES: _packed(bundle.references.arrays),
    }
    for precision, graph in bundle.graphs.items():
        members[_graph_name(precision)] = graph
        for bounds, table in bundle.tables[precision].items():
            members[_table_name(precision, bounds)] = _packed(table._asdict())
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(bundle.manifest, sha256=hashes)))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {_MANIFEST: manifest, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    write_atomically(path, packed.getvalue())


def shipped_bundles() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob(f"*{SUFFIX}"))


def is_bundle(name: str) -> bool:
    return name in shipped_bundles() or name.endswith(SUFFIX)


def open_bundle(name: str) -> Bundle:
    """A shipped bundle by name, or any bundle by path."""
    path = SHIPPED / f"{name}{SUFFIX}" if name in shipped_bundles() else Path(name)
    if not path.is_file():
        raise InputError(f"there is no bundle {name}; give a {SUFFIX} file or one of {', '.join(shipped_bundles())}")
    with ZipOnDisk(path) as file:
        try:
            return _read(Archive(file), path)
        except _DAMAGE as error:
            cause = printable(f"{'missing: ' * isinstance(error, KeyError)}{error}"[:300])
            raise InputError(f"{path} is damaged or is not a bundle ({cause}); copy or export it again") from None


# zipfile reports damage in all of these ways, depending on which byte it strikes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, NotImplementedError, RuntimeError),
    *(ValueError, TypeError, IndexError, OverflowError, struct.error, msgspec.DecodeError, safetensors.SafetensorError),
)


class _Version(msgspec.Struct):
    format: int


def _read(archive: Archive, path: Path) -> Bundle:
    text = archive.read(_MANIFEST, _MAX_TEXT_BYTES)
    if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
        raise InputError(f"{path} has bundle format {version}, and this edgeosr reads {FORMAT}; upgrade edgeosr")
    manifest = msgspec.json.decode(text, type=Manifest)
    if (manifest.front_end.view.tile_s or 0) * RATES[1] >= 1 << 63:
        raise ValueError("its tiles last too long for their samples to be counted")

    def member(name: str, most: int) -> bytes:
        content = archive.read(name, most)
        if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
            raise ValueError(f"{name} does not match its hash")
        return content

    def arrays(name: str, most: int = _MAX_ARRAY_BYTES) -> Arrays:
        content = member(name, most)
        if int.from_bytes(content[:8], "little") > _MAX_ARRAY_INDEX_BYTES:
            raise ValueError(f"{name} lists too many arrays")
        return safetensors.numpy.load(content)

    def table(precision: str, bounds: str) -> ScoreTable:
        loaded = ScoreTable(**arrays(_table_name(precision, bounds)))
        if not loaded.fits(len(manifest.labels)):
            raise ValueError("its tables do not match its classes")
        return loaded

    def room_for_weights(name: str) -> int:
        return _MAX_ARRAY_BYTES + _MAX_SHRINKING * archive.packed_bytes(name)

    def graph(name: str) -> bytes:
        content = member(name, room_for_weights(name))
        check_graph(name, content, manifest, references.arrays["embeddings"].shape[1])
        return content

    references = References(arrays(_REFERENCES, room_for_weights(_REFERENCES)))
    if not references.fits(len(manifest.labels)):
        raise ValueError("its reference embeddings do not match its classes")
    if not vectors_fit(vectors := arrays(_VECTORS), manifest):
        raise ValueError("its test vectors are malformed, or too many")
    signed = (name for name in archive.names if name.startswith(SIGNATURES))
    return Bundle(
        manifest,
        graphs={precision: graph(_graph_name(precision)) for precision in manifest.precisions},
        tables={
            precision: {bounds: table(precision, bounds) for bounds in BOUNDS} for precision in manifest.precisions
        },
        vectors=vectors,
        references=references,
        card=member(_CARD, _MAX_TEXT_BYTES).decode(),
        path=path,
        manifest_text=text,
        signatures=tuple(archive.read(name, _MAX_SIGNATURE_BYTES) for name in signed),
    )
