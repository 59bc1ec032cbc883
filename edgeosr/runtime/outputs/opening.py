"""Opening the outputs that the user names."""

from contextlib import ExitStack
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.files import digest_of
from edgeosr.runtime.address import Address, parse_address
from edgeosr.runtime.config import Config
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.holdover import Holdover
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import open_sink
from edgeosr.runtime.sources.opening import Source


def destinations_of(config: Config, source: Address) -> list[Address]:
    destinations = [parse_address(text) for text in config.outputs]
    for each in destinations:
        if each.kind == source.kind == "file" and Path(each.place).resolve() == Path(source.place).resolve():
            raise InputError(f"{each.text} is both the input and an output; write the reports elsewhere")
    return destinations


def _holdover(address: Address, state: State, config: Config, live: bool) -> Holdover | None:
    name = digest_of(f"{address.kind} {address.place} {address.port}".encode(errors="replace"))
    return Holdover(state.folder / "held" / f"{name}.jsonl", config.hold_mb * 1e6) if live else None


def open_outputs(
    destinations: list[Address], config: Config, source: Source, state: State, links: SerialLinks, stack: ExitStack
) -> list[Output]:
    return [
        Output(each, open_sink(each, links, stack), not source.live, _holdover(each, state, config, source.live))
        for each in destinations
    ]
