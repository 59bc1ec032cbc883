"""Opening whatever recording the user names."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import RATES
from edgeosr.errors import InputError
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.recordings.sigmf import META, read_sigmf, sigmf_pair
from edgeosr.recordings.stores import whole_file

_CONTAINERS = {".wav", ".mat", ".npy", ".npz", ".sigmf", ".pcap", ".pcapng", ".zip", ".gz"}
_SUFFIXES = {META, ".sigmf", ".wav", ".mat", ".npy", ".npz", ".h5", ".hdf5", ".pcap", ".pcapng", ".tmp"}
_SUFFIXES |= {".cu8", ".cs8", ".cs16", ".cf32", ".cfile", ".complex", ".complex16s", ".complex32s", ".iq", ".raw"}


@dataclass(frozen=True)
class Stated:
    """What the user says about samples that carry no metadata."""

    format: str | None = None
    rate: float | None = None
    frequency: float | None = None
    channel: int | None = None
    variable: str | None = None
    inverted: bool = False

    def __post_init__(self) -> None:
        if self.rate is not None and not RATES[0] <= self.rate <= RATES[1]:
            raise InputError(f"--rate {self.rate:g} is not a sample rate; give samples per second, such as 50e6")
        if self.frequency is not None and not math.isfinite(self.frequency):
            raise InputError(f"--frequency {self.frequency} is not a frequency; give hertz, such as 433.92e6")
        if self.format:
            sample_format(self.format)


def is_sigmf(path: Path) -> bool:
    return bool(path.name) and sigmf_pair(path)[0].is_file()


def looks_like_recording(path: Path) -> bool:
    """By its name, for walking a folder. A SigMF pair counts once, as its metadata file."""
    return not path.name.startswith(".") and path.suffix.lower() in _SUFFIXES


def open_recording(path: Path, stated: Stated | None = None) -> Recording:
    """A SigMF recording or a file of bare samples. What the user states overrides the metadata."""
    stated = stated or Stated()
    if is_sigmf(path):
        recording = read_sigmf(path, stated.format)
    elif not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}; give a recording's path")
    elif path.suffix.lower() in _CONTAINERS:
        raise InputError(f"{path}: {path.suffix} files cannot be read; save it as a SigMF pair or as bare samples")
    elif stated.format is None:
        raise InputError(f"{path} has no SigMF metadata beside it; give its --format (such as ci16_le) and --rate")
    else:
        kind = sample_format(stated.format)
        recording = Recording(path, kind, None, [Capture(0)], store=whole_file(path, kind))
    captures = recording.captures
    if stated.frequency is not None:
        captures = [capture._replace(frequency=stated.frequency) for capture in captures]
    return dataclasses.replace(
        recording,
        rate=stated.rate or recording.rate,
        captures=captures,
    )


def find_recordings(names: list[str]) -> list[Path]:
    """The SigMF metadata files named, and those at any depth in the folders named, each once."""
    found: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            inside = sorted(each for each in path.rglob(f"*{META}") if not each.name.startswith("."))
            if not inside:
                raise InputError(f"{path} holds no {META} files; give a folder of annotated SigMF recordings")
            found += inside
        elif is_sigmf(path):
            found.append(sigmf_pair(path)[0])
        else:
            problem = "is not SigMF" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}; give annotated SigMF recordings, folders of them, or a recipe")
    return list(dict.fromkeys(path.resolve() for path in found))
