"""Remote control over a serial line that is slow and loses frames, and over UDP."""

import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from helpers import daemon, edgeosr, json_of, records
from msgspec.structs import replace
from qualifying.tables import table
from slow_line import SlowLine

from edgeosr.dsp.formats import sample_format
from edgeosr.field.keys import public_path, usual_key_path
from edgeosr.runtime.address import parse_address
from edgeosr.runtime.listener import Listener
from edgeosr.runtime.simulated_inputs import Simulation
from edgeosr.runtime.stand_in import send
from edgeosr.signals.recipe import load_recipe

from .updates import ANY_PORT, QUIET, feed

_BAUD, _LOSS = 115_200, 0.01
# A quarter more than the line can carry.
_PULSES_PER_S = 130


def slow_line(scale: float) -> str:
    edgeosr("keys", "create")
    edgeosr("keys", "install", public_path(usual_key_path()), "--state", "state")
    for name in ("radar", "lpi11-d1"):
        edgeosr("sign", name)
    pull = ("pull", "--newest", round(100 * scale), "--out", "pulled")
    steps, rows = (("thresholds", "set", "--false-reject", 0.05), pull, ("push", "lpi11-d1.eosr")), []
    with SlowLine(_BAUD, _LOSS) as line:
        output = f"{line.sensor}&encoding=frames"
        with daemon(
            "--input", ANY_PORT, "--output", output, "--control", ANY_PORT, "--sensor", "mast", **QUIET
        ) as running:
            feeder = feed(running.input, 600 * _PULSES_PER_S, _PULSES_PER_S / 2500)
            try:
                running.wait_for_pulses(5 * _PULSES_PER_S)
                for step in steps:
                    Path("reports.jsonl").write_text("")
                    before, lost, started = list(line.carried), line.lost, time.perf_counter()
                    edgeosr(*step, "--to", line.operator, "--sensor", "mast", "--reports", "reports.jsonl", seconds=600)
                    took_s, reports = time.perf_counter() - started, len(records(Path("reports.jsonl").read_text()))
                    used = (
                        f"{(now - then) / took_s / (_BAUD / 10):.0%}"
                        for now, then in zip(line.carried, before, strict=True)
                    )
                    rows.append(
                        [f"`{step[0]}`, serial", f"{took_s:.1f}", line.lost - lost, *used, f"{reports / took_s:.0f}"]
                    )
                remote = "--to", running.status().control[0], "--sensor", "mast"
                shown = json_of("status", *remote)
                assert (shown["thresholds"], shown["bundle"].partition("@")[0]) == (1, "lpi11-d1")
                for step in (*steps[:2], ("push", "radar.eosr")):
                    started = time.perf_counter()
                    edgeosr(*step, *remote)
                    rows.append([f"`{step[0]}`, UDP", f"{time.perf_counter() - started:.1f}", *"----"])
            finally:
                feeder.kill()
                feeder.wait()
    sizes = (Path(name).stat().st_size / 1e6 for name in ("pulled.sigmf-data", "lpi11-d1.eosr", "radar.eosr"))
    title = "Remote control: a pull of {:.2f} MB, and a push of {:.1f} MB (serial) or {:.1f} MB (UDP)".format(*sizes)
    return table(title, ["Command", "Seconds", "Frames lost", "Line in use, up", "Down", "Reports a second"], rows)


def new_emitter(scale: float) -> str:
    """From a newcomer's first pulse leaving the receiver to its event, and its summary, leaving the line."""
    recipe, kind, rows = load_recipe("trains"), sample_format("ci16_le"), []
    # The busiest radar gives 2,500 pulses a second, and each newcomer sends its own at 100.
    busy = replace(recipe.emitters[0], interval_s=4e-4, missed=0)
    pulse, _ = next(Simulation(replace(recipe, emitters=recipe.emitters[-1:]), kind, 0).cut_pulses())
    count = round(20 * scale)
    for encoding in ("json", "frames"):
        began, waits = {}, {"event": {}, "emitter": {}}
        with SlowLine(_BAUD, 0) as line, ExitStack() as stack:
            ear = Listener(parse_address(f"{line.operator}&encoding={encoding}"), stack)
            output = f"{line.sensor}&encoding={encoding}"
            running = stack.enter_context(daemon("--input", ANY_PORT, "--output", output, state=encoding, **QUIET))

            def inputs(began=began):
                samples = round((count + 2) * recipe.sample_rate)
                for batch, _ in Simulation(replace(recipe, emitters=(busy,)), kind, 0, samples).cut_pulses():
                    yield batch
                    second, part = divmod(batch.places["sample"][-1] / recipe.sample_rate, 1)
                    if 1 <= second <= count and int(part * 100) != int((part - 16 * busy.interval_s) * 100):
                        place = pulse.places[[int(part * 100) % len(pulse.places)]]
                        place["sample"], place["frequency"] = batch.places["sample"][-1], 1e8 * second
                        began.setdefault(second, time.perf_counter())
                        yield dataclasses.replace(pulse, places=place)

            sending = stack.enter_context(ThreadPoolExecutor(1)).submit(
                send, inputs(), parse_address(running.input), True, 1
            )
            for heard in ear.batches():
                for each in heard:
                    if each["type"] == "emitter" and (second := round(each["frequency_hz"] / 1e8)) in began:
                        waits["emitter"].setdefault(second, time.perf_counter() - began[second])
                    elif each.get("event") == "new_emitter" and began:
                        waits["event"].setdefault(max(began), time.perf_counter() - began[max(began)])
                if sending.done():
                    break
            (status,) = running.status().outputs
        times = (f"{np.median(list(each.values())):.2f}; {max(each.values()):.2f}" for each in waits.values())
        rows.append([encoding, f"{len(waits['event'])} of {count}", *times, f"{status.sent:,}", f"{status.dropped:,}"])
    header = ["Encoding", "Newcomers told", "Event, s: median; longest", "Summary", "Records sent", "Left out"]
    return table("A new emitter, at 115,200 baud beside 2,500 pulses a second", header, rows)
