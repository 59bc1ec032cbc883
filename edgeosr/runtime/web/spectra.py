"""Spectra for the waterfall, and the picture of one pulse."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from edgeosr.dsp.formats import LARGEST_VALUE
from edgeosr.dsp.inputs import Chunk
from edgeosr.recordings.kept import KeptPulse

BINS = 256
_INPUT_FRAMES, _PULSE_FRAMES = 32, 384
_COLUMNS, _ROWS, _RANGE_DB = 144, 96, 30
# A picture spans at least this many cycles over its pulse, so that a plain one is a line and not a blur.
_FEWEST_CYCLES = 48
_MOST_PICTURED = 1 << 17


class Spectrum(Struct, frozen=True):
    """`levels` are the bins' peak powers, in dB below a tone at full scale. The first is centred on `low_hz`."""

    low_hz: float
    high_hz: float
    levels: bytes


class Picture(Struct, frozen=True):
    """Rows of `shades` from 0 to 255, the highest frequency first, with time along each."""

    span_hz: float
    duration_s: float
    columns: int
    shades: bytes


class Frames(NamedTuple):
    """Rows of samples from one tuning."""

    band_hz: tuple[float, float]
    samples: np.ndarray


def _valid(samples: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(np.abs(samples) < LARGEST_VALUE, samples, 0)


def _powers(frames: np.ndarray, bins: int) -> np.ndarray:
    """[frames, bins], the lowest frequency first. Real samples have only the upper half of a transform."""
    window = np.hanning(frames.shape[1] + 2)[1:-1]
    shaped = frames * (window / window.sum()).astype(np.float32)
    if np.isrealobj(frames):
        return np.abs(2 * np.fft.rfft(shaped)[:, :bins]) ** 2
    return np.fft.fftshift(np.abs(np.fft.fft(shaped, bins)) ** 2, axes=1)


def _centred(samples: np.ndarray, first: float, last: float, count: int, length: int) -> np.ndarray:
    """That many frames, whose middles run from `first` to `last`."""
    padded = np.zeros(len(samples) + length, samples.dtype)
    padded[length // 2 :][: len(samples)] = samples
    return sliding_window_view(padded, length)[(first + np.arange(count) * ((last - first) / (count - 1))).astype(int)]


def input_frames(chunk: Chunk) -> Frames | None:
    """Spread over the chunk, unless it is too short for one."""
    if not (count := len(chunk.values) // (2 * BINS)):
        return None
    values = chunk.values[: count * 2 * BINS].reshape(count, -1)[:: -(-count // _INPUT_FRAMES)]
    low = chunk.frequency - chunk.rate / 2 * chunk.format.is_complex
    return Frames((low, chunk.frequency + chunk.rate / 2), chunk.format.to_float(values))


def pulse_frames(pulses: list[KeptPulse]) -> Iterable[Frames]:
    for pulse in pulses:
        # An odd number, so that one is centred on a short pulse.
        count = min(3 + 2 * (2 * pulse.count // BINS), max(_PULSE_FRAMES // len(pulses), 3))
        band = pulse.frequency - pulse.rate / 2, pulse.frequency + pulse.rate / 2
        yield Frames(band, _centred(pulse.as_floats(), pulse.start, pulse.start + pulse.count, count, BINS))


def peak_spectra(pieces: Iterable[Frames]) -> list[Spectrum]:
    """One for each tuning."""
    alike: dict[tuple[tuple[int, ...], bool], list[np.ndarray]] = {}
    for band, samples in pieces:
        alike.setdefault((tuple(map(round, band)), np.isrealobj(samples)), []).append(samples)
    peaks: dict[tuple[int, ...], np.ndarray] = {}
    for (edges, _), frames in alike.items():
        peaks[edges] = np.maximum(peaks.get(edges, 1e-26), _powers(_valid(np.concatenate(frames)), BINS).max(axis=0))
    return [Spectrum(low, high, _bytes(-10 * np.log10(peak))) for (low, high), peak in peaks.items()]


def _bytes(values: np.ndarray) -> bytes:
    return values.round().clip(0, 255).astype(np.uint8).tobytes()


def _occupied(body: np.ndarray) -> float:
    """The width of the band about zero that holds all that stands well above the noise, in cycles per sample."""
    length = min(len(body), BINS // 2)
    count = min(3 + 2 * len(body) // length, _PULSE_FRAMES)
    powers = _powers(_centred(body, 0, len(body), count, length), BINS).mean(axis=0)
    floor = np.quantile(powers, 0.25)
    strong = np.flatnonzero(powers >= floor + (powers.max() - floor) / 5)
    return 2 * np.abs(strong / BINS - 0.5).max()


def picture(pulse: KeptPulse, carrier_hz: float) -> Picture:
    """Its spectrogram, about its own carrier and with a little room all round. Of a very long one, the start."""
    count = min(pulse.count, _MOST_PICTURED)
    margin = count // 8 + 1
    samples = _valid(pulse.as_floats()[: pulse.start + count + margin])
    samples = np.pad(samples, margin)[pulse.start : pulse.start + count + 2 * margin]
    samples *= np.exp(-2j * np.pi * (carrier_hz - pulse.frequency) / pulse.rate * np.arange(len(samples)))
    span = min(max(1.6 * _occupied(samples[margin:-margin]), _FEWEST_CYCLES / count), 1)
    kept = max(round(span * len(samples)), 1)
    narrow = np.fft.ifft(np.roll(np.fft.fft(samples), kept // 2)[:kept])
    # Rolling the spectrum has moved the carrier up by that much.
    narrow *= np.exp(-2j * np.pi * (kept // 2) * np.arange(kept) / kept)
    length = min(max(round(1.3 * kept**0.5), 2), _ROWS)
    decibels = 10 * np.log10(_powers(_centred(narrow, 0, kept, _COLUMNS, length), _ROWS).T[::-1] + 1e-30)
    shades = 255 * (1 + (decibels - max(decibels.max(), -250)) / _RANGE_DB)
    return Picture(pulse.rate * kept / len(samples), len(samples) / pulse.rate, _COLUMNS, _bytes(shades))
