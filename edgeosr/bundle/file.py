"""The bundle: one zip whose members are all checked against the manifest's hashes."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from edgeosr.bundle.manifest import BOUNDS, FORMAT, Manifest, Precision
from edgeosr.errors import InputError
from edgeosr.files import write_atomically
from edgeosr.openset.policy import Known
from edgeosr.openset.references import References
from edgeosr.openset.table import ScoreTable

SUFFIX = ".eosr"
SHIPPED = Path(__file__).with_name("shipped")
MAX_BYTES = 512 << 20
SIGNATURES = "signatures/"
_MANIFEST, _CARD = "manifest.json", "model_card.txt"
_VECTORS, _REFERENCES = "test_vectors.safetensors", "reference_embeddings.safetensors"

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
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged or is not a bundle ({error}); copy or export it again") from None


# zipfile reports damage in all of these ways, depending on which byte it strikes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, NotImplementedError, RuntimeError),
    *(ValueError, TypeError, IndexError, msgspec.DecodeError, safetensors.SafetensorError),
)


class _Version(msgspec.Struct):
    format: int


def _read(archive: zipfile.ZipFile, path: Path) -> Bundle:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the {MAX_BYTES >> 20} MB that a bundle may hold")
    text = archive.read(_MANIFEST)
    if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
        raise InputError(f"{path} has bundle format {version}, and this edgeosr reads {FORMAT}; upgrade edgeosr")
    manifest = msgspec.json.decode(text, type=Manifest)

    def member(name: str) -> bytes:
        content = archive.read(name)
        if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
            raise ValueError(f"{name} does not match its hash")
        return content

    def table(precision: str, bounds: str) -> ScoreTable:
        loaded = ScoreTable(**safetensors.numpy.load(member(_table_name(precision, bounds))))
        if not loaded.fits(len(manifest.labels)):
            raise ValueError("its tables do not match its classes")
        return loaded

    references = References(safetensors.numpy.load(member(_REFERENCES)))
    if not references.fits(len(manifest.labels)):
        raise ValueError("its reference embeddings do not match its classes")
    return Bundle(
        manifest,
        graphs={precision: member(_graph_name(precision)) for precision in manifest.precisions},
        tables={
            precision: {bounds: table(precision, bounds) for bounds in BOUNDS} for precision in manifest.precisions
        },
        vectors=safetensors.numpy.load(member(_VECTORS)),
        references=references,
        card=member(_CARD).decode(),
        path=path,
        manifest_text=text,
        signatures=tuple(archive.read(name) for name in archive.namelist() if name.startswith(SIGNATURES)),
    )
