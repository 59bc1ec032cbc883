"""The machines that a bundle can be made for."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from edgeosr.files import read_named

# In others, the same operators take their axes and sizes in other ways.
OPSETS = 19, 20
Version = Annotated[str, Meta(pattern=r"^\d+\.\d+$")]


class System(Struct, frozen=True, forbid_unknown_fields=True):
    """The software on a board, which a kit must suit. With no `python`, it is that which makes the kit."""

    jetpack: Version | None = None
    python: Version | None = None
    glibc: Version = "2.28"
    cuda: Literal[12, 13] | None = None
    pins: tuple[Annotated[str, Meta(pattern=r"^\w[\w.<>=!~*, -]*$")], ...] = ()


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    """`gpus` are compute capabilities, 87 for sm_87. With no `machine`, it is that which makes the kit."""

    name: Annotated[str, Meta(pattern=r"^[^/\x00-\x1f]+$")]
    description: str
    opset: Annotated[int, Meta(ge=OPSETS[0], le=OPSETS[1])] = 20
    max_batch: Annotated[int, Meta(ge=64, le=4096)] = 256
    workspace_mb: Annotated[int, Meta(ge=16, le=65536)] = 512
    machine: Literal["aarch64", "x86_64"] | None = None
    gpus: tuple[Annotated[int, Meta(ge=75, le=999)], ...] = ()
    system: Annotated[tuple[System, ...], Meta(min_length=1)] = (System(),)

    def __post_init__(self) -> None:
        if self.gpus and not all(each.cuda for each in self.system):
            raise ValueError("a target with gpus needs a [[system]] that gives cuda = 12 or 13")


def load_target(name: str) -> Target:
    """A shipped target by name, or the user's own TOML file."""
    return read_named(name, "targets", Target, "target")
