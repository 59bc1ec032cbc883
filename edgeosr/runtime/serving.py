"""Wiring a daemon to its bundle, source, outputs and state, and running it to the end."""

import gc
import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from edgeosr.bundle.file import open_bundle
from edgeosr.errors import InputError
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.config import Config
from edgeosr.runtime.control import ControlServer
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.output import Output
from edgeosr.runtime.outputs.sinks import open_sink
from edgeosr.runtime.sources.opening import open_source
from edgeosr.runtime.state import State
from edgeosr.runtime.status import Status
from edgeosr.runtime.systemd import Systemd
from edgeosr.selection.chooser import Chooser

log = logging.getLogger(__name__)


def _summary(status: Status) -> str:
    counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in status.counters.items() if count]
    drops = [f"{output.dropped:,} reports dropped for {output.name}" for output in status.outputs if output.dropped]
    return ", ".join(counts + drops) or "nothing arrived"


def serve(config: Config) -> None:
    """Run until the input ends, or until SIGINT or SIGTERM."""
    address, destinations = parse_address(config.input), [parse_address(text) for text in config.outputs]
    stated = Stated(config.format, config.rate, config.frequency)
    for each in destinations:
        if each.kind == address.kind == "file" and Path(each.place).resolve() == Path(address.place).resolve():
            raise InputError(f"{each.text} is both the input and an output; write the reports elsewhere")
    state = State(config.state)
    bundle = open_bundle(config.bundle or state.bundle_name())
    counters, links = Counters(), SerialLinks()
    with ExitStack() as stack:
        # Until the daemon is ready, SIGTERM unwinds as Ctrl-C does, which ends a build and frees the GPU.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        chooser = stack.enter_context(Chooser(config.backend, config.precision, state.cache))
        stack.callback(links.close)
        source = open_source(address, stated, config.annotated, counters, links, stack)
        control = None
        if state.claim():
            stack.callback(state.release)
            control = ControlServer(state.folder)
            stack.callback(control.close)
        elif source.live:
            raise InputError(f"another daemon is using {state.folder}; stop it, or give this one its own --state")
        outputs = [Output(each, open_sink(each, links, stack), lossless=not source.live) for each in destinations]
        daemon = Daemon(Intake(source, counters), outputs, counters, config.sensor, state.next_boot())
        recogniser, choice = chooser.open(bundle, state.thresholds())
        daemon.begin_with(recogniser)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: daemon.stop()))
        gc.freeze()
        gc.enable()

        def reload() -> None:
            daemon.recogniser.use(state.thresholds())
            log.info("thresholds are now version %d", daemon.recogniser.thresholds.version)

        def follow_install() -> None:
            if config.bundle or (installed := open_bundle(state.bundle_name())).id == daemon.recogniser.bundle.id:
                return
            successor, choice = chooser.open(installed, state.thresholds())
            daemon.switch_to(successor)
            state.note_bundle(installed.calibrated(successor.backend.precision))
            log.info("switched to %s on %s", installed.id, choice)

        if control:
            state.note_bundle(bundle.calibrated(recogniser.backend.precision))
            control.start(daemon.status, {"reload": reload, "switch": follow_install})
        log.info("ready: reading %s with %s on %s", source.name, bundle.id, choice)
        systemd = stack.enter_context(closing(Systemd()))
        systemd.ready()
        try:
            daemon.run(config.heartbeat_s, systemd.alive)
        finally:
            status = msgspec.structs.replace(daemon.status(), running=False)
            if control:
                state.note_status(status)
        log.info("finished: %s", _summary(status))
