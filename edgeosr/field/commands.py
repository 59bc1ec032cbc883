"""What can be asked of a sensor, and what it answers. The same go over every link, or to a state folder."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from edgeosr.errors import InputError
from edgeosr.openset.thresholds import Band, ClassSupport, Digest, Rate, Thresholds
from edgeosr.wire.emitters import Emitter
from edgeosr.wire.status import Status

R = TypeVar("R")
Count = Annotated[int, Meta(ge=0)]
PIECE_BYTES, MAX_FILE_BYTES = 1024, 512 << 20


class Selection(Struct, frozen=True, omit_defaults=True):
    """Kept pulses: those in any of the `ids` (first and last) or `groups`, if any is named, that pass every filter."""

    ids: list[tuple[int, int]] = []
    groups: list[int] = []
    band_hz: Band | None = None
    verdict: Literal["known", "unknown"] | None = None
    nearest: str | None = None
    labelled: str | None = None
    newest: Count | None = None


class PulseEntry(Struct, frozen=True):
    """`verdict` and `nearest` are what the daemon said at the time. `label` and `rejected` are the operator's."""

    id: int
    group: int | None
    boot: int
    sample: int
    time: str | None
    frequency_hz: float
    width_s: float
    snr_db: float
    verdict: str
    nearest: str
    p_value: float
    label: str | None
    rejected: bool


class GroupEntry(Struct, frozen=True):
    """`heard` counts all its pulses. The rest describes those `kept`."""

    id: int
    heard: int
    kept: int
    first_seen: str
    last_seen: str
    frequency_hz: Band
    width_s: Band
    nearest: str
    label: str | None


class Listing(Struct, frozen=True):
    """`matching` counts the pulses that a selection's `newest` left out, too."""

    groups: list[GroupEntry]
    pulses: list[PulseEntry]
    matching: int


class Shown(Struct, frozen=True):
    thresholds: Thresholds
    bundle: str
    classes: list[ClassSupport]
    notes: list[str]


class Shift(Struct, frozen=True):
    """Pulses whose outcome would change, which is a class, `unknown` or `muted`; and the ids of the latest."""

    before: str
    after: str
    count: int
    ids: list[int]


class Replay(Struct, frozen=True):
    pulses: int
    shifts: list[Shift]


class Changed(Struct, frozen=True):
    """`applied` says that a running daemon decides by it. After a dry run there is a `replay`, and no `version`."""

    change: str
    notes: list[str]
    version: int | None = None
    applied: bool = False
    replay: Replay | None = None


class Installed(Struct, frozen=True):
    """`notes` list what the bundle cannot carry. `daemon` is the status afterwards, if one is running."""

    bundle: str
    notes: list[str]
    daemon: Status | None


class Tuned(Struct, frozen=True):
    """`applied` says that this is a running daemon's tuning, and not only what is saved for the next."""

    frequency: float | None
    rate: float | None
    applied: bool

    def __str__(self) -> str:
        known = ((self.frequency, "Hz"), (self.rate, "samples a second"))
        return " at ".join(f"{value:,.12g} {unit}" for value, unit in known if value is not None)


class Offer(Struct, frozen=True):
    """A file that waits to be fetched."""

    digest: Digest
    size: Annotated[int, Meta(ge=0, le=MAX_FILE_BYTES)]


class Command(Struct, Generic[R], frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """`answer` is R, for decoding. A `repeatable` one is quick, and does no harm if it is done twice."""

    answer: ClassVar[Any]
    repeatable: ClassVar[bool] = False


class GetStatus(Command[Status | None], frozen=True):
    answer = Status | None
    repeatable = True


class GetFrontEnd(Command[dict], frozen=True):
    answer = dict


class Show(Command[Shown], frozen=True):
    answer = Shown


class History(Command[list[Thresholds]], frozen=True):
    newest: Count
    answer = list[Thresholds]


class Change(Command[Changed], frozen=True, kw_only=True):
    """It makes a new version of the thresholds."""

    dry_run: bool = False
    answer = Changed


class SetRate(Change, frozen=True):
    false_reject: Rate
    label: str | None = None


class Calibrate(Change, frozen=True):
    """On the pulses sent, or else on those that the operator has labelled."""

    sent: Digest | None = None
    false_reject: Rate | None = None


class RollBack(Change, frozen=True):
    version: Count | None = None


class Forget(Change, frozen=True):
    version: Count


class Enrol(Change, frozen=True):
    label: str
    selection: Selection | None = None
    sent: Digest | None = None
    anyway: bool = False


class Reject(Change, frozen=True):
    selection: Selection
    anyway: bool = False


class Mute(Change, frozen=True):
    selection: Selection | None = None
    band_hz: Band | None = None


class NameEmitter(Change, frozen=True):
    emitter: Count
    name: str


class Limit(Change, frozen=True):
    label: str
    band_hz: Band | None = None
    width_s: Band | None = None


class ListEmitters(Command[list[Emitter]], frozen=True):
    answer = list[Emitter]


class ListPulses(Command[Listing], frozen=True):
    selection: Selection
    answer = Listing


class Label(Command[int], frozen=True):
    selection: Selection
    label: str | None
    answer = int


class OfferPulses(Command[Offer], frozen=True):
    selection: Selection
    answer = Offer


class OfferClass(Command[Offer], frozen=True):
    label: str
    answer = Offer


class Install(Command[Installed], frozen=True):
    """The bundle that was sent or, with none, the one before this."""

    sent: Digest | None = None
    dry_run: bool = False
    answer = Installed


class ChangeKeys(Command[list[str]], frozen=True):
    """It answers with the ids of the keys that are then installed."""

    add: bytes | None = None
    remove: str | None = None
    answer = list[str]


class Tune(Command[Tuned], frozen=True):
    """With nothing given, it only asks. `reset` first forgets what earlier ones said."""

    frequency: float | None = None
    rate: float | None = None
    reset: bool = False
    answer = Tuned


class Have(Command[int], frozen=True):
    """How many bytes of a file the sensor holds, from its start."""

    digest: Digest
    answer = int
    repeatable = True


class Put(Command[None], frozen=True):
    file: Offer
    offset: Count
    piece: Annotated[bytes, Meta(max_length=PIECE_BYTES)]
    answer = type(None)
    repeatable = True


class Get(Command[bytes], frozen=True):
    digest: Digest
    offset: Annotated[int, Meta(ge=0, le=MAX_FILE_BYTES)]
    answer = bytes
    repeatable = True


class Drop(Command[None], frozen=True):
    digest: Digest
    answer = type(None)
    repeatable = True


_DECODER = msgspec.msgpack.Decoder(
    GetStatus | GetFrontEnd | Show | History | SetRate | Calibrate | RollBack | Forget | Enrol | Reject | Mute
    | NameEmitter | Limit | ListEmitters | ListPulses | Label | OfferPulses | OfferClass | Install | ChangeKeys
    | Tune | Have | Put | Get | Drop
)  # fmt: skip


def encode(value: object) -> bytes:
    try:
        return msgspec.msgpack.encode(value)
    except (OverflowError, UnicodeEncodeError):
        raise InputError("a number in the command is too large, or a name is not valid text") from None


def decode_command(body: bytes) -> Command[Any]:
    try:
        return _DECODER.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the sensor cannot read that command ({error}); use one edgeosr at both ends") from None


def decode_answer(body: bytes, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the sensor's answer cannot be read ({error}); use one edgeosr at both ends") from None
