"""Whether the bundle in force runs, and what its trials show."""

import re
from collections.abc import Iterator

import msgspec

from edgeosr.board.doctor.findings import Finding, last_words, probe
from edgeosr.board.host import Host
from edgeosr.runtime.config import Config
from edgeosr.selection.records import Choice, Outcome, Trial

_REINSTALL = "run `edgeosr install` with the bundle again"
_WRONG_CONTEXT = re.compile(r"context stack was not empty|invalid (device )?context|invalid resource handle")
_CONTEXT_FIX = (
    "something else in this Python makes a CUDA context, as pycuda.autoinit does: take it out of sitecustomize "
    "and of any program that imports edgeosr"
)
_SLOW_AFTER_IDLE = 2.0


def _trial_fix(trial: Trial, host: Host) -> str:
    fixes: dict[Outcome, str] = {
        "killed": f"{host.available_mb:,} MB are free now: stop the desktop and other programs, add swap, or export "
        f"for a target with a smaller workspace_mb; then {_REINSTALL}",
        "not built": "this TensorRT cannot build that graph, so another precision must serve; send us the log",
        "not finite": "its arithmetic overflows here, so it is not used; export with --calibration SITE_RECORDINGS",
        "wrong": "it computes otherwise than the machine that exported it, so it is not used; send us this report",
        "crashed": _CONTEXT_FIX
        if _WRONG_CONTEXT.search(trial.detail)
        else f"{_REINSTALL}; if it recurs, send us the log",
    }
    return fixes[trial.outcome]


def judge_trials(choice: Choice, host: Host) -> Iterator[Finding]:
    for trial in choice.trials:
        if trial.failed:
            spared = choice.chosen and choice.chosen.backend == trial.backend
            yield Finding(trial.precision, "warning" if spared else "failure", str(trial), _trial_fix(trial, host))
    paces = {
        each.precision: each.pulses_per_s for each in choice.trials if each.backend == "tensorrt" and each.pulses_per_s
    }
    if {"int8", "fp16"} <= paces.keys() and paces["int8"] < paces["fp16"]:
        found = f"INT8 is slower than FP16 here: {paces['int8']:,.0f} against {paces['fp16']:,.0f} pulses/s"
        yield Finding("int8", "note", found, "nothing: that is usual for small networks, and the faster is used")
    if (chosen := choice.chosen) and chosen.busy_ms and chosen.after_idle_ms:
        found = f"a pulse takes {chosen.busy_ms:.2f} ms when busy and {chosen.after_idle_ms:.2f} ms after idling"
        found += f", in power mode {host.power_mode}" if host.power_mode else ""
        if chosen.after_idle_ms > _SLOW_AFTER_IDLE * chosen.busy_ms:
            yield Finding(
                "latency",
                "warning",
                found,
                "the clocks fall when idle: `sudo jetson_clocks` holds them up, for more power",
            )
        else:
            yield Finding("latency", "ok", found)


def check_engines(config: Config, host: Host) -> tuple[Choice | None, list[Finding]]:
    done = probe("-m", f"{__package__}.exercise", msgspec.json.encode(config).decode())
    choice = msgspec.json.decode(done.stdout.partition("\n")[0] or "null", type=Choice | None)
    if _WRONG_CONTEXT.search(done.stderr):
        finding = Finding("context", "failure", last_words(done), _CONTEXT_FIX)
    elif "StaleEngine" in done.stderr:
        finding = Finding(
            "engine", "warning", last_words(done), f"the next start builds it again; to do it now, {_REINSTALL}"
        )
    elif done.returncode:
        finding = Finding("bundle", "failure", last_words(done), f"put right any other failure here, then {_REINSTALL}")
    elif not choice:
        found = "it has not been tried on this machine as it now is; an engine suits one TensorRT and one GPU only"
        finding = Finding(
            "bundle",
            "warning",
            found,
            "the next start tries it, which on a GPU takes minutes; `edgeosr install` does it now",
        )
    else:
        finding = Finding("bundle", "ok" if choice.chosen else "failure", f"{choice.bundle} runs on {choice}")
    return choice, [finding, *(judge_trials(choice, host) if choice else ())]
