"""What a bundle says about itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edgeosr.dsp.settings import FrontEnd

FORMAT = 1
MAX_CLASSES = 1000
# Calibration is fitted apart for pulses whose edges were given and pulses that the detector found.
BOUNDS = ("given", "detected")


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str
    opset: Annotated[int, Meta(ge=18, le=22)]
    max_batch: Annotated[int, Meta(ge=32, le=65536)]


class Ranges(Struct, frozen=True, forbid_unknown_fields=True):
    """What calibration covered. Pulses well outside it are flagged."""

    samples: tuple[int, int]
    width_s: tuple[float, float]
    min_en0_db: float


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    name: str
    model: str
    labels: Annotated[list[str], Meta(min_length=1, max_length=MAX_CLASSES)]
    front_end: FrontEnd
    pooling: Literal["mean"]
    precisions: Annotated[list[str], Meta(min_length=1)]
    target: Target
    ranges: Ranges
    data_digest: str
    commands: list[str]
    sha256: dict[str, str] = {}
