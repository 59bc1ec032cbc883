"""What a real receiver may do to a stream. Each change gives the stream as it is then heard, and its sample type."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.signal import resample_poly

from edgeosr.signals.pulses import phasor, shift_frequency
from edgeosr.signals.receiver import white_noise

from .streams import Stream


def unchanged(stream: Stream, rng):
    return stream, "cf32_le"


def _gain(decibels: float, stream: Stream, rng):
    return replace(stream, samples=stream.samples * np.float32(10 ** (decibels / 20))), "cf32_le"


def _retuned(stream: Stream, rng):
    """Every pulse on a new carrier, in the same noise."""
    shifts = rng.uniform(-0.4 - stream.bands[:, 0], 0.4 - stream.bands[:, 1])
    signals = [(start, shift_frequency(signal, by)) for (start, signal), by in zip(stream.signals, shifts, strict=True)]
    return replace(stream, samples=stream.digitised(signals)), "cf32_le"


def _at_rate(up: int, down: int, stream: Stream) -> Stream:
    samples, ratio = resample_poly(stream.samples, up, down).astype(np.complex64), up / down
    starts, counts = (np.rint(each * ratio).astype(int) for each in (stream.starts, stream.counts))
    return replace(stream, samples=samples, rate=stream.rate * ratio, starts=starts, counts=counts)


def _resampled(up: int, down: int, stream: Stream, rng):
    return _at_rate(up, down, stream), "cf32_le"


def _real(up: int, stream: Stream, rng):
    faster = _at_rate(up, 1, stream)
    return replace(faster, samples=shift_frequency(faster.samples, 0.25).real.copy()), "rf32_le"


def _eight_bits(stream: Stream, rng):
    peak = np.abs(stream.samples.view(np.float32)).max()
    return replace(stream, samples=stream.samples * np.float32(0.9 / peak)), "ci8"


def _with(stream: Stream, added: np.ndarray):
    return replace(stream, samples=stream.samples + added.astype(np.complex64)), "cf32_le"


def _spur(stream: Stream, rng):
    return _with(stream, 10 * np.sqrt(stream.noise_power) * phasor(rng.uniform(0, 7, 1)))


def _carrier(stream: Stream, rng):
    turns = rng.choice([-0.45, 0.45]) * np.arange(len(stream.samples))
    return _with(stream, 10 * np.sqrt(stream.noise_power) * phasor(2 * np.pi * turns))


def _sloped(stream: Stream, rng):
    """The receiver's gain falls by 10 dB from one edge of the band to the other."""
    taps = np.fft.fftshift(np.fft.ifft(10 ** (np.fft.fftfreq(256) / 2)))[96:161] * np.hanning(65)
    return replace(stream, samples=np.convolve(stream.samples, taps.astype(np.complex64), "same")), "cf32_le"


def _stepping(stream: Stream, rng):
    """The noise alone goes up by 3 to 6 dB and down again, every 100,000 samples."""
    rises = np.repeat(rng.uniform(1, 3, 1 + len(stream.samples) // 100_000), 100_000)[: len(stream.samples)]
    rises *= np.arange(len(rises)) // 100_000 % 2
    return _with(stream, white_noise(len(rises), stream.noise_power, rng) * np.sqrt(rises))


def _second_pulse(stream: Stream, rng):
    """A sweep within 6 dB of each pulse and over half of it or more, 0.15 to 0.3 of the rate from its band."""
    added = np.zeros_like(stream.samples)
    for start, count, snr_db, (low, high) in zip(
        stream.starts, stream.counts, stream.snr_db, stream.bands, strict=True
    ):
        apart, u = rng.uniform(0.15, 0.3), np.linspace(-0.5, 0.5, count)
        carrier = low - apart if low + high > 0 else high + apart
        amplitude = np.sqrt(stream.noise_power) * 10 ** ((snr_db + rng.uniform(-6, 6)) / 20)
        at = start + int(rng.uniform(-0.5, 0.5) * min(count, 1400))
        added[at : at + count] += amplitude * phasor(np.pi * count * (2 * carrier * u + 0.03 * u**2))
    return _with(stream, added)


CHANGES = {
    "gain -30 dB": partial(_gain, -30),
    "gain +30 dB": partial(_gain, 30),
    "new carriers": _retuned,
    "0.8 times the rate": partial(_resampled, 4, 5),
    "twice the rate": partial(_resampled, 2, 1),
    "ten times the rate": partial(_resampled, 10, 1),
    "real IF at twice the rate": partial(_real, 2),
    "real IF at four times the rate": partial(_real, 4),
    "8 bits": _eight_bits,
    "DC spur, 20 dB over the noise": _spur,
    "steady carrier, 20 dB over the noise": _carrier,
    "floor sloping by 10 dB": _sloped,
    "floor stepping by 3 to 6 dB": _stepping,
    "second pulse": _second_pulse,
}


def triggered(stream: Stream) -> Stream:
    """With the bounds that a plain trigger gives: from the first to the last of 8-sample means 6 dB over the noise."""
    starts, counts = stream.starts.copy(), stream.counts.copy()
    offset = stream.samples[: starts[0]].mean()
    for row, (start, count) in enumerate(zip(stream.starts, stream.counts, strict=True)):
        first = start - 100
        power = np.abs(stream.samples[first : start + count + count // 16 + 100] - offset) ** 2
        if len(over := np.flatnonzero(np.convolve(power, np.ones(8) / 8)[: len(power)] > 4 * stream.noise_power)):
            starts[row], counts[row] = first + over[0], over[-1] - over[0] + 1
    return replace(stream, starts=starts, counts=counts)
