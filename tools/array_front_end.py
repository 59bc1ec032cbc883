"""The front end's work in whole-array operations, for torch or CuPy: the baseline of tools/gpu_check.py.

It has every advantage that is fair. Its pulses are all of one length, with exact bounds, so that the search for the
band and the resampling are each one product with a matrix made beforehand.
"""

import math

import numpy as np

from edgeosr.dsp import channeliser, measure, normalise, spectrum
from edgeosr.dsp.fft import transform_size


class ArrayFrontEnd:
    """`to_device` makes an array of the library `xp` from NumPy's."""

    def __init__(self, xp, to_device, count: int, margin: int, length: int, most_pulses: int) -> None:
        self.xp, self.to_device, self.count, self.margin = xp, to_device, count, margin
        self.size = size = transform_size(count)
        widths = [3]
        while (wider := widths[-1] + max(1, widths[-1] // 4)) <= size * 3 // 5:
            widths.append(wider)
        bins = np.arange(size)
        from_edge = (bins + size // 2) % size
        windows = [((bins[:, None] - bins) % size < width) & (from_edge % max(1, width // 8) == 0) for width in widths]
        cycles = np.array(widths) * count / size
        spacing = count / length
        band = min(1 / spacing, 1)
        offsets = (np.arange(count)[:, None] - ((np.arange(length) + 0.5) * spacing - 0.5)) * band
        taps = np.interp(
            offsets,
            np.linspace(-normalise.LOBES, normalise.LOBES, len(normalise.LOW_PASS) - 1),
            normalise.LOW_PASS[:-1],
            0,
            0,
        )
        self.windows, self.cycles, self.float_widths, self.prior, self.times, self.window = (
            to_device(np.asarray(each, np.float32))
            for each in (
                *(np.hstack(windows), cycles, widths),
                *(spectrum.WIDTH_PRIOR * np.log(np.minimum(cycles, spectrum.USUAL_CYCLES)), np.arange(count)),
                channeliser.WINDOW,
            )
        )
        self.resampler = to_device((taps * band).astype(np.complex64))
        self.widths, self.bins = to_device(np.array(widths)), to_device(bins)
        self.rows = to_device(np.arange(most_pulses)[:, None])

    def _unpack(self, values):
        return (self.xp.asarray(self.to_device(values), dtype=self.xp.float32) * 2.0**-15).view(self.xp.complex64)

    def band_powers(self, values: np.ndarray):
        halves = self._unpack(values).reshape(-1, channeliser.BANDS // 2)
        spectra = self.xp.fft.fft(self.xp.concatenate([halves[:-1], halves[1:]], 1) * self.window)
        powers = spectra.real**2 + spectra.imag**2
        return powers[:-1:2] + powers[1::2]

    def _margins(self, samples):
        xp, sides = self.xp, self.xp.stack([samples[:, : self.margin], samples[:, -self.margin :]], 1)
        means = sides.mean(2)
        variances = (xp.abs(sides) ** 2).mean(2) - xp.abs(means) ** 2
        used = variances < 1.5 * xp.amin(variances, 1)[:, None]
        count = xp.asarray(used.sum(1), dtype=xp.float32)
        noise, dc = (variances * used).sum(1) / count, (means * used).sum(1) / count
        return noise, dc * (xp.abs(dc) ** 2 * count * self.margin > 6 * noise)

    def pulses(self, values: np.ndarray):
        """From int16 [pulses, values] on the host: tiles; and carrier, bandwidth, power, noise and clipping."""
        xp, size, count = self.xp, self.size, self.count
        samples, rows = self._unpack(values), self.rows[: len(values)]
        noise, dc = self._margins(samples)
        raw = samples[:, self.margin : -self.margin]
        clipped = ((xp.abs(raw.real) >= 0.999) | (xp.abs(raw.imag) >= 0.999)).sum(1) > measure.CLIPPED_SHARE * 2 * count
        pulse = raw - dc[:, None]
        power = xp.abs(xp.fft.fft(pulse, size)) ** 2 / count
        bands = power.reshape(len(values), spectrum.NOISE_BANDS, -1).mean(2)
        quiet = bands[rows, xp.argsort(bands, 1)[:, : spectrum.NOISE_BANDS // 2]].mean(1)
        bound = quiet / max(0.5, 1 - 0.75 * math.sqrt(spectrum.NOISE_BANDS / count))
        noise = xp.where(noise < 1.5 * bound, noise, bound)

        excess = power - noise[:, None]
        whole = excess.sum(1)
        background = noise + (excess**2).sum(1) / (xp.abs(whole) + size * noise) / spectrum.DYNAMIC_RANGE
        sums = (excess @ self.windows).reshape(len(values), -1, size)
        rise = xp.clip(xp.amax(sums, 2), 0, None) / (self.float_widths * background[:, None])
        best = xp.argmax(self.cycles * (rise - xp.log1p(rise)) + self.prior, 1)
        width = self.widths[best]
        skirt = xp.minimum(width // 6 + 1, (size - width) // 2)
        low, width = xp.argmax(sums[rows[:, 0], best], 1) - skirt, width + 2 * skirt
        within = self.bins < width[:, None]
        lobe = excess[rows, (low[:, None] + self.bins) % size] * within
        running = xp.cumsum(lobe, 1)
        inside = running[:, -1:]
        carrier = ((low + (lobe * self.bins).sum(1) / inside[:, 0]) / size + 0.5) % 1 - 0.5
        bandwidth = ((running >= 0.05 * inside) & (running - lobe <= 0.95 * inside) & within).sum(1) / size
        others = size - width
        doubt = noise * (3 * xp.sqrt(others * (size / count)) + 0.1 * others)
        level = xp.where(whole - inside[:, 0] > doubt, whole, inside[:, 0]) / size

        carrier = xp.asarray(carrier, dtype=xp.float32)
        points = (pulse * xp.exp(carrier[:, None] * self.times * (-2j * math.pi))) @ self.resampler
        tiles = xp.stack([points.real, points.imag], 1) / xp.sqrt((xp.abs(points) ** 2).mean(1))[:, None, None]
        return tiles, xp.stack(
            [xp.asarray(each, dtype=xp.float32) for each in (carrier, bandwidth, level, noise, clipped)], 1
        )
