"""Calibrating on a shifted site, and enrolling new families."""

import shutil
import time

import numpy as np
from helpers import edgeosr, json_of
from qualifying.strangers import NEWCOMERS, STRANGERS
from qualifying.streams import streams
from qualifying.tables import per_cent, table

from edgeosr.signals.recipe import load_recipe

from .site import hear, radar_at, record

KNOWN = list(load_recipe("radar").known)
FAMILIES = [*NEWCOMERS, *STRANGERS]


def _echoes(*taps: tuple[int, float]) -> np.ndarray:
    """A direct path, and an echo for each delay in samples and level in decibels."""
    response = np.zeros(taps[-1][0] + 1, complex)
    response[0] = 1
    for delay, level_db in taps:
        response[delay] = 10 ** (level_db / 20) * np.exp(2j * delay)
    return response / np.linalg.norm(response)


CHANNELS = {
    "none": None,
    "an echo 8 dB down": _echoes((9, -8)),
    "an echo 5 dB down": _echoes((7, -5)),
    "echoes 4 and 8 dB down": _echoes((5, -4), (14, -8)),
    # A filter whose group delay runs over 32 samples from one edge of the band to the other.
    "dispersion": np.roll(np.fft.ifft(np.exp(1j * np.pi * 32 * np.fft.fftfreq(64) ** 2)), 20)[:41],
}


def calibration(scale: float) -> str:
    traffic, recipe, rows = [*KNOWN * 32, *list(STRANGERS) * 15], radar_at(30, 50), []
    for number, (name, channel) in enumerate(CHANNELS.items()):
        state = f"state{number}"
        first = record("first", streams(recipe, traffic, 1500, 2 * number), channel)
        later = record("later", streams(recipe, traffic, round(6000 * scale), 2 * number + 1), channel)
        edgeosr("thresholds", "set", "--false-reject", 0.05, "--state", state)
        outcomes = [hear(later, state, "--keep-mb", 0)]
        hear(first, state)
        kept = json_of("pulses", "list", "--state", state)["pulses"]
        truth = first.truth_of(kept)
        confirmed = np.flatnonzero(np.isin(truth, KNOWN))[:1000]
        for label in KNOWN:
            ids = [kept[row]["id"] for row in confirmed if truth[row] == label]
            edgeosr("pulses", "label", label, *ids, "--state", state)
        edgeosr("thresholds", "calibrate", "--state", state)
        outcomes.append(hear(later, state, "--keep-mb", 0))
        shares = [
            per_cent(named[np.isin(truth, classes)] == "")
            for classes in (KNOWN, list(STRANGERS))
            for truth, named, _ in outcomes
        ]
        rows.append([name, *shares, *(sum(each.get("event") == "drift" for each in events) for *_, events in outcomes)])
    header = [
        "Channel",
        "False rejection before",
        "After",
        "Strangers unknown before",
        "After",
        "Drift events before",
        "After",
    ]
    return table("Calibration on 1,000 confirmed pulses, at a rate of 5%", header, rows)


def enrolment(scale: float) -> str:
    each_family, draws = 200, max(1, round(3 * scale))
    others = record("known", streams(radar_at(30, 60), KNOWN, 3000, 1))
    later = record("later", streams(radar_at(35), FAMILIES, each_family * len(FAMILIES), 2))
    faded = record("faded", streams(radar_at(28, 50), FAMILIES, each_family * len(FAMILIES) // 2, 3))
    truth, named, _ = hear(others, "plain", "--keep-mb", 0)
    right_before, rows = np.mean((truth == named)[truth != ""]), []
    edgeosr("install", "radar", "--state", "plain")
    for number, family in enumerate(FAMILIES):
        results = []
        for draw in range(draws):
            shutil.copytree("plain", state := f"state{number}-{draw}")
            lesson = record("lesson", streams(radar_at(35), [family], 20, 100 + 10 * number + draw))
            edgeosr("enroll", "new", lesson.path, "--state", state)
            (truth, named, _), (faded_truth, faded_named, _) = (
                hear(each, state, "--keep-mb", 0) for each in (later, faded)
            )
            shares = [np.mean(named[truth == family] == "new"), np.mean(faded_named[faded_truth == family] == "new")]
            shares.append(np.mean(named[(truth != family) & (truth != "")] == "new"))
            truth, named, _ = hear(others, state, "--keep-mb", 0)
            shares.append(right_before - np.mean((truth == named)[truth != ""]))
            edgeosr("install", "lpi11-d1", "--state", state)
            truth, named, _ = hear(later, state, "--keep-mb", 0)
            results.append([*shares, np.mean(named[truth == family] == "new")])
        mean, lowest = 100 * np.mean(results, axis=0), 100 * np.min(results, axis=0)
        rows.append(
            [
                family,
                f"{mean[0]:.1f} ({lowest[0]:.1f})",
                *(f"{each:.1f}" for each in mean[1:3]),
                f"{mean[3]:.2f}",
                f"{mean[4]:.1f} ({lowest[4]:.1f})",
            ]
        )
    header = [
        "Family",
        "Named (worst draw)",
        "Named at 28 to 50 dB",
        "Other strangers taken",
        "Cost to known classes",
        "Named under `lpi11-d1`",
    ]
    return table(f"Enrolment on `radar` from 20 pulses at an E/N0 of 35 dB, {draws} draws each", header, rows)


def costs(scale: float) -> str:
    """Whole commands with no daemon running, beside the time to run the same recording through the daemon."""
    rows = []
    for command, labels, count in (
        *((("enroll", "new"), ["SineFM"], count) for count in (20, 200)),
        *((("thresholds", "calibrate"), KNOWN, count) for count in (1000, 10_000)),
    ):
        site, state = record("site", streams(radar_at(35), labels, count, 1)), f"state{len(rows)}"
        run, row = (
            ("run", "--input", site.path, "--output", "out.jsonl"),
            [f"`{command[0]}{' calibrate' * (command[0] != 'enroll')}`", f"{count:,}"],
        )
        edgeosr(*run, "--state", state)
        for arguments in (
            (*command, site.path),
            (*run, "--keep-mb", 0),
            run,
            ("thresholds", "set", "--false-reject", 0.05, "--dry-run"),
        ):
            started = time.perf_counter()
            edgeosr(*arguments, "--state", state)
            row.append(f"{time.perf_counter() - started:.2f}")
        rows.append(row)
    header = ["Command", "Pulses", "The command", "`run`, keeping none", "`run`", "A dry run"]
    return table("Seconds, from start to exit", header, rows)
