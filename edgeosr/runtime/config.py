"""The daemon's settings, from a TOML file and the command line."""

import os
import re
import socket
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edgeosr.errors import InputError
from edgeosr.files import read_document
from edgeosr.recordings.stated import Stated

LIVE_FILE_MB, _LEAST_FILE_MB = 1000, 0.01
# A syntax error quotes its line.
_SECRET_LINE = re.compile(r""" in ['"].*(?:pas|pw|mqtt|@).*['"]; write lines""", re.IGNORECASE)


class Mqtt(Struct, frozen=True, forbid_unknown_fields=True):
    username: Annotated[str, Meta(max_length=4096)] | None = None
    password: Annotated[str, Meta(max_length=4096)] | None = None
    password_file: str | None = None
    allow_clear_password: bool = False
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    client_id: Annotated[str, Meta(max_length=256)] | None = None
    pulses_per_message: Annotated[int, Meta(ge=1, le=2048)] = 256

    def __repr__(self) -> str:
        return "Mqtt(...)"


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    input: str = ""
    output: str | list[str] = "-"
    control: str | list[str] = []
    bundle: str | None = None
    backend: str = "auto"
    precision: str | None = None
    annotated: bool = False
    format: str | None = None
    rate: float | None = None
    frequency: float | None = None
    channel: Annotated[int, Meta(ge=0)] | None = None
    variable: str | None = None
    inverted: bool = False
    web: str | int | None = None
    state: str | None = None
    sensor: Annotated[str, Meta(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")] = msgspec.field(
        default_factory=socket.gethostname
    )
    heartbeat_s: Annotated[float, Meta(ge=0.05, le=86400)] = 10
    keep_mb: Annotated[float, Meta(ge=0, le=1e6)] = 256
    hold_mb: Annotated[float, Meta(ge=0, le=1000)] = 4
    file_mb: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    mqtt: Mqtt = Mqtt()

    def __post_init__(self) -> None:
        if self.file_mb and self.file_mb < _LEAST_FILE_MB:
            raise ValueError(f"file_mb must be {_LEAST_FILE_MB} or more, or 0 for no cap")

    @property
    def stated(self) -> Stated:
        return Stated(self.format, self.rate, self.frequency, self.channel, self.variable, self.inverted)

    @property
    def outputs(self) -> list[str]:
        return _each_once(self.output)

    @property
    def controls(self) -> list[str]:
        return _each_once(self.control)


def _each_once(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _read_config(path: Path) -> Config:
    try:
        config = read_document(path, Config, "config file", toml=True)
    except InputError as error:
        raise InputError(_SECRET_LINE.sub("; write lines", str(error))) from None
    # No shell has seen these.
    paths = {name: getattr(config, name) for name in ("input", "bundle", "state")}
    expanded = {name: os.path.expanduser(text) for name, text in paths.items() if text}  # noqa: PTH111
    return msgspec.structs.replace(config, output=list(map(os.path.expanduser, config.outputs)), **expanded)


def merged_config(path: Path | None, options: dict[str, object]) -> Config:
    """`options` that are not None override the file."""
    from_file = _read_config(path) if path else Config()
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return msgspec.convert(msgspec.structs.asdict(from_file) | given, Config)
    except msgspec.ValidationError as error:
        raise InputError(f"an option is not valid: {error}") from None


def load_config(path: Path | None, options: dict[str, object]) -> Config:
    """The settings of a daemon that is to run."""
    config = merged_config(path, options)
    if not config.input:
        raise InputError("there is no input; give --input a file or an address, as `edgeosr run --help` lists")
    if not config.outputs:
        raise InputError("the list of outputs is empty, so every report would be lost; give at least one")
    return config
