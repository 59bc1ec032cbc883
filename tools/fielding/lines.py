"""Remote control over a serial line that is slow and loses frames, and over UDP."""

import time
from pathlib import Path

from helpers import daemon, edgeosr, json_of, records
from qualifying.tables import table
from slow_line import SlowLine

from edgeosr.field.keys import public_path, usual_key_path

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
