"""Every setting of the front end. A bundle carries them, so a model always meets pulses cut its way."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

MAX_PULSE_SAMPLES = 1 << 21
Shape = tuple[int, ...]
Duration = Annotated[float, Meta(ge=0, le=1e4)]


class Detection(Struct, frozen=True, forbid_unknown_fields=True):
    """`max_gap_s` is the longest silence inside one burst. `min_snr_db` hides anything weaker."""

    max_samples: Annotated[int, Meta(ge=1024, le=MAX_PULSE_SAMPLES)] = 1 << 16
    max_gap_s: Duration = 0.0
    min_snr_db: Annotated[float, Meta(ge=-100, le=100)] | None = None

    @property
    def keyed(self) -> bool:
        return self.max_gap_s > 0


class PulseView(Struct, frozen=True, forbid_unknown_fields=True, tag="pulse", tag_field="name"):
    """One tile: I and Q at baseband, stretched to `length` samples whatever the pulse's width."""

    length: Annotated[int, Meta(ge=128, le=1024, multiple_of=128)]
    version: Literal[1] = 1
    tile_s: ClassVar[None] = None
    max_tiles: ClassVar[int] = 1

    @property
    def shape(self) -> Shape:
        return 2, self.length

    @property
    def points(self) -> int:
        return self.length


class KeyingView(Struct, frozen=True, forbid_unknown_fields=True, tag="keying", tag_field="name"):
    """Several tiles of amplitude and frequency, in steps of fixed duration."""

    step_s: Annotated[float, Meta(gt=0, le=1e4)]
    points_per_step: Annotated[int, Meta(ge=2, le=64)]
    length: Annotated[int, Meta(ge=64, le=2048)] = 512
    max_tiles: Annotated[int, Meta(ge=1, le=64)] = 16
    version: Literal[1] = 1

    @property
    def shape(self) -> Shape:
        return 5, self.length

    @property
    def points(self) -> int:
        return self.length * self.points_per_step

    @property
    def tile_s(self) -> float:
        return self.length * self.step_s


class StftView(Struct, frozen=True, forbid_unknown_fields=True, tag="stft", tag_field="name"):
    """Square time-frequency images, of the whole pulse or of slices that last `tile_s`.

    Each is made from `length` points at baseband. One channel is the modulus; three are the real part, the
    imaginary part and their mean.
    """

    size: Annotated[int, Meta(ge=16, le=256)]
    channels: Literal[1, 3]
    length: Annotated[int, Meta(ge=128, le=4096)]
    window: Annotated[int, Meta(ge=4, le=256)]
    tile_s: Annotated[float, Meta(gt=0, le=1e8)] | None = None
    max_tiles: Annotated[int, Meta(ge=1, le=16)] = 1
    version: Literal[1] = 1

    @property
    def shape(self) -> Shape:
        return self.channels, self.size, self.size

    @property
    def points(self) -> int:
        return self.length


# Each has the `shape` of a tile, the `points` at baseband behind one, and a `tile_s` that is None if a tile is a whole
# pulse, stretched.
View = PulseView | KeyingView | StftView


class Expected(Struct, frozen=True, forbid_unknown_fields=True):
    """The one width and the narrow range of carriers, about the band's centre, that a recipe vouches for.

    They are used where a pulse is too weak to show its own, or agrees with them.
    """

    width_s: Annotated[float, Meta(gt=0, le=1e12)]
    carrier_hz: tuple[float, float]


class FrontEnd(Struct, frozen=True, forbid_unknown_fields=True):
    view: View
    detection: Detection = Detection()
    expected: Expected | None = None
