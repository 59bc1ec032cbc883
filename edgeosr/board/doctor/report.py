"""Every check, in one report."""

from pathlib import Path

from msgspec import Struct

from edgeosr.board.doctor.engines import check_engines
from edgeosr.board.doctor.findings import Finding
from edgeosr.board.doctor.libraries import check_libraries
from edgeosr.board.doctor.ports import check_port, usual_ports
from edgeosr.board.host import Host, read_host
from edgeosr.errors import InputError
from edgeosr.field.state import State
from edgeosr.runtime.address import ENOUGH_BUFFER, parse_address
from edgeosr.runtime.config import Config
from edgeosr.runtime.control.local import daemon_status
from edgeosr.runtime.outputs.broker_address import parse_destination
from edgeosr.selection.records import Choice
from edgeosr.wire.status import Status

_LOG_LINES = 40


class Report(Struct, frozen=True):
    """`logs` has the end of the log of each trial that failed, so that this alone is enough to send."""

    host: Host
    findings: list[Finding]
    choice: Choice | None
    daemon: Status | None
    logs: dict[str, list[str]]


def _check_socket_buffer(limit: int | None) -> Finding:
    if limit is None or limit >= ENOUGH_BUFFER:
        return Finding("udp", "ok", f"net.core.rmem_max is {limit or 'hidden'}")
    found = f"net.core.rmem_max is only {limit}, so a fast stream will lose datagrams"
    return Finding("udp", "warning", found, f"sudo sysctl -w net.core.rmem_max={ENOUGH_BUFFER}")


def examine(config: Config, ports: list[str], root: Path = Path("/")) -> Report:
    host, state = read_host(root), State(config.state)
    choice, of_engines = check_engines(config, host)
    findings = [*check_libraries(host, root), *of_engines, _check_socket_buffer(host.socket_buffer_limit)]
    try:
        daemon = daemon_status(state.folder, wait_s=5)
    except (InputError, OSError) as error:
        daemon = None
        findings.append(
            Finding("daemon", "warning", str(error), "it may be building engines, or belong to another user")
        )
    addresses = [parse_address(text) for text in (config.input, *config.controls) if text]
    addresses += [parse_destination(text, config.mqtt) for text in config.outputs]
    needed = [*ports, *(each.place for each in addresses if each.kind == "serial")]
    findings += [
        check_port(port, daemon.pid if daemon else None, bool(needed))
        for port in dict.fromkeys(needed or usual_ports())
    ]
    failed = [Path(each.log) for each in (choice.trials if choice else ()) if each.log and each.failed]
    logs = {path.name: path.read_text(errors="replace").splitlines()[-_LOG_LINES:] for path in failed if path.exists()}
    return Report(host, findings, choice, daemon, logs)
