"""From a bundle to the fastest recogniser that passes its test vectors here. What is learnt is kept."""

import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime
from filelock import FileLock

from edgeosr.bundle.file import Bundle
from edgeosr.bundle.manifest import PRECISIONS, Precision
from edgeosr.dsp.kernels.source import source_digest
from edgeosr.errors import InputError, StaleEngine
from edgeosr.files import read_document, write_json
from edgeosr.openset.thresholds import Thresholds
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.backends.gpu.identity import NoGpu
from edgeosr.recognition.backends.interface import Backend
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import SelfTestFailure, self_test
from edgeosr.selection.child import try_in_child
from edgeosr.selection.engines import Engines, digest
from edgeosr.selection.machine import Gpu, find_gpu, processor
from edgeosr.selection.records import Choice, Trial
from edgeosr.selection.trials import fastest, try_on_cpu

if TYPE_CHECKING:
    from edgeosr.recognition.backends.gpu.thread import GpuThread

log = logging.getLogger(__name__)

_BACKENDS = ("auto", "tensorrt", "cpu")


class Chooser:
    """Its recognisers share one GPU thread, and work until it is closed."""

    def __init__(self, backend: str | None, precision: str | None, cache: Path) -> None:
        self._backend, self._precision, self._cache = backend or "auto", precision, cache
        if self._backend not in _BACKENDS:
            raise InputError(f"there is no backend {backend}; use {', '.join(_BACKENDS)}")
        if precision not in (None, *PRECISIONS):
            raise InputError(f"there is no precision {precision}; use {', '.join(PRECISIONS)}")
        self._thread: GpuThread | None = None
        self._gpu: Gpu | None = None
        self._why_not_gpu = "the CPU was asked for"
        try:
            if self._backend != "cpu":
                self._gpu = find_gpu()
                Engines(cache, self._gpu).cubin()
        except NoGpu as absence:
            self._do_without_gpu(str(absence))
        except InputError as error:
            log.warning("%s", error)
            self._do_without_gpu("the kernels cannot be compiled")

    def __enter__(self) -> "Chooser":
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread:
            self._thread.close()

    def _do_without_gpu(self, reason: str) -> None:
        if self._backend == "tensorrt":
            raise InputError(f"the tensorrt backend cannot run: {reason}; `edgeosr doctor` says what to do")
        self._gpu, self._why_not_gpu = None, reason

    def last_choice(self, bundle: Bundle) -> Choice | None:
        """What was last found for this bundle, if this machine and its libraries have not changed since."""
        with contextlib.suppress(InputError, FileNotFoundError):
            return read_document(self._choice_path(bundle), Choice, "choice")
        return None

    def choose(self, bundle: Bundle, afresh: bool = False) -> Choice:
        """Raises InputError if nothing passes. A GPU that failed in every precision is tried again each time."""
        choice = None if afresh else self.last_choice(bundle)
        if not (choice and choice.chosen and choice.chosen.backend == ("tensorrt" if self._gpu else "cpu")):
            self._cache.mkdir(exist_ok=True)
            # Two at once would spoil each other's timings, and might not fit in memory.
            with FileLock(self._cache / "lock"):
                choice = self._try_all(bundle)
            write_json(self._choice_path(bundle), choice)
        if not choice.chosen:
            fix = "`edgeosr doctor` says what to do" if self._gpu else "export it again with this edgeosr"
            raise InputError(f"{bundle.id} cannot run here: {'; '.join(map(str, choice.trials))}; {fix}")
        return choice

    def open(self, bundle: Bundle, thresholds: Thresholds | None = None) -> tuple[Recogniser, Choice]:
        """A recogniser that has just passed its self-test. If what passed before no longer does, all is tried again."""
        try:
            return self.open_as_chosen(bundle, thresholds, self.choose(bundle))
        except (StaleEngine, SelfTestFailure) as error:
            log.warning("%s; trying each precision again", getattr(error, "cause", error))
            return self.open_as_chosen(bundle, thresholds, self.choose(bundle, afresh=True))

    def open_as_chosen(
        self, bundle: Bundle, thresholds: Thresholds | None, choice: Choice
    ) -> tuple[Recogniser, Choice]:
        assert choice.chosen
        recogniser = Recogniser(bundle, thresholds, self._load(bundle, choice.chosen))
        try:
            self_test(recogniser)
        except SelfTestFailure:
            recogniser.backend.close()
            raise
        return recogniser, choice

    def _load(self, bundle: Bundle, chosen: Trial) -> Backend:
        if chosen.backend == "cpu":
            return cpu_backend(bundle, chosen.precision)
        from edgeosr.recognition.backends.gpu.thread import GpuThread

        assert self._gpu
        self._thread = self._thread or GpuThread()
        return Engines(self._cache, self._gpu).load(self._thread, bundle, chosen.precision)

    def _choice_path(self, bundle: Bundle) -> Path:
        machine = (
            (self._gpu, source_digest()) if self._gpu else (self._why_not_gpu, processor(), onnxruntime.__version__)
        )
        return self._cache / f"choice-{digest(bundle.id, self._precision, machine)}.json"

    def _candidates(self, bundle: Bundle) -> list[Precision]:
        held = bundle.manifest.precisions
        if self._precision and self._precision not in held:
            raise InputError(
                f"{bundle.id} has no {self._precision} graph, only {', '.join(held)}; `edgeosr inspect` says why"
            )
        return [each for each in PRECISIONS if each in held and self._precision in (None, each)]

    def _try_all(self, bundle: Bundle) -> Choice:
        precisions, trials = self._candidates(bundle), []
        reason = "asked for" if self._precision else "the fastest that passed"
        if self._gpu:
            for precision in precisions:
                log.info("building and trying %s in %s; this can take minutes", bundle.id, precision)
                build_log = Engines(self._cache, self._gpu).plan_path(bundle, precision).with_suffix(".log")
                trials.append(try_in_child(bundle, precision, self._cache, build_log))
        chosen = fastest(trials)
        if not chosen and self._backend != "tensorrt":
            trials += try_on_cpu(bundle, precisions)
            chosen = fastest(trials)
            reason += f", and not on a GPU because {'no engine passed' if self._gpu else self._why_not_gpu}"
        for trial in trials:
            if chosen and trial.failed:
                log.warning("%s", trial)
        return Choice(bundle.id, str(self._gpu or processor()), trials, chosen, reason)
