"""Every setting of the front end. A bundle carries them, so a model always meets pulses cut its way."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_PULSE_SAMPLES = 1 << 21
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

    @property
    def shape(self) -> tuple[int, int]:
        return 2, self.length


class KeyingView(Struct, frozen=True, forbid_unknown_fields=True, tag="keying", tag_field="name"):
    """Several tiles of amplitude and frequency, in steps of fixed duration."""

    step_s: Annotated[float, Meta(gt=0, le=1e4)]
    points_per_step: Annotated[int, Meta(ge=2, le=64)]
    length: Annotated[int, Meta(ge=64, le=2048)] = 512
    max_tiles: Annotated[int, Meta(ge=1, le=64)] = 16
    version: Literal[1] = 1

    @property
    def shape(self) -> tuple[int, int]:
        return 5, self.length


View = PulseView | KeyingView


class FrontEnd(Struct, frozen=True, forbid_unknown_fields=True):
    view: View
    detection: Detection = Detection()
