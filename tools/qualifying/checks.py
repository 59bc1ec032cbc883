"""Each check gives a table. `scale` multiplies its number of pulses."""

import itertools
import tempfile

import numpy as np
from msgspec.structs import replace

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import sample_format
from edgeosr.evaluation.measures import measure
from edgeosr.signals.receiver import white_noise
from edgeosr.signals.recipe import Impairments, Recipe, with_snr

from .hearing import DETECTED, GIVEN, Heard, Mode, hear, outcomes, run
from .receivers import CHANGES, triggered, unchanged
from .spoilt import SPOILERS
from .strangers import STRANGERS
from .streams import streams
from .tables import known_and_unknown, once, per_cent, table

_RATES = (0.01, 0.05)
# Fewer pulses than this say little of a rate of 1%.
_ENOUGH = 4000


def _at(recipe: Recipe, low_db: float, high_db: float | None = None) -> Recipe:
    return replace(recipe, pulse=replace(recipe.pulse, en0_db=(low_db, high_db or low_db), snr_db=None))


def _tried(bundle: str, scenes, *modes: Mode) -> list[np.ndarray]:
    return [outcomes(bundle, heard) for heard in hear(bundle, scenes, *modes)]


def _mixed(recipe: Recipe, each: int, seed: int):
    return streams(recipe, [*recipe.known, *STRANGERS], each * (len(recipe.known) + len(STRANGERS)), seed)


def by_snr(bundle: str, recipe: Recipe, scale: float) -> str:
    labels, each, lines = [*recipe.known, *recipe.unknown], round(2000 * scale), []
    for snr_db in (-10, -8, -6, -4, 0):
        scenes = streams(with_snr(recipe, snr_db), labels, each * len(labels), 1)
        given, detected = (measure(rows, len(recipe.known)) for rows in _tried(bundle, scenes, GIVEN, DETECTED))
        shares = (given.accuracy, given.rejection_at_5, given.rejection, detected.found_once, detected.accuracy)
        lines.append(
            [snr_db, *(f"{100 * share.value:.1f}" if share and share.total > 500 else "-" for share in shares)]
        )
    header = ["SNR, dB", "Accuracy", "Rejection at 5%", "Rejection at 1%", "Found once", "Accuracy of those"]
    return table(f"{each:,} pulses of each class in a row; the last two columns are the detector's.", header, lines)


def in_noise(bundle: str, recipe: Recipe, scale: float) -> str:
    rng, blocks, wire = np.random.default_rng(2), round(1000 * scale), sample_format("ci16_le")
    with tempfile.TemporaryFile() as file:
        for _ in range(blocks):
            file.write(wire.from_float(white_noise(10**6, 1e-3, rng)).data)
        file.seek(0)
        reports = run(bundle, DETECTED, "--input=-", "--format=ci16_le", f"--rate={recipe.sample_rate}", stdin=file)
    clean = (reports["known"] & ~reports["flagged"]).sum()
    return (
        f"False pulses in {blocks:,} million samples of noise: {len(reports)}, of which {clean} known and unflagged.\n"
    )


def by_en0(bundle: str, recipe: Recipe, scale: float) -> str:
    each, lines, strangers = round(400 * scale), [], {}
    recipes = {str(en0_db): _at(recipe, en0_db) for en0_db in (20, 24, 30, 40, 50, 60)}
    recipes["40, no echo"] = replace(recipes["40"], impairments=replace(recipe.impairments, echo_db=None))
    for seed, (en0_db, drawn) in enumerate(recipes.items(), 10):
        (rows,) = _tried(bundle, _mixed(drawn, each, seed), DETECTED)
        known, strangers[en0_db] = known_and_unknown(rows)
        error = np.maximum(np.abs(known["early"]), np.abs(known["late"]))
        shares = (
            *(once(rows[rows["truth"] >= 0]), known["nearest"] == known["truth"], ~known["known"]),
            *(~strangers[en0_db]["known"], error <= np.maximum(2, 0.02 * known["count"])),
        )
        lines.append([en0_db, *map(per_cent, shares), per_cent(np.abs(known["snr_error"]) <= 1)])
    header = ["E/N0, dB", "Found once", "Accuracy", "False reject", "Rejection", "Edges right", "SNR within 1 dB"]
    by_family = [
        [en0_db, *(per_cent(~rows["known"][rows["label"] == name]) for name in STRANGERS)]
        for en0_db, rows in strangers.items()
    ]
    title = f"Through the detector; {each:,} pulses of each class and unknown family in a row."
    return table(title, header, lines) + "\n" + table("Rejection by family.", ["E/N0, dB", *STRANGERS], by_family)


def _spread(rows: np.ndarray, groups: np.ndarray, rate: float) -> str:
    """The lowest and the highest false rejection among the groups."""
    chosen = (rows["p_value"][rows["found"] & (groups == each)] for each in np.unique(groups))
    rates = [100 * np.mean(each <= rate) for each in chosen if len(each) >= min(_ENOUGH, len(rows) / 40)]
    return f"{min(rates):.2f} to {max(rates):.2f}"


def rates(bundle: str, recipe: Recipe, scale: float) -> str:
    stepped = recipe.pulse.snr_db is not None
    count = round(20_000 * scale) * max(len(recipe.known), 11)
    modes = [Mode(*each) for each in itertools.product((True, False), open_bundle(bundle).manifest.precisions)]
    lines = []
    for mode, rows in zip(modes, _tried(bundle, streams(recipe, recipe.known, count, 3), *modes), strict=True):
        groups = rows["snr_db"] if stepped else rows["en0_db"] // 4, rows["truth"]
        spreads = (_spread(rows, each, rate) for rate in _RATES for each in groups)
        lines.append([f"{'Given' if mode.annotated else 'Detected'}, {mode.precision.upper()}", *spreads])
    by = "SNR" if stepped else "4 dB of E/N0"
    header = ["Bounds", *(f"{rate:.0%} asked, by {each}" for rate in _RATES for each in (by, "class"))]
    return table(f"False rejection of {count:,} known pulses.", header, lines)


def rates_elsewhere(bundle: str, recipe: Recipe, scale: float) -> str:
    count, loud = round(10_000 * scale), replace(with_snr(recipe, 60), noise_dbfs=-70)
    loud = replace(loud, impairments=replace(loud.impairments, bits=None))
    above = replace(recipe, pulse=replace(recipe.pulse, snr_db=(8, 30), snr_step_db=None, en0_db=None), noise_dbfs=-40)
    cases = {
        "SNR 60 dB": streams(loud, recipe.known, count, 4),
        "SNR 60 dB, no impairments": streams(replace(loud, impairments=Impairments()), recipe.known, count, 4),
        "SNR 8 to 30 dB, cut by a trigger": map(triggered, streams(above, recipe.known, count, 5)),
    }
    lines = []
    for name, scenes in cases.items():
        given, detected = _tried(bundle, scenes, GIVEN, DETECTED)
        shares = (rows["p_value"][rows["found"]] <= rate for rows in (given, detected) for rate in _RATES)
        lines.append([name, *(per_cent(each, 2) for each in shares), per_cent(once(detected))])
    header = ["Pulses", "Given, 1%", "Given, 5%", "Detected, 1%", "Detected, 5%", "Found once"]
    return table(f"False rejection of {count:,} known pulses in a row.", header, lines)


def _in_own_band(heard: Heard) -> Heard:
    """Without the reports of a second pulse."""
    scene, reports = heard
    row = np.abs((reports["sample"] + reports["samples"] // 2)[:, None] - scene.starts - scene.counts // 2).argmin(1)
    carriers = reports["frequency_hz"] / scene.rate
    return Heard(scene, reports[(scene.bands[row, 0] - 0.08 < carriers) & (carriers < scene.bands[row, 1] + 0.08)])


def receivers(bundle: str, recipe: Recipe, scale: float) -> str:
    each, rng, lines = round(200 * scale), np.random.default_rng(6), []
    plain, before = list(_mixed(_at(recipe, 40), each, 6)), None
    for name, change in {"Unchanged": unchanged, **CHANGES}.items():
        datatype = change(plain[-1], rng)[1]
        (heard,) = hear(bundle, (change(scene, rng)[0] for scene in plain), DETECTED, datatype=datatype)
        rows = outcomes(bundle, list(map(_in_own_band, heard)) if "second" in name else heard)
        verdicts = np.select([~rows["found"], rows["known"]], [-2, rows["nearest"]], -1)
        before = verdicts if before is None else before
        known = rows["truth"] >= 0
        shares = once(rows[known]), (verdicts == before)[known], ~known_and_unknown(rows)[1]["known"]
        lines.append([name[0].upper() + name[1:], *map(per_cent, shares)])
    title = f"Through the detector at an E/N0 of 40 dB; {each:,} pulses of each class and unknown family."
    return table(title, ["Receiver", "Found once", "Known, same verdict", "Rejection"], lines)


def spoilt(bundle: str, recipe: Recipe, scale: float) -> str:
    count, rng, lines = round(1500 * scale), np.random.default_rng(7), []
    plain = list(streams(replace(with_snr(recipe, 20), noise_dbfs=-40), recipe.known, count, 7, gaps=(3000, 5000)))
    for name, spoil in SPOILERS.items():
        modes = [GIVEN] if "Bounds" in name else [GIVEN, DETECTED]
        heard = hear(bundle, (spoil(scene, rng) for scene in plain), *modes)
        passed = [sum((each.reports["known"] & ~each.reports["flagged"]).sum() for each in mode) for mode in heard]
        lines.append([name, *(f"{100 * each / count:.1f}" for each in passed), "-"][:3])
    title = f"Reports that are known and unflagged, for each 100 of {count:,} cases at an SNR of 20 dB."
    return table(title, ["Input", "Given bounds", "Detected"], lines)


CHECKS = {
    "lpi11-d1": (by_snr, in_noise, rates, rates_elsewhere),
    "radar": (by_en0, rates, rates_elsewhere, receivers, spoilt),
}
