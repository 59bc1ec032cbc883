"""The simulated receiver: noise, DC offset, I/Q imbalance and a converter's steps."""

import numpy as np

from edgeosr.signals.pulses import Pulse, transmit
from edgeosr.signals.recipe import Recipe
from edgeosr.signals.waveforms import Rng


def white_noise(count: int, power: float, rng: Rng) -> np.ndarray:
    values = rng.standard_normal(2 * count, np.float32)
    values *= np.float32(np.sqrt(power / 2))
    return values.view(np.complex64)


class Receiver:
    """One receiver, whose faults are drawn once from a recipe's limits."""

    def __init__(self, recipe: Recipe, rng: Rng) -> None:
        self._rng = rng
        self._limits = limits = recipe.impairments
        self._noise_power = 10 ** (recipe.noise_dbfs / 10)
        self._dc = 0j
        if limits.dc_over_noise_db is not None:
            size = rng.random() * 10 ** ((recipe.noise_dbfs + limits.dc_over_noise_db) / 20)
            self._dc = size * np.exp(2j * np.pi * rng.random())
        gain = 10 ** (rng.uniform(-1, 1) * limits.iq_gain_db / 20)
        skew = np.radians(rng.uniform(-1, 1) * limits.iq_phase_degrees)
        self._q_from_q, self._q_from_i = float(gain * np.cos(skew)), float(gain * np.sin(skew))
        self._steps = 2 ** (int(rng.integers(*limits.bits, endpoint=True)) - 1) if limits.bits else 0

    def arriving(self, pulse: Pulse) -> np.ndarray:
        """The pulse as it reaches the antenna, at its SNR."""
        amplitude = np.sqrt(self._noise_power * 10 ** (pulse.snr_db / 10))
        return transmit(pulse, self._limits, self._rng) * np.float32(amplitude)

    def digitise(self, count: int, signals: list[tuple[int, np.ndarray]]) -> np.ndarray:
        """`count` samples, holding whatever part of each (offset, signal) falls within them."""
        samples = white_noise(count, self._noise_power, self._rng)
        for offset, signal in signals:
            part = signal[max(0, -offset) : max(0, count - offset)]
            samples[max(0, offset) : max(0, offset) + len(part)] += part
        if self._q_from_q != 1 or self._q_from_i:
            samples.imag = samples.imag * self._q_from_q + samples.real * self._q_from_i
        samples += np.complex64(self._dc)
        if self._steps:
            values = samples.view(np.float32)
            values[:] = np.rint(values * self._steps) / self._steps
        return samples
