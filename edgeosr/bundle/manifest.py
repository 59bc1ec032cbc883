"""What a bundle says about itself."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from edgeosr.bundle.target import Target
from edgeosr.dsp.settings import FrontEnd

FORMAT = 1
DEFAULT_BUNDLE = "radar"
MAX_CLASSES, MAX_NAME = 1000, 1000
# Calibration is fitted apart for pulses whose edges were given and pulses that the detector found.
BOUNDS = ("given", "detected")
Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
_Name = Annotated[str, Meta(max_length=MAX_NAME)]
_Samples = Annotated[int, Meta(ge=0, le=1 << 40)]


class CalibrationSet(Struct, frozen=True, forbid_unknown_fields=True):
    """What set the INT8 ranges: the number of tiles of each kind, and a digest of them all."""

    name: str
    tiles: dict[str, int]
    sha256: str


class Comparison(Struct, frozen=True, forbid_unknown_fields=True):
    """A precision on held-out pulses. `rejection` is of distorted ones, at 5% false rejection; both are in per cent.

    `changed` is the per cent of those pulses whose verdict is not FP32's. `float_layers` are too sensitive for it.
    """

    precision: Precision
    accuracy: float
    rejection: float
    changed: float
    uses_half: bool
    float_layers: list[str]
    left_out_because: str | None


class Ranges(Struct, frozen=True, forbid_unknown_fields=True):
    """What calibration covered. Pulses well outside it are flagged."""

    samples: tuple[_Samples, _Samples]
    width_s: tuple[float, float]
    min_en0_db: float


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    # It goes into logs, and into frames whose texts are parted by zeros.
    name: Annotated[_Name, Meta(pattern=r"^[^\x00-\x1f\x7f]*\Z")]
    model: str
    labels: Annotated[list[_Name], Meta(min_length=1, max_length=MAX_CLASSES)]
    front_end: FrontEnd
    pooling: Literal["mean"]
    precisions: Annotated[list[Precision], Meta(min_length=1, max_length=len(PRECISIONS))]
    comparisons: list[Comparison]
    calibration_set: CalibrationSet
    target: Target
    ranges: Ranges
    data_digest: str
    commands: list[str]
    # Scores under this are plainly known. It is set where calibration held few flawless pulses.
    plain_score: float | None = None
    sha256: dict[str, str] = {}

    def __post_init__(self) -> None:
        if any(len(set(each)) < len(each) for each in (self.labels, self.precisions)):
            raise ValueError("a class or a precision is listed twice")
