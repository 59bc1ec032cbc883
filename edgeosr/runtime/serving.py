"""Wiring a daemon to its bundle, source, outputs and state, and running it to the end."""

import contextlib
import gc
import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from edgeosr.bundle.file import Bundle, open_bundle, shipped_bundles
from edgeosr.errors import InputError
from edgeosr.field import installing
from edgeosr.field.desk import Desk
from edgeosr.field.keys import Keyring
from edgeosr.field.signing import check_signed
from edgeosr.field.state import State
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.config import Config
from edgeosr.runtime.control.gate import Gate
from edgeosr.runtime.control.listening import Listeners
from edgeosr.runtime.control.local import LocalServer
from edgeosr.runtime.counters import Counters
from edgeosr.runtime.daemon import Daemon
from edgeosr.runtime.emitter_memory import EmitterMemory
from edgeosr.runtime.intake import Intake
from edgeosr.runtime.keeper import Keeper
from edgeosr.runtime.links import SerialLinks
from edgeosr.runtime.outputs.opening import destinations_of, open_outputs
from edgeosr.runtime.running_host import RunningHost
from edgeosr.runtime.sources.opening import open_source
from edgeosr.runtime.sources.retuning import recall_tuning
from edgeosr.runtime.systemd import Systemd
from edgeosr.selection.chooser import Chooser
from edgeosr.tracking.tracker import Tracker
from edgeosr.wire.status import Status

if TYPE_CHECKING:
    from edgeosr.runtime.web.server import WebServer

log = logging.getLogger(__name__)


def _summary(status: Status) -> str:
    counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in status.counters.items() if count]
    drops = [f"{output.dropped:,} reports dropped for {output.name}" for output in status.outputs if output.dropped]
    return ", ".join(counts + drops) or "nothing arrived"


def _named_bundle(name: str, state: State) -> tuple[Bundle, str]:
    """And a name that finds it from any folder. The shipped ones are part of the program, and need no signature."""
    bundle = open_bundle(name)
    if name in shipped_bundles():
        return bundle, name
    check_signed(bundle, Keyring(state.folder))
    return bundle, str(Path(name).resolve())


def _claim(state: State, live: bool, stack: ExitStack) -> tuple[LocalServer | None, int]:
    """The folder's socket, unless another daemon has it; and the number of this start."""
    with state.writing():
        if state.claim():
            stack.callback(state.release)
            return stack.enter_context(closing(LocalServer(state.folder))), state.next_boot()
        if live:
            raise InputError(f"another daemon is using {state.folder}; stop it, or give this one its own --state")
        return None, state.next_boot()


@contextlib.contextmanager
def _bundle_on_trial(state: State) -> Iterator[None]:
    """A fault while a new bundle is on trial gives it up, so that the next start is on the one before."""
    try:
        yield
    except (InputError, OSError):  # Those are the input's or an output's.
        installing.end_trial(state)
        raise
    except Exception as error:
        installing.revert(state, f"the daemon failed: {error}")
        raise
    installing.end_trial(state)


def _take_web_port(address: str | int, stack: ExitStack) -> "WebServer":
    from edgeosr.runtime.web.server import WebServer

    return stack.enter_context(closing(WebServer(str(address))))


def _serve_page(web: "WebServer", state: State, daemon: Daemon) -> None:
    from edgeosr.runtime.web.site import Site

    site = Site(state, daemon)
    daemon.web, daemon.watch = web.url, site.watch.see
    web.start(site.answer)
    log.info("the live page is at %s", web.url)
    if not web.is_private:
        log.warning("the page has no login, so anyone who can reach that address can read it")


def serve(config: Config) -> None:
    """Run until the input ends, or until SIGINT or SIGTERM."""
    address = parse_address(config.input)
    destinations = destinations_of(config, address)
    state = State(config.state)
    bundle, named = _named_bundle(config.bundle, state) if config.bundle else (None, None)
    counters, links = Counters(), SerialLinks()
    with ExitStack() as stack:
        # Until the daemon is ready, SIGTERM unwinds as Ctrl-C does, which ends a build and frees the GPU.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        chooser = stack.enter_context(Chooser(config.backend, config.precision, state.cache))
        stack.callback(links.close)
        web = None if config.web is None else _take_web_port(config.web, stack)
        listeners = Listeners(counters, stack)
        source = open_source(
            address, config.stated, config.annotated, counters, links, listeners.take_from_input, stack
        )
        server, boot = _claim(state, source.live, stack)
        if server:
            listeners.open(address, bool(config.format), destinations, list(map(parse_address, config.controls)), links)
        outputs = open_outputs(destinations, config, source, state, links, stack)
        memory = EmitterMemory(state, source.live, kept=bool(server))
        stack.callback(memory.save)
        recall_tuning(source, state)
        daemon = Daemon(
            Intake(source, counters), outputs, counters, config.sensor, boot, Tracker(memory.roster, source.live)
        )
        host = RunningHost(state, daemon, chooser, pinned=bool(bundle))
        follows_installs = bool(server and not bundle)
        if follows_installs:
            choice = installing.start_installed(state, host.begin_with)
            stack.enter_context(_bundle_on_trial(state))
            daemon.standing_warning = state.installs().reverted
        else:
            choice = host.begin_with(bundle or open_bundle(state.bundle_name()))
        desk, systemd = Desk(state, host), stack.enter_context(closing(Systemd()))
        if server:
            state.note_named_bundle(named)
            if config.keep_mb:
                daemon.keeper = Keeper(state, config.keep_mb * 1e6, boot, counters, lossless=not source.live)
            gate = Gate(config.sensor, desk, counters)
            daemon.control = {name: partial(work, gate) for name, work in listeners.workers.items()}
            if daemon.control and not desk.keyring.ids and config.controls:
                log.warning("remote control is off until a key is installed; see `edgeosr keys --help`")
        if web:
            _serve_page(web, state, daemon)
        if server:
            server.start(desk.do)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: daemon.stop()))
        gc.freeze()
        gc.enable()

        def alive() -> None:
            systemd.alive()
            memory.save_if_due()
            # Not during a command, which may be installing the next bundle.
            if follows_installs and host.has_just_proved_itself() and desk.turn.acquire(blocking=False):
                with contextlib.suppress(OSError), ExitStack() as turn:
                    turn.callback(desk.turn.release)
                    host.end_trial()
                    installing.end_trial(state)

        log.info("ready: reading %s with %s on %s", source.name, daemon.recogniser.bundle.id, choice)
        systemd.ready()
        try:
            daemon.run(config.heartbeat_s, alive)
        finally:
            status = msgspec.structs.replace(daemon.status(), running=False)
            # On a full disk the log still has the counts, and the error that ended the daemon is not hidden.
            with contextlib.suppress(OSError):
                if server:
                    state.note_status(status)
        log.info("finished: %s", _summary(status))
