"""A picture of a whole recording, with its annotations and the verdict on each pulse."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import scipy.fft
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import EngFormatter

from edgeosr.errors import InputError
from edgeosr.recordings.recording import CHUNK_SAMPLES, Recording

_BINS, _LEAST_FRAMES = 128, 4
_COLUMNS = 1200
_MOST_BOXED, _MOST_NAMED, _MOST_RETUNES, _LONGEST_NAME = 300, 40, 20, 24
_UNKNOWN, _OTHER = "#ff3b30", "#c9b79c"
_COLOURS = ("#4cc9f0", "#80ed99", "#ffd60a", "#c77dff", "#ff9f1c", "#4f7cff", "#ff9ecd", "#00b49c", "#d4ff50")
_BACKING = {"facecolor": "black", "alpha": 0.7, "linewidth": 0, "pad": 1}
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Droid Sans Fallback", "WenQuanYi Zen Hei")

# `sample` counts as reports do. `label` indexes the names, or is -1 for an unknown pulse.
MARK = np.dtype([("sample", "i8"), ("samples", "i8"), ("frequency_hz", "f8"), ("bandwidth_hz", "f8"), ("label", "i8")])


class Marks(NamedTuple):
    """The pulses that a bundle found."""

    bundle: str
    names: list[str]
    pulses: np.ndarray


@cache
def _fonts() -> tuple[list[str], set[int]]:
    """Those that are installed, and the characters that they have between them."""
    files = {each.name: each.fname for each in font_manager.fontManager.ttflist if each.style == "normal"}
    names = [name for name in _FONTS if name in files]
    return names, {code for name in names for code in font_manager.get_font(files[name]).get_charmap()}


def _shown(text: str, longest: int = _LONGEST_NAME) -> str:
    """Characters that cannot be drawn are escaped, so that two names in another script still differ."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(each if each.isprintable() and ord(each) in _fonts()[1] else ascii(each)[1:-1] for each in text)


def _peak_spectra(recording: Recording) -> tuple[np.ndarray, int]:
    """[columns, bins], and the samples that they span. A column is a peak, so no short pulse is averaged away."""
    count = recording.sample_count
    # Real samples give half as many bins.
    size = _BINS * (1 if recording.format.is_complex else 2)
    size = min(size, 1 << max(1, (count // _LEAST_FRAMES).bit_length() - 1))
    frames, window = count // size, np.hanning(size + 2)[1:-1].astype(np.float32)
    image = np.zeros((min(frames, _COLUMNS), size if recording.format.is_complex else size // 2 + 1), np.float32)
    transform = scipy.fft.fft if recording.format.is_complex else scipy.fft.rfft
    for start in range(0, frames * size, CHUNK_SAMPLES):
        values = recording.read(start, min(start + CHUNK_SAMPLES, frames * size))
        samples = recording.format.to_valid_float(values).reshape(-1, size)
        samples *= window / window.sum()
        spectra = np.abs(transform(samples, overwrite_x=True))
        columns, firsts = np.unique((start // size + np.arange(len(spectra))) * len(image) // frames, return_index=True)
        image[columns] = np.maximum(image[columns], np.maximum.reduceat(spectra, firsts))
    return np.fft.fftshift(image, axes=1) if recording.format.is_complex else image, frames * size


def _counted(numbers: np.ndarray, names: list[str]) -> Counter[str]:
    counts = np.bincount(numbers[numbers >= 0], minlength=len(names)).tolist()
    return +Counter(dict(zip(names, counts, strict=True)))


def _one_to_a_place(*pixels: np.ndarray) -> np.ndarray:
    """The rows to draw, of which there are no more than fit in the picture."""
    return np.unique(np.stack(pixels, 1).astype(np.int64), axis=0, return_index=True)[1]


def _draw_pulses(axes: Axes, recording: Recording, marks: Marks, colours: dict[str, str]) -> None:
    pulses, rate, captures = marks.pulses, recording.required_rate(), recording.captures
    capture = np.searchsorted([each.start + each.lost for each in captures], pulses["sample"], side="right") - 1
    starts = pulses["sample"] - np.array([each.lost for each in captures])[capture]
    times, widths = (starts + pulses["samples"] / 2) / rate, pulses["samples"] / rate
    offsets = pulses["frequency_hz"] - np.array([each.frequency or 0.0 for each in captures])[capture]
    names, inks = [*marks.names, "unknown"], np.array([*(colours.get(name, _OTHER) for name in marks.names), _UNKNOWN])
    column, row = recording.sample_count / rate / _COLUMNS, float(np.ptp(axes.get_ylim())) / _BINS
    if len(pulses) > _MOST_BOXED:
        # Unknown pulses go on top.
        rows = _one_to_a_place(pulses["label"] < 0, times / (4 * column), offsets / row)
        axes.scatter(times[rows], offsets[rows], 6, inks[pulses["label"][rows]], linewidths=0)
        return
    for time, offset, width, pulse in zip(times, offsets, widths + 6 * column, pulses, strict=True):
        height, ink = pulse["bandwidth_hz"] + 4 * row, inks[pulse["label"]]
        axes.add_patch(Rectangle((time - width / 2, offset - height / 2), width, height, fill=False, color=ink))
        if len(pulses) <= _MOST_NAMED:
            top = min(offset + height / 2 + row, axes.get_ylim()[1] - 4 * row)
            name = _shown(names[pulse["label"]])
            axes.text(time, top, name, color=ink, size=8, ha="center", va="bottom", clip_on=True, bbox=_BACKING)


def _draw_annotations(axes: Axes, recording: Recording, colours: dict[str, str]) -> None:
    pulses, rate = recording.pulses, recording.rate or 1.0
    column = recording.sample_count / _COLUMNS
    pulses = pulses[_one_to_a_place(pulses["start"] / column, np.log2(pulses["count"]) * 4)]
    inks = np.array([*(colours.get(name, _OTHER) for name in recording.labels), _OTHER])[pulses["label"]]
    spans = np.stack([pulses["start"], np.maximum(pulses["count"], 2 * column)], 1) / rate
    axes.broken_barh(spans.tolist(), (0, 0.4), facecolors=inks.tolist())
    if len(recording.pulses) <= _MOST_NAMED:
        for (start, width), label in zip(spans, pulses["label"], strict=True):
            name = _shown(recording.labels[label]) if label >= 0 else ""
            axes.text(start + width / 2, 0.45, name, size=8, ha="center", va="bottom", clip_on=True)
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel("Annotated", rotation=0, ha="right", va="center")
    axes.tick_params(labelbottom=False)


def _draw_spectra(axes: Axes, recording: Recording) -> None:
    peaks, spanned = _peak_spectra(recording)
    rate, decibels = recording.rate or 1.0, 20 * np.log10(peaks + 1e-9)
    low = -rate / 2 if recording.format.is_complex else 0
    half_bin = (rate / 2 - low) / (decibels.shape[1] - (not recording.format.is_complex)) / 2
    top = rate / 2 + (-half_bin if recording.format.is_complex else half_bin)
    extent, floor = (0, spanned / rate, low - half_bin, top), float(np.quantile(decibels, 0.2))
    picture = axes.imshow(decibels.T, "gray", origin="lower", aspect="auto", extent=extent, vmin=floor)
    axes.figure.colorbar(picture, ax=axes, label="Peak power, dBFS", pad=0.01, aspect=30)
    axes.set(xlim=(0, recording.sample_count / rate), ylim=extent[2:], facecolor="black")
    axes.xaxis.set_major_formatter(EngFormatter("s" if recording.rate else ""))
    axes.set(xlabel="Time" if recording.rate else "Sample", ylabel="Cycles per sample")
    if recording.rate:
        tunings = {each.frequency for each in recording.captures}
        centre = EngFormatter("Hz")(only) if len(tunings) == 1 and (only := tunings.pop()) else "the centre frequency"
        axes.set_ylabel(f"Offset from {centre}")
        axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    if 1 < len(recording.captures) <= _MOST_RETUNES:
        for capture, _ in recording.stretches():
            axes.axvline(capture.start / rate, color="white", linestyle=":", linewidth=1)
            tuning = f" {EngFormatter('Hz')(capture.frequency)}" if capture.frequency else ""
            axes.text(capture.start / rate, low, tuning, color="white", size=8, va="bottom", clip_on=True)


def _legend(counts: Counter[str], colours: dict[str, str], unnamed: tuple[str, str, int]) -> list[Patch]:
    rows = [(_shown(name), colours[name], count) for name, count in counts.most_common() if name in colours]
    others = ("other classes", _OTHER, sum(count for name, count in counts.items() if name not in colours))
    return [Patch(color=ink, label=f"{count:,}  {name}") for name, ink, count in (unnamed, *rows, others) if count]


def check_plot(recording: Recording, path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: --plot writes a PNG; end its name in .png")
    if recording.sample_count < 2:
        raise InputError(f"{recording.path} has too few samples to plot")


def waterfall(recording: Recording, marks: Marks | None) -> Figure:
    """A class has one colour, whether it is a verdict or an annotation."""
    annotated = _counted(recording.pulses["label"], recording.labels)
    known = _counted(marks.pulses["label"], marks.names) if marks else Counter()
    colours = {name: ink for (name, _), ink in zip((known + annotated).most_common(), _COLOURS, strict=False)}
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.family": _fonts()[0]}):
        figure = Figure(figsize=(16, 6.5), layout="constrained")
        heights = [1, 12] if len(recording.pulses) else [1]
        rows = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
        _draw_spectra(rows[-1], recording)
        rows[0].set_title(_shown(recording.path.name, 100))
        if len(recording.pulses):
            _draw_annotations(rows[0], recording, colours)
            handles = _legend(annotated, colours, ("no label", _OTHER, len(recording.pulses) - annotated.total()))
            figure.legend(handles=handles, title="Annotations", loc="outside right lower")
        if marks:
            _draw_pulses(rows[-1], recording, marks, colours)
            handles = _legend(known, colours, ("unknown", _UNKNOWN, len(marks.pulses) - known.total()))
            handles = handles or [Patch(fill=False, linewidth=0, label="no pulses")]
            figure.legend(handles=handles, title=f"Verdicts of\n{_shown(marks.bundle, 40)}", loc="outside right upper")
    return figure
