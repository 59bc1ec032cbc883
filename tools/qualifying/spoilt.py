"""Things that are not one clean pulse, each made from a stream of pulses that are."""

from dataclasses import replace

import numpy as np

from edgeosr.signals.pulses import shift_frequency
from edgeosr.signals.receiver import white_noise

from .streams import Stream


def _each(change):
    """`change` gives what is heard in place of one pulse."""

    def spoil(stream: Stream, rng) -> Stream:
        signals = [(start, change(stream, row, signal, rng)) for row, (start, signal) in enumerate(stream.signals)]
        return replace(stream, samples=stream.digitised(signals))

    return spoil


def _size(signal: np.ndarray) -> float:
    return float(np.abs(signal).mean())


def _nothing(stream, row, signal, rng):
    return signal[:0]


def _noise_burst(stream, row, signal, rng):
    spectrum = np.fft.fft(white_noise(len(signal), 1, rng)) * (
        np.arange(len(signal)) < rng.uniform(0.1, 1) * len(signal)
    )
    burst = shift_frequency(np.fft.ifft(spectrum), rng.random())
    return burst * _size(signal) / _size(burst)


def _spike(stream, row, signal, rng):
    count = int(rng.integers(1, 9))
    return np.pad(white_noise(count, _size(signal) ** 2 * len(signal) / count, rng), (len(signal) // 2, 0))


def _collision(stream, row, signal, rng):
    """With another pulse within 3 dB, whose carrier is within this one's band, over half of it or more."""
    other = stream.signals[row - 1][1]
    other = np.resize(other, len(signal))
    turn = np.angle(np.vdot(other[:-1], other[1:])) / (2 * np.pi)
    other = shift_frequency(other, rng.uniform(*stream.bands[row]) - turn)
    delay = int(rng.uniform(0, 0.5) * min(len(signal), 2000))
    gain = _size(signal) / _size(other) * 10 ** (rng.uniform(-3, 3) / 20)
    return np.pad(signal, (0, delay)) + np.pad(other, (delay, 0)) * gain


def _clipped(limit: float):
    def spoil(stream: Stream, rng) -> Stream:
        values = stream.samples.view(np.float32) / np.float32(0.6 * np.median([_size(s) for _, s in stream.signals]))
        return replace(stream, samples=(values.clip(-1, 1) * np.float32(limit)).view(np.complex64))

    return spoil


def _bounds_short(stream: Stream, rng) -> Stream:
    return replace(stream, counts=(stream.counts * rng.uniform(0.4, 0.8, len(stream.counts))).astype(int))


def _sent_short(stream, row, signal, rng):
    return signal[: int(len(signal) * rng.uniform(0.4, 0.8))]


SPOILERS = {
    "Noise alone": _each(_nothing),
    "Bursts of noise": _each(_noise_burst),
    "Spikes": _each(_spike),
    "Collisions in one band": _each(_collision),
    "Clipped at full scale": _clipped(1),
    "Clipped at a sixteenth of it": _clipped(1 / 16),
    "Bounds that end early": _bounds_short,
    "The transmitter stops early": _each(_sent_short),
}
