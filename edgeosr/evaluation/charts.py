"""The report's pictures, as PNG."""

import io
import warnings
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgeosr.evaluation.measures import Measures
from edgeosr.evaluation.outcomes import Outcomes

_MOST_LABELLED = 40
_LONGEST_LABEL = 20


def picture(draw: Callable[[Axes], None], size: tuple[float, float] = (5.4, 4)) -> bytes:
    # Class names are the user's text, which may have dollar signs, or letters that the font lacks.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure, png = Figure(size, layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(png, dpi=110)
    return png.getvalue()


def against_strength(axes: Axes, groups: dict[str, Measures], unit: str) -> None:
    names = {
        "accuracy": "Accuracy",
        "rejection": "Unknown rejected",
        "rejection_at_5": "Rejected at 5%",
        "false_reject": "False reject",
    }
    for field, name in names.items():
        points = [(float(key.split()[0]), share) for key, each in groups.items() if (share := getattr(each, field))]
        if points:
            steps, shares = zip(*points, strict=True)
            axes.plot(steps, [100 * share.value for share in shares], "o-", label=name)
            axes.fill_between(steps, *(100 * np.array([share.interval for share in shares]).T), alpha=0.2)
    axes.set(xlabel=unit, ylabel="Per cent, with 95% intervals")
    axes.legend()


def roc_points(known: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shares of each that score at least as high as every score in turn, from none to all."""
    thresholds = np.unique(np.concatenate([known, unknown, [np.inf]]))[::-1]
    false, true = (1 - np.searchsorted(np.sort(each), thresholds) / len(each) for each in (known, unknown))
    return false, true


def roc(axes: Axes, known: np.ndarray, unknown: np.ndarray) -> None:
    axes.plot(*(100 * each for each in roc_points(known, unknown)))
    axes.set(xlabel="Known pulses rejected, %", ylabel="Unknown pulses rejected, %")
    axes.set_xscale("symlog", linthresh=1)
    axes.set_xticks([0, 1, 5, 20, 100], ["0", "1", "5", "20", "100"])


def histograms(axes: Axes, known: np.ndarray, unknown: np.ndarray) -> None:
    # Strangers may score a hundred times further out, and would leave the threshold's surroundings one bar wide.
    low, high = np.quantile(known if len(known) else unknown, [0.01, 0.99])
    edges = np.histogram_bin_edges([], 60, (low, high + (high - low)))
    for name, scores in (("Known", known), ("Unknown", unknown)):
        if len(scores):
            axes.hist(scores.clip(edges[0], edges[-1]), edges.tolist(), alpha=0.6, label=name)
    axes.set(xlabel="Score; higher is stranger. The end bars hold all beyond them", ylabel="Pulses")
    axes.legend()


def promised_and_measured(axes: Axes, p_values: np.ndarray) -> None:
    asked = np.geomspace(max(p_values.min(), 1e-4), 1, 60)
    axes.loglog(100 * asked, 100 * asked, "--", color="grey", label="Promised")
    axes.loglog(100 * asked, 100 * np.searchsorted(np.sort(p_values), asked, "right") / len(p_values), label="Measured")
    axes.set(xlabel="False rejection asked, %", ylabel="Known pulses rejected, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend()


def confusion_counts(outcomes: Outcomes, classes: list[str]) -> tuple[list[str], np.ndarray]:
    """The true labels, known first; and for each, how often it got each class, "unknown", and no report."""
    present = set(outcomes.labels)
    truths = [*(label for label in classes if label in present), *sorted(present - set(classes))]
    rows, numbers = outcomes.rows, {label: number for number, label in enumerate(truths)}
    called = np.where(rows["found"], np.where(rows["known"], rows["nearest"], len(classes)), len(classes) + 1)
    counts = np.zeros((len(truths), len(classes) + 2), np.int64)
    np.add.at(counts, (np.array([numbers[label] for label in outcomes.labels]), called), 1)
    return truths, counts


def confusion(axes: Axes, outcomes: Outcomes, classes: list[str]) -> None:
    truths, counts = confusion_counts(outcomes, classes)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    axes.set(xlabel="Reported, % of each row", ylabel="Truth")
    if max(shares.shape) <= _MOST_LABELLED:
        axes.set_xticks(
            range(len(classes) + 2),
            [each[:_LONGEST_LABEL] for each in (*classes, "(unknown)", "(missed)")],
            rotation=90,
        )
        axes.set_yticks(range(len(truths)), [each[:_LONGEST_LABEL] for each in truths])
        for row, column in np.argwhere(shares >= 0.5):
            share = shares[row, column]
            axes.text(
                column, row, f"{share:.0f}", ha="center", va="center", size=7, color="white" if share > 55 else "black"
            )


def spectrogram(axes: Axes, samples: np.ndarray) -> None:
    window = min(len(samples), 2 * round(len(samples) ** 0.5))
    frames = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(samples), window)[:: max(1, len(samples) // 160)]
    spectra = np.fft.fftshift(np.fft.fft(frames * np.hanning(window + 2)[1:-1], 4 * window), axes=1)
    axes.imshow(np.abs(spectra).T, origin="lower", aspect="auto", cmap="magma")
    axes.set_axis_off()
