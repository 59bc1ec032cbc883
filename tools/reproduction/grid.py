"""Every experiment, the most telling first."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from qualifying.bursts import SPLITS, unknown_in

from edgeosr.signals.recipe import Recipe, load_recipe

# The unknown classes of the CIR paper's tables II and III.
_D2_ORDER = ["P1", "P2", "T1", "T3", "Costas", "Frank", "P3", "P4", "T2", "T4"]
_D3_CLASSES = ["Barker", "LFM", "NLFM", "MSeq", "Rect"]
_D3_UNKNOWN = [["LFM"], ["NLFM"], ["Barker"], ["MSeq", "Barker"], ["LFM", "NLFM"]]


class Split(NamedTuple):
    """A recipe with the SNRs to test at, or a folder that holds train/ and test/."""

    name: str
    source: Recipe | Path
    snrs_db: tuple[float, ...] = ()
    excluded: tuple[str, ...] = ()


class Experiment(NamedTuple):
    """`options` go to `train`, or to `distill` if there is a teacher. A student has `brief` training."""

    split: Split
    model: str
    options: tuple[str, ...]
    teacher: str | None = None
    brief: bool = False

    @property
    def name(self) -> str:
        return f"{self.split.name}-{self.model}"


def _without_nones(value: object) -> object:
    return (
        {key: _without_nones(each) for key, each in value.items() if each is not None}
        if isinstance(value, dict)
        else value
    )


def saved_recipe(split: Split, folder: Path) -> Path:
    path = folder / f"{split.name}.toml"
    path.write_bytes(msgspec.toml.encode(_without_nones(msgspec.to_builtins(split.source))))
    return path


def _with_unknown(recipe: Recipe, unknown: list[str]) -> Recipe:
    known = tuple(label for label in recipe.known if label not in unknown)
    return msgspec.structs.replace(recipe, known=known, unknown=tuple(unknown))


def _d3_like() -> Recipe:
    """20 to 60 microseconds at 50 MS/s, up to 15 MHz wide, at 33 dB."""
    replace, radar = msgspec.structs.replace, load_recipe("radar")
    pulse = replace(radar.pulse, samples=(1000, 3000), en0_db=None, snr_db=(33, 33))
    waveforms = replace(radar.waveforms, barker_lengths=(7,), mseq_lengths=(15,))
    return replace(radar, known=tuple(_D3_CLASSES), pulse=pulse, waveforms=waveforms)


def d3_splits() -> list[Split]:
    return [Split(f"d3-{number}", _with_unknown(_d3_like(), each), (33,)) for number, each in enumerate(_D3_UNKNOWN, 1)]


def _ism_splits(data: Path) -> Iterator[Split]:
    return (Split(f"ism{number}", data, excluded=tuple(unknown_in(number, data))) for number in range(SPLITS))


def _papers(split: Split, model: str, *variants: str | None) -> list[Experiment]:
    return [
        Experiment(
            split, f"{model}-{each}" if each else model, (f"--model={model}", *([f"--variant={each}"] if each else []))
        )
        for each in variants
    ]


def _students(split: Split, teacher: str) -> list[Experiment]:
    """Each student, and the same network with the same time and no teacher."""
    taught = f"{split.name}-{teacher}"
    return [
        Experiment(split, "compact-taught", ("--student=compact",), taught, brief=True),
        Experiment(split, "compact-alone", (), brief=True),
        Experiment(split, "small-taught", ("--student=small",), taught, brief=True),
        Experiment(split, "small-alone", (f"--model={teacher}", "--size=small"), brief=True),
    ]


def experiments(ism: Path | None) -> list[Experiment]:
    d1 = Split("d1", load_recipe("lpi11-d1"), (-10, -8, -6, -4, -2, 0, 4, 10))
    first, others = (bursts := list(_ism_splits(ism)) if ism else [])[:1], bursts[1:]
    d2 = [
        Split(f"d2-{count}", _with_unknown(load_recipe("lpi11"), _D2_ORDER[:count]), (-8, -4, 0, 4))
        for count in range(1, 11)
    ]
    groups = [
        _papers(d1, "cir", None, "n-denoise", "classifier"),
        *(_papers(each, "ossg", None, "arpl", "classifier") for each in first),
        *(_students(d1, "cir"), *(_students(each, "ossg") for each in first)),
        _papers(d1, "cir", "n-ccv", "n-mi"),
        *(_papers(each, "ossg", "n-centre", "n-wasserstein", "sarpl") for each in first),
        *(_papers(each, "ossg", None, "arpl") for each in others),
        *(_papers(each, "cir", None, "classifier") for each in (*d3_splits(), *d2)),
    ]
    return [each for group in groups for each in group]
