"""The Stock baseline: a bundle's network in ONNX Runtime, behind a plain, batched NumPy and SciPy front end.

    python stock.py BUNDLE INPUT OUTPUT [RATE]

INPUT is pulse frames or, with a rate, `ci16_le` samples. It uses nothing of edgeosr's but the graph, and both cores
where its libraries can. It does less than the daemon: one threshold, no flags, no emitters and no kept pulses.
"""

import json
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.fft
from cobs import cobs

BATCH, BANDS, CHUNK, OVERLAP, MARGIN = 256, 64, 1 << 20, 1 << 13, 128
WINDOW = np.hanning(BANDS + 2)[1:-1].astype(np.float32)
# Energy is summed over boxes of these widths in bands, and lengths in frames. Noise passes a box's bar once in 10^10.
WIDTHS, LENGTHS, NATS = (2, 4, 8, 16, 32), (1, 2, 4, 8, 16, 32, 64), 23.0
STRANGER = 0.0
_HEAD = struct.Struct("<8xQqddBB2xIIIIf")
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


def as_complex(values: np.ndarray) -> np.ndarray:
    return np.multiply(values, np.float32(2.0**-15), dtype=np.float32).view(np.complex64)


def front_end(rows: np.ndarray, lead: int, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """From int16 rows of like pulses between margins: tiles; and each one's carrier, bandwidth, power and SNR."""
    samples = as_complex(rows)
    margins = np.concatenate([samples[:, :lead], samples[:, lead + count :]], 1)
    dc = margins.mean(1, keepdims=True)
    noise = (margins.real**2 + margins.imag**2).mean(1) - np.abs(dc[:, 0]) ** 2
    pulses, size = samples[:, lead : lead + count] - dc, scipy.fft.next_fast_len(count + 32)
    spectra = scipy.fft.fft(pulses, size)
    excess = (spectra.real**2 + spectra.imag**2) / np.float32(count) - noise[:, None]
    # The band is the window, of any place and width, that stands furthest over the noise.
    totals = np.cumsum(np.concatenate([excess, excess], 1), 1)
    widths, each = np.unique(np.geomspace(3, 0.6 * size, 12).astype(int)), np.arange(len(rows))
    sums = np.stack([totals[:, width : width + size] - totals[:, :size] for width in widths], 1)
    lows = sums.argmax(2)
    rise = np.take_along_axis(sums, lows[:, :, None], 2)[:, :, 0].clip(0)
    rise /= widths * (noise + excess.max(1) / 100)[:, None]
    best = (widths * (rise - np.log1p(rise))).argmax(1)
    skirt = widths[best] // 6 + 1
    low, width = lows[each, best] + 1 - skirt, widths[best] + 2 * skirt
    bins = np.arange(width.max(), dtype=np.float32)
    lobe = np.take_along_axis(excess, (low[:, None] + np.arange(len(bins))) % size, 1) * (bins < width[:, None])
    carrier = ((low + lobe @ bins / lobe.sum(1)) / size + 0.5) % 1 - 0.5
    angles = np.outer((-2 * np.pi * carrier).astype(np.float32), np.arange(count, dtype=np.float32))
    mixer = np.empty(pulses.shape, np.complex64)
    mixer.real, mixer.imag = np.cos(angles), np.sin(angles)
    # Resampled through the spectrum, as scipy.signal.resample does; importing that would cost it a second.
    spectra, half = scipy.fft.fft(pulses * mixer, overwrite_x=True), min(count, length) // 2
    kept = np.zeros((len(rows), length), np.complex64)
    kept[:, :half], kept[:, -half:] = spectra[:, :half], spectra[:, -half:]
    points = scipy.fft.ifft(kept, overwrite_x=True)
    tiles = np.stack([points.real, points.imag], 1)
    tiles /= np.sqrt(np.einsum("npt,npt->n", tiles, tiles) / length)[:, None, None]
    power = excess.mean(1).clip(1e-20)
    return tiles, np.stack([carrier, width / size, 10 * np.log10(power), 10 * np.log10(power / noise)], 1)


def framed_batches(path: Path, length: int) -> Iterator[Batch]:
    """Each pulse's first sample, its tile and its measurements. The pulses must be of one length."""
    with path.open("rb") as file:
        rest = b""
        while data := file.read(1 << 20):
            *pieces, rest = (rest + data).split(b"\0")
            frames = [cobs.decode(each) for each in pieces if each]
            frames = [each for each in frames if zlib.crc32(each[:-4]) == int.from_bytes(each[-4:], "little")]
            for first in range(0, len(frames), BATCH):
                table = np.frombuffer(b"".join(frames[first : first + BATCH]), np.uint8).reshape(-1, len(frames[0]))
                lead, count = _HEAD.unpack_from(frames[first])[6:8]
                rows = table[:, _HEAD.size : -4].copy().view(np.int16)
                yield table[:, 8:16].copy().view(np.int64)[:, 0], *front_end(rows, lead, count, length)


def _bar(cells: int) -> float:
    """The Chernoff bound on a sum of that many unit exponentials, which the window has made alike in pairs."""
    ratios = np.geomspace(1, 100, 2000)
    return float(cells * np.interp(NATS, cells / 2 * (ratios - 1 - np.log(ratios)), ratios))


_BARS = {(width, length): _bar(width * length) for width in WIDTHS for length in LENGTHS}


def detect(samples: np.ndarray) -> list[tuple[int, int]]:
    """Rough bounds. Each sum is made from two of the size below it, and boxes overlap by half."""
    spectra = scipy.fft.fft(samples[: len(samples) // BANDS * BANDS].reshape(-1, BANDS) * WINDOW, overwrite_x=True)
    powers = spectra.real**2 + spectra.imag**2
    tiled = np.ascontiguousarray((powers * (np.log(2) / np.median(powers[::32], 0)).astype(np.float32)).T)
    marks = np.zeros(tiled.shape[1] + 1, np.int32)
    for width in WIDTHS:
        boxes = tiled + np.roll(tiled, -1, 0)
        tiled = boxes[::2]
        for length in LENGTHS:
            step = max(length // 2, 1)
            hits = step * np.flatnonzero(boxes.max(0) > _BARS[width, length])
            np.add.at(marks, hits + length // 2, 1)
            np.add.at(marks, hits + length // 2 + 1, -1)
            halves = boxes if length == 1 else boxes[:, ::2]
            boxes = halves[:, :-1] + halves[:, 1:]
    found = np.flatnonzero(np.cumsum(marks))
    runs = np.split(found, np.flatnonzero(np.diff(found) > 32) + 1) if len(found) else []
    return [(max(int(run[0]) - 2, 0) * BANDS, (int(run[-1]) + 3) * BANDS) for run in runs]


def edges(samples: np.ndarray, start: int, end: int, quiet: float) -> tuple[int, int]:
    """The stretch in which the envelope lies furthest over halfway from the noise to the pulse."""
    envelope = np.abs(samples[start:end])
    level = np.sort(envelope[: len(envelope) // 32 * 32].reshape(-1, 32).mean(1))[-3:].mean()
    running = np.cumsum(envelope - (level + quiet) / 2)
    last = int((running - np.minimum.accumulate(running)).argmax())
    return start + int(running[: last + 1].argmin()) + 1, start + last + 1


def _search(path: Path, first: int, length: int) -> Batch | None:
    """The pulses that start in one chunk. It is read with an overlap on both sides."""
    origin = max(first - OVERLAP, 0)
    values = np.fromfile(path, np.int16, 2 * (first - origin + CHUNK + OVERLAP), offset=4 * origin)
    samples = as_complex(values)
    quiet, by_count = 1.06 * float(np.median(np.abs(samples[::997]))), {}
    for start, end in (edges(samples, *rough, quiet) for rough in detect(samples)):
        if max(first - origin, MARGIN) <= start < first - origin + CHUNK and start + 32 < end < len(samples) - MARGIN:
            by_count.setdefault(end - start, []).append(start)
    parts = []
    for count, starts in by_count.items():
        rows = np.stack([values[2 * (start - MARGIN) : 2 * (start + count + MARGIN)] for start in starts])
        parts.append((origin + np.array(starts), *front_end(rows, MARGIN, count, length)))
    return tuple(map(np.concatenate, zip(*parts, strict=True))) if parts else None


def main(bundle: str, source: str, output: str, rate: str | None = None) -> None:
    import onnxruntime

    with zipfile.ZipFile(bundle) as archive:
        manifest, graph = json.loads(archive.read("manifest.json")), archive.read("graphs/fp32.onnx")
    options, length, path = onnxruntime.SessionOptions(), manifest["front_end"]["view"]["length"], Path(source)
    options.intra_op_num_threads = 1 if rate else 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options)

    def reports(batch: Batch | None) -> str:
        if batch is None:
            return ""
        starts, tiles, measured = batch
        evidence, strangeness = session.run(["evidence", "strangeness"], {"tiles": tiles})
        nearest = evidence.argmax(1)
        scores = strangeness[np.arange(len(nearest)), nearest].tolist()
        return "".join(
            f'{{"type":"pulse","sample":{start},"carrier":{carrier:.6f},"bandwidth":{band:.6f},"snr_db":{snr:.1f},'
            f'"power_dbfs":{power:.1f},"nearest":"{manifest["labels"][best]}","score":{score:.3f},'
            f'"verdict":"{"unknown" if score > STRANGER else "known"}"}}\n'
            for start, (carrier, band, power, snr), best, score in zip(
                starts.tolist(), measured.tolist(), nearest.tolist(), scores, strict=True
            )
        )

    with Path(output).open("w") as file, ThreadPoolExecutor(2) as pool:
        if rate:
            firsts = range(0, path.stat().st_size // 4, CHUNK)
            file.writelines(pool.map(lambda first: reports(_search(path, first, length)), firsts))
        else:
            file.writelines(map(reports, framed_batches(path, length)))


if __name__ == "__main__":
    main(*sys.argv[1:])
