"""A simulated receiver feeding a real daemon, in a process of its own, over loopback."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edgeosr.dsp.inputs import Chunk
from edgeosr.errors import InputError
from edgeosr.evaluation.outcomes import Outcomes, Truth, compare, from_reports
from edgeosr.field.state import State
from edgeosr.runtime.address import LOOPBACK, parse_address
from edgeosr.runtime.control.local import daemon_status
from edgeosr.runtime.listener import Listener
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.runtime.stand_in import send
from edgeosr.wire.emitters import Emitter


class Rehearsal:
    """Everything that it starts ends with `stack`. With `web`, `page` is the address of the live page."""

    def __init__(self, simulation: Simulation, bundle: str, web: bool, stack: ExitStack) -> None:
        self._simulation = simulation
        self._truth: list[tuple[int, int, str, float]] = []
        self._reports: list[dict[str, Any]] = []
        self.emitters: dict[int, Emitter] = {}
        self._stopping = False
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        State().lend_cache(folder)
        self._log = folder / "log"
        self._listener = Listener(parse_address(f"udp://{LOOPBACK}:0"), stack)
        command = [sys.executable, "-m", "edgeosr", "run", "--bundle", bundle, "--state", str(folder)]
        command += ["--input", f"udp://{LOOPBACK}:0", "--output", f"udp://{LOOPBACK}:{self._listener.port}"]
        command += ["--web", "0", "--sensor", "demo"] if web else []
        self._daemon = stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(self._log.open("w"))))
        stack.callback(self._daemon.terminate)
        # A first start on a slow machine can compile for minutes.
        while not (status := daemon_status(folder, wait_s=None)):
            self._check_daemon()
            time.sleep(0.05)
        self.page = status.web
        sender = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(self.stop)
        self._sending = sender.submit(send, self._chunks(), parse_address(status.input), framed=True, speed=1)

    def _check_daemon(self) -> None:
        if self._daemon.poll():
            raise InputError(f"the daemon failed: {self._log.read_text().strip()}")

    def _chunks(self) -> Iterator[Chunk]:
        for chunk, placed in self._simulation.chunks():
            if self._stopping:
                return
            self._truth += [(each.start, each.end - each.start, each.pulse.label, each.pulse.snr_db) for each in placed]
            yield chunk

    def stop(self) -> None:
        self._stopping = True

    def reports(self) -> Iterator[list[dict[str, Any]]]:
        """Pulse reports as they arrive, until the simulation is over and the daemon has ended."""
        ended = told = False
        for records in self._listener.batches():
            pulses = [record for record in records if record["type"] == "pulse"]
            self._reports += pulses
            self.emitters |= {
                each["id"]: msgspec.convert(each, Emitter) for each in records if each["type"] == "emitter"
            }
            yield pulses
            if ended and not records:
                return
            if self._sending.done() and not told:
                self._sending.result()
                self._daemon.terminate()
                told = True
            self._check_daemon()
            ended = self._daemon.returncode is not None

    def outcomes(self, classes: list[str]) -> Outcomes:
        starts, counts, labels, snr_db = ([row[column] for row in self._truth] for column in range(4))
        truth = Truth(np.array(starts, int), np.array(counts, int), [str(label) for label in labels], np.array(snr_db))
        return compare(truth, from_reports(self._reports, classes), classes)
