"""A picture of a whole recording."""

from pathlib import Path

import numpy as np
import scipy.fft
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from edgeosr.errors import InputError
from edgeosr.recordings.recording import CHUNK_SAMPLES, Recording

_BINS = 128
_COLUMNS = 1200


def _peak_spectra(recording: Recording) -> np.ndarray:
    """[columns, bins]. Each column keeps the peak of its transforms, so that no short pulse is averaged away."""
    frames = recording.sample_count // _BINS
    image = np.zeros((min(frames, _COLUMNS), _BINS), np.float32)
    window = (np.hanning(_BINS) / np.hanning(_BINS).sum()).astype(np.float32)
    for start in range(0, frames * _BINS, CHUNK_SAMPLES):
        samples = recording.format.to_float(recording.read(start, min(start + CHUNK_SAMPLES, frames * _BINS)))
        spectra = np.abs(scipy.fft.fft(np.nan_to_num(samples, posinf=0, neginf=0).reshape(-1, _BINS) * window))
        columns, firsts = np.unique(
            (start // _BINS + np.arange(len(spectra))) * len(image) // frames, return_index=True
        )
        image[columns] = np.maximum(image[columns], np.maximum.reduceat(spectra, firsts))
    return np.fft.fftshift(image, axes=1) if recording.format.is_complex else image[:, : _BINS // 2]


def draw_waterfall(recording: Recording, path: Path) -> None:
    if recording.sample_count < _BINS:
        raise InputError(f"{recording.path} has fewer than {_BINS} samples, which is too few to plot")
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: --plot writes a PNG; end its name in .png")
    rate, decibels = recording.rate or 1.0, 20 * np.log10(_peak_spectra(recording) + 1e-9)
    figure = Figure(figsize=(13, 5), layout="constrained")
    axes = figure.subplots()
    extent = (0, recording.sample_count / rate, -rate / 2 if recording.format.is_complex else 0, rate / 2)
    picture = axes.imshow(
        decibels.T, origin="lower", aspect="auto", extent=extent, vmin=float(np.quantile(decibels, 0.2))
    )
    axes.xaxis.set_major_formatter(EngFormatter("s" if recording.rate else ""))
    if recording.rate:
        axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    axes.set(xlabel="Time" if recording.rate else "Sample", ylabel="Offset from the centre frequency")
    axes.set_title(recording.path.name, parse_math=False)
    figure.colorbar(picture, label="Peak power, dBFS")
    figure.savefig(path)
