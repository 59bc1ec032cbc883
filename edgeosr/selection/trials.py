"""Testing and timing a backend, from raw samples to verdicts."""

import time

from msgspec.structs import replace

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import Precision
from edgeosr.dsp.inputs import CutPulses
from edgeosr.dsp.settings import StftView
from edgeosr.errors import InputError
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.backends.interface import MAX_PULSES
from edgeosr.recognition.backends.onnx_network import QUANTISES_HALF
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import NOT_FINITE, SelfTestFailure, self_test, vector_pulses
from edgeosr.selection.records import Trial

# A narrower precision must win by this much, so that noise in the timing never changes a machine's verdicts.
_WINNING_RATIO = {"cpu": 1.2, "tensorrt": 1.03}
_CPU_COPIES, _CPU_ROUNDS, _CPU_DOUBTFUL_ROUNDS = 4, 3, 30
_GPU_TIMING_S, _IDLE_S = 0.5, 0.2


def fastest(trials: list[Trial]) -> Trial | None:
    """Of those that passed. They are in order from the most precise."""
    best = None
    for trial in trials:
        if trial.pulses_per_s and (
            not best or trial.pulses_per_s > _WINNING_RATIO[trial.backend] * (best.pulses_per_s or 0)
        ):
            best = trial
    return best


def _tested(recogniser: Recogniser) -> Trial:
    name, precision = recogniser.backend.name, recogniser.backend.precision
    try:
        self_test(recogniser)
    except SelfTestFailure as failure:
        return Trial(name, precision, "not finite" if failure.cause == NOT_FINITE else "wrong", failure.cause)
    return Trial(name, precision, "passed")


def _seconds(recogniser: Recogniser, pulses: CutPulses) -> float:
    started = time.perf_counter()
    for _ in recogniser.recognise([pulses]):
        pass
    return time.perf_counter() - started


def try_on_cpu(bundle: Bundle, precisions: list[Precision]) -> list[Trial]:
    """They are timed in turns, so that other work on the machine slows all alike."""
    trials: dict[Precision, Trial] = {}
    passed = {}
    mixed = any(each.precision == "int8" and each.uses_half for each in bundle.manifest.comparisons)
    for precision in precisions:
        if precision == "int8" and mixed and not QUANTISES_HALF:
            trials[precision] = Trial("cpu", precision, "skipped", "it needs ONNX Runtime 1.30 or later")
            continue
        try:
            recogniser = Recogniser(bundle, backend=cpu_backend(bundle, precision))
        except InputError as error:
            trials[precision] = Trial("cpu", precision, "not built", str(error))
            continue
        trials[precision] = _tested(recogniser)
        if trials[precision].outcome == "passed":
            passed[precision] = recogniser
    pulses = vector_pulses(bundle.vectors, 1 if isinstance(bundle.manifest.front_end.view, StftView) else _CPU_COPIES)
    for done in range(1, _CPU_DOUBTFUL_ROUNDS + 1):
        for precision, recogniser in passed.items():
            pace = round(len(pulses.places) / _seconds(recogniser, pulses), 1)
            trials[precision] = replace(trials[precision], pulses_per_s=max(pace, trials[precision].pulses_per_s or 0))
        leader = fastest(list(trials.values()))
        if not leader or (done >= _CPU_ROUNDS and leader.precision == next(iter(passed))):
            break
    return list(trials.values())


def try_on_gpu(recogniser: Recogniser) -> Trial:
    """A board slows its clocks when idle, so a lone pulse is timed both in a run of others and after a pause."""
    trial = _tested(recogniser)
    if trial.outcome != "passed":
        return trial
    vectors = recogniser.bundle.vectors
    many = vector_pulses(vectors, MAX_PULSES // len(vectors["starts"]))
    one = CutPulses(many.values, many.format, many.places[:1])
    times: list[float] = []
    while sum(times) < _GPU_TIMING_S:
        times.append(_seconds(recogniser, many))
    busy, idle = sorted(_seconds(recogniser, one) for _ in range(9)), []
    for _ in range(3):
        time.sleep(_IDLE_S)
        idle.append(_seconds(recogniser, one))
    pace = round(len(many.places) / min(times), 1)
    return replace(
        trial, pulses_per_s=pace, busy_ms=round(1e3 * busy[4], 3), after_idle_ms=round(1e3 * sorted(idle)[1], 3)
    )
