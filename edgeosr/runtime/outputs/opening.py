"""Opening the outputs that the user names."""

import dataclasses
import math
import os
from contextlib import ExitStack
from pathlib import Path

from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.files import digest_of
from edgeosr.recordings.sigmf import META
from edgeosr.runtime.address import FRAMES_SUFFIX, Address
from edgeosr.runtime.config import LIVE_FILE_MB, Config
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.annotations import Annotations
from edgeosr.runtime.outputs.broker_address import BrokerAddress, parse_destination
from edgeosr.runtime.outputs.dataset import describe_recording, describe_stream, in_the_way, place_samples
from edgeosr.runtime.outputs.holdover import Holdover
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.report_file import FramesFile, LinesFile
from edgeosr.runtime.outputs.rotation import Rotation
from edgeosr.runtime.outputs.sinks import Sink, open_sink
from edgeosr.runtime.outputs.table import Table
from edgeosr.runtime.sources.opening import Source

_CSV = ".csv"
_SUFFIXES = (".jsonl", ".ndjson", ".json", _CSV, META, FRAMES_SUFFIX)


def _suffix(address: Address) -> str:
    return Path(address.place).suffix.lower()


def _checked_file(address: Address) -> Address:
    """With the one type of record that it holds, if it is of a kind that holds only one."""
    if (suffix := _suffix(address)) not in _SUFFIXES:
        raise InputError(f"{address.place}: a report file's name ends in {', '.join(_SUFFIXES)}; - is standard output")
    reports = address.reports or frozenset({"pulse"})
    if suffix == _CSV and len(reports) > 1:
        raise InputError(f"{address.text}: a table holds one type of record; give each type a file of its own")
    if suffix == META and reports != {"pulse"}:
        raise InputError(f"{address.text}: only pulses can be annotations; leave out reports=")
    return dataclasses.replace(address, reports=reports) if suffix in (_CSV, META) else address


def destinations_of(config: Config, source: Address) -> list[Address]:
    destinations = [parse_destination(text, config.mqtt) for text in config.outputs]
    roles = {Path(source.place).resolve(): "the input"} if source.kind == "file" else {}
    for each in destinations:
        if each.kind == "file":
            if (path := Path(each.place).resolve()) in roles:
                raise InputError(f"{each.text} is both {roles[path]} and an output; write the reports elsewhere")
            roles[path] = "another output"
    return [_checked_file(each) if each.kind == "file" else each for each in destinations]


def _rotation(config: Config, live: bool) -> Rotation:
    megabytes = LIVE_FILE_MB if live and config.file_mb is None else config.file_mb
    return Rotation(megabytes * 1e6 if megabytes else math.inf, deleting=live)


def _open_annotations(path: Path, config: Config, source: Source, stack: ExitStack) -> Sink:
    if os.path.lexists(path) and not source.live:
        raise in_the_way(path)
    if recording := source.recording:
        sink = Annotations(path, describe_recording(recording), recording.captures, Rotation(), stack)
    else:
        sink = Annotations(path, describe_stream(config.stated), [], _rotation(config, source.live), stack)
    # A run that fails before it has reported anything leaves nothing in the way of the next.
    undo = stack.enter_context(ExitStack())
    undo.callback(path.unlink, missing_ok=True)
    stack.callback(lambda: sink.used and undo.pop_all())
    if recording:
        place_samples(recording, path, undo)
    return sink


def _open_any(address: Address, config: Config, source: Source, links: SerialLinks, stack: ExitStack) -> Sink:
    if isinstance(address, BrokerAddress):
        from edgeosr.runtime.outputs.mqtt import Publisher

        return Publisher(address, config.sensor, source.live, stack)
    if address.kind != "file":
        return open_sink(address, links, stack)
    path, rotation = Path(address.place), _rotation(config, source.live)
    if _suffix(address) == META:
        return _open_annotations(path, config, source, stack)
    if _suffix(address) == _CSV:
        return Table(path, min(address.reports), rotation, stack)
    return (FramesFile if address.frames else LinesFile)(path, rotation, stack)


def _holdover(address: Address, state: State, config: Config) -> Holdover:
    topic = address.topic if isinstance(address, BrokerAddress) else ""
    identity = f"{address.kind} {address.place} {address.port} {topic} {sorted(address.reports)}"
    return Holdover(
        state.folder / "held" / f"{digest_of(identity.encode(errors='replace'))}.jsonl", config.hold_mb * 1e6
    )


def open_outputs(
    destinations: list[Address], config: Config, source: Source, state: State, links: SerialLinks, stack: ExitStack
) -> list[Output]:
    return [
        Output(
            each,
            _open_any(each, config, source, links, stack),
            lossless=not source.live,
            holdover=_holdover(each, state, config) if source.live else None,
            alone=len(destinations) == 1,
        )
        for each in destinations
    ]
