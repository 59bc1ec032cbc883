"""Opening whatever recording the user names."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.recordings.arrays import ARRAY_SUFFIXES
from edgeosr.recordings.blue import read_blue
from edgeosr.recordings.names import FORMAT_OF_SUFFIX, named
from edgeosr.recordings.raw import read_raw
from edgeosr.recordings.recording import Recording
from edgeosr.recordings.series import read_series
from edgeosr.recordings.sigmf import DATA, META, read_sigmf, sigmf_pair
from edgeosr.recordings.sigmf_archive import ARCHIVE_SUFFIXES, read_archive
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import Converted
from edgeosr.recordings.wav import read_wav

Reader = Callable[[Path, Stated], Recording]


def _read_capture(path: Path, stated: Stated) -> Recording:
    from edgeosr.recordings.difi import read_difi

    return read_difi(path, stated.channel, stated.format, stated.rate)


_PCAP_STARTS = tuple(map(bytes.fromhex, ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")))
# Each reader, with the ends of its files' names and the ways in which the files begin.
_READERS: list[tuple[Reader, tuple[str, ...], tuple[bytes, ...]]] = [
    (read_archive, ARCHIVE_SUFFIXES, ()),
    (read_wav, (".wav", ".rf64"), (b"RIFF", b"RF64", b"BW64")),
    (read_blue, (".blue", ".prm"), (b"BLUEEEEI", b"BLUEIEEE")),
    (read_series, ARRAY_SUFFIXES, (b"\x93NUMPY", b"MATLAB ", b"\x89HDF\r\n")),
    (_read_capture, (".pcap", ".pcapng"), _PCAP_STARTS),
]
_SUFFIXES = (META, ".iq", ".raw", *FORMAT_OF_SUFFIX, *(suffix for _, suffixes, _ in _READERS for suffix in suffixes))
_PACKED = (".zip", ".gz", ".xz", ".bz2", ".zst", ".tar", ".7z", ".flac")


def is_sigmf(path: Path) -> bool:
    """Whether it is one of a SigMF pair, or the name that they share."""
    return bool(path.name) and sigmf_pair(path)[0].is_file()


def _reader_by_content(path: Path) -> Reader | None:
    with path.open("rb") as file:
        head = file.read(8)
    return next((reader for reader, _, starts in _READERS if head.startswith(starts)), None)


def looks_like_recording(path: Path) -> bool:
    """By its name, for walking a folder. A SigMF pair counts once, as its metadata file."""
    if path.name.startswith("."):
        return False
    # BLUE's usual suffix is everyone else's too.
    return path.name.lower().endswith(_SUFFIXES) or (
        path.suffix.lower() == ".tmp" and path.is_file() and _reader_by_content(path) is read_blue
    )


def _reader(path: Path, stated: Stated) -> Reader:
    name, exists = path.name.lower(), path.is_file()
    if exists and path.suffix not in (META, DATA):
        by_name = next((reader for reader, suffixes, _ in _READERS if name.endswith(suffixes)), None)
        # Bare samples may happen to begin as a header does.
        if reader := (path.suffix.lower() not in FORMAT_OF_SUFFIX and _reader_by_content(path)) or by_name:
            return reader
    if is_sigmf(path):
        return read_sigmf
    if not exists:
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}; give a recording's path")
    if name.endswith(_PACKED):
        raise InputError(f"{path} is packed or compressed; unpack it, and give the recording in it")
    if name.endswith(".sigmf-collection"):
        raise InputError(f"{path} only lists recordings; give one of their {META} files")
    if name.endswith(DATA) and not stated.format:
        raise InputError(f"{sigmf_pair(path)[0]} is missing; put it beside the samples, or give --format and --rate")
    return read_raw


def open_recording(path: Path, stated: Stated | None = None) -> Recording:
    """The rate and the frequency are the user's, else those in the file, else those in its name."""
    stated, name = stated or Stated(), named(path)
    reader = _reader(path, stated)
    if stated.variable and reader not in (read_series, read_archive):
        raise InputError(f"{path} has no variables; --variable is for MATLAB, NumPy and HDF5 files and SigMF archives")
    recording = reader(path, stated)
    captures = recording.captures
    if stated.frequency is not None or all(capture.frequency is None for capture in captures):
        frequency = name.frequency if stated.frequency is None else stated.frequency
        captures = [capture._replace(frequency=frequency) for capture in captures]
    return dataclasses.replace(
        recording,
        rate=stated.rate or recording.rate or name.rate,
        captures=captures,
        store=Converted(recording.store, recording.format.inverted) if stated.inverted else recording.store,
    )
