"""Recipes: TOML files that say what to simulate."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edgeosr.errors import InputError
from edgeosr.files import read_document
from edgeosr.signals.waveforms import MAKERS, Positive, Ranges

SHIPPED = Path(__file__).with_name("recipes")
_SEARCHED = 26

Length = Annotated[int, Meta(ge=16, le=1_000_000)]
Carrier = Annotated[float, Meta(ge=-0.5, le=0.5)]
Decibels = Annotated[float, Meta(ge=-200, le=200)]
Share = Annotated[float, Meta(ge=0, le=0.5)]
Limit = Annotated[float, Meta(ge=0, le=90)]
Bits = Annotated[int, Meta(ge=2, le=24)]


class PulseRanges(Struct, frozen=True, forbid_unknown_fields=True):
    samples: tuple[Length, Length]
    carrier: tuple[Carrier, Carrier]
    keep_in_band: bool = False
    snr_db: tuple[Decibels, Decibels] | None = None
    snr_step_db: Positive | None = None
    en0_db: tuple[Decibels, Decibels] | None = None
    per_second: Positive = 2500
    vouched: bool = False

    def __post_init__(self) -> None:
        if (self.snr_db is None) == (self.en0_db is None):
            raise ValueError("give one of snr_db and en0_db")
        if self.vouched and (
            self.samples[0] != self.samples[1] or (self.carrier[1] - self.carrier[0]) * self.samples[0] > _SEARCHED
        ):
            raise ValueError(f"vouched needs one width, and carriers that differ by {_SEARCHED} cycles a pulse at most")


class Impairments(Struct, frozen=True, forbid_unknown_fields=True):
    """Upper limits; each pulse or receiver draws its own values below them."""

    timing: Annotated[float, Meta(ge=0, le=1)] = 0
    rise: Share = 0
    droop_db: Limit = 0
    echo_db: Decibels | None = None
    echo_delay: Share = 0.05
    dc_over_noise_db: Decibels | None = None
    iq_gain_db: Limit = 0
    iq_phase_degrees: Limit = 0
    bits: tuple[Bits, Bits] | None = None


class Emitter(Struct, frozen=True, forbid_unknown_fields=True):
    waveform: str
    samples: Length
    carrier: Carrier
    snr_db: Decibels
    interval_s: Positive | Annotated[tuple[Positive, ...], Meta(min_length=1)]
    jitter: Share = 0
    missed: Annotated[float, Meta(ge=0, le=0.99)] = 0

    @property
    def intervals_s(self) -> tuple[float, ...]:
        return self.interval_s if isinstance(self.interval_s, tuple) else (self.interval_s,)


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    sample_rate: Positive
    known: tuple[str, ...]
    pulse: PulseRanges
    unknown: tuple[str, ...] = ()
    center_frequency: float = 0
    noise_dbfs: Decibels = -43
    waveforms: Ranges = Ranges()
    impairments: Impairments = Impairments()
    emitters: tuple[Emitter, ...] = msgspec.field(default=(), name="emitter")

    def __post_init__(self) -> None:
        classes = (*self.known, *self.unknown)
        for name in (*classes, *(emitter.waveform for emitter in self.emitters)):
            if name not in MAKERS:
                raise ValueError(f"there is no waveform {name!r}; choose from {', '.join(MAKERS)}")
        if not classes or len(set(classes)) < len(classes):
            raise ValueError("list each class once, in known or in unknown")
        for table in (self.pulse, self.waveforms, self.impairments):
            for key, value in msgspec.structs.asdict(table).items():
                if isinstance(value, tuple) and not key.endswith("lengths") and value[0] > value[1]:
                    raise ValueError(f"{key} must be [lowest, highest]")
        for emitter in self.emitters:
            if min(emitter.intervals_s) * self.sample_rate < emitter.samples:
                raise ValueError(f"the {emitter.waveform} emitter's interval_s is shorter than its pulse")


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def is_recipe(name: str) -> bool:
    return name in shipped_recipes() or name.lower().endswith(".toml")


def recipe_path(name: str) -> Path:
    path = SHIPPED / f"{name}.toml" if name in shipped_recipes() else Path(name)
    if not path.is_file():
        raise InputError(f"there is no recipe {name}; give a TOML file or one of {', '.join(shipped_recipes())}")
    return path


def with_snr(recipe: Recipe, snr_db: float | None) -> Recipe:
    """The recipe with every pulse at this SNR, if one is given."""
    if snr_db is None:
        return recipe
    replace = msgspec.structs.replace
    pulse = replace(recipe.pulse, snr_db=(snr_db, snr_db), en0_db=None)
    return replace(recipe, pulse=pulse, emitters=tuple(replace(each, snr_db=snr_db) for each in recipe.emitters))


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or the user's own by path."""
    return read_document(recipe_path(name), Recipe, "recipe", toml=True)
