"""The whole GPU backend on the stand-in, and the stand-in's own strictness."""

import contextlib
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import stand_in
from helpers import as_chunk, chirp, chirp_train, noise, wait_for, with_pulses
from msgspec.structs import replace

from edgeosr.bundle.file import open_bundle
from edgeosr.dsp.formats import COMPLEX_FLOAT
from edgeosr.dsp.inputs import CutPulses, annotated_places
from edgeosr.dsp.kernels.source import PARAMETERS
from edgeosr.errors import GpuFault
from edgeosr.recognition.backends.cpu import cpu_backend
from edgeosr.recognition.backends.gpu.ring_space import Held, RingSpace
from edgeosr.recognition.recogniser import Recogniser
from edgeosr.recognition.self_test import SelfTestFailure, self_test, vector_pulses

stand_in.load()

from pycuda import driver

from edgeosr.recognition.backends.gpu import memory, network, stages
from edgeosr.recognition.backends.gpu.backend import engine_batch, gpu_backend
from edgeosr.recognition.backends.gpu.building import build_engine
from edgeosr.recognition.backends.gpu.thread import GpuThread

RADAR = open_bundle("radar")


@pytest.fixture
def gpu():
    with contextlib.closing(GpuThread()) as thread:
        yield thread
    assert stand_in.count("live") == 0


def on_gpu(gpu, bundle=RADAR, precision="fp32", mapped=True):
    manifest = bundle.manifest
    sizes = manifest.front_end.view.shape, engine_batch(manifest), 64
    plan = gpu.call(lambda: build_engine(bundle.graphs[precision], *sizes, b"another machine's timings")).plan
    backend = gpu_backend(gpu, manifest, precision, stand_in.cubin_path().read_bytes(), plan, mapped)
    return Recogniser(bundle, backend=backend)


def scores(recogniser, inputs):
    return np.concatenate([batch.scores for batch in recogniser.recognise(inputs)])


@pytest.mark.parametrize(("precision", "mapped"), [("fp32", True), ("fp16", False), ("int8", True)])
def test_each_precision_passes_its_test_vectors_and_gives_the_cpus_verdicts(gpu, precision, mapped):
    recogniser = on_gpu(gpu, RADAR, precision, mapped)
    self_test(recogniser)
    (ours,) = recogniser.recognise([as_chunk(chirp_train())])
    (theirs,) = Recogniser(RADAR, backend=cpu_backend(RADAR, precision)).recognise([as_chunk(chirp_train())])
    assert ours.pulses["sample"].tolist() == theirs.pulses["sample"].tolist()
    assert ours.nearest.tolist() == theirs.nearest.tolist() == [RADAR.manifest.labels.index("LFM")] * 20


def test_nothing_is_allocated_after_the_start_and_no_tile_crosses_to_the_host(gpu):
    recogniser, pulses = on_gpu(gpu, mapped=False), vector_pulses(RADAR.vectors, 3)
    before = {name: stand_in.count(name) for name in ("allocations", "bytes to host", "bytes to device")}
    (verdicts,) = recogniser.recognise([pulses])
    grown = {name: stand_in.count(name) - count for name, count in before.items()}
    assert grown["allocations"] == 0
    outputs = verdicts.embeddings.nbytes + 2 * 4 * len(verdicts.pulses) * len(RADAR.manifest.labels)
    assert outputs < grown["bytes to host"] < outputs + 100 * len(verdicts.pulses)
    assert grown["bytes to device"] < pulses.values.nbytes + 200 * len(verdicts.pulses)


def test_a_batch_larger_than_the_engine_takes_several_runs(gpu):
    manifest = replace(RADAR.manifest, target=replace(RADAR.manifest.target, max_batch=64))
    pulses = vector_pulses(RADAR.vectors, 8)
    ours = scores(on_gpu(gpu, dataclasses.replace(RADAR, manifest=manifest)), [pulses])
    assert ours == pytest.approx(scores(Recogniser(RADAR), [pulses]), abs=0.05)


def test_a_pulse_with_no_energy_is_never_known(gpu):
    places = annotated_places(np.array([100]), np.array([300]), 0, 500, 1.0)
    (verdicts,) = on_gpu(gpu).recognise([CutPulses(np.zeros(1000, np.float32), COMPLEX_FLOAT, places)])
    assert (np.isnan(verdicts.scores).tolist(), verdicts.known.tolist()) == ([True], [False])


def test_samples_survive_going_round_the_ring_while_a_slow_stage_holds_them(gpu):
    """Twelve times 3.2 MB pass through 32 MB. The judge starts only when the cutter has been made to wait."""
    recogniser, places = on_gpu(gpu), annotated_places(np.array([1000, 398_000]), np.array([600, 600]), 0, 400_000, 1.0)
    chirps = [chirp(600, 0.1, 15, sweep=20 + 9 * seed) for seed in range(12)]
    streams = [with_pulses(noise(400_000, seed), (1000, each), (398_000, each)) for seed, each in enumerate(chirps)]
    inputs, batches = [CutPulses(each.view(np.float32), COMPLEX_FLOAT, places) for each in streams], []
    cutting = threading.Thread(target=lambda: batches.extend(recogniser.cutter.cut_all(inputs)), daemon=True)
    cutting.start()
    wait_for(lambda: len(batches) >= 10)
    cutting.join(0.3)
    assert len(batches) == 10
    ours = [
        recogniser.judge(recogniser.infer(wait_for(lambda at=index: batches[at : at + 1])[0])).scores
        for index in range(12)
    ]
    assert np.concatenate(ours) == pytest.approx(scores(Recogniser(RADAR), inputs), abs=0.05)


def test_a_handle_that_is_dropped_frees_its_samples():
    space = RingSpace(100)
    held = Held(space, space.claim(60), ())
    with ThreadPoolExecutor(1) as pool:
        claim = pool.submit(space.claim, 41)
        with pytest.raises(TimeoutError):
            claim.result(0.1)
        del held
        assert claim.result(10) == 60


def test_one_stage_queues_its_work_while_another_waits(gpu):
    recogniser, pulses = on_gpu(gpu, mapped=False), vector_pulses(RADAR.vectors)
    (batch,) = recogniser.cutter.cut_all([pulses])
    gate, before = threading.Event(), stand_in.count("overlaps")
    with ThreadPoolExecutor(3) as pool:
        pool.submit(gpu.call, gate.wait)
        pool.submit(recogniser.infer, batch)
        pool.submit(recogniser.backend.front_end.hold, pulses.values, pulses.format, 0)
        threading.Timer(0.3, gate.set).start()
    assert stand_in.count("overlaps") > before


def test_the_stand_in_refuses_other_threads(gpu):
    stream = gpu.make(lambda: type("Holder", (), {})())
    gpu.call(lambda: setattr(stream, "stream", driver.Stream()))
    with pytest.raises(driver.Error, match="does not have the context"):
        stream.stream.synchronize()
    with pytest.raises(AssertionError, match="without the context"):
        build_engine(RADAR.graphs["fp32"], (2, 384), 64, 64, b"")
    with pytest.raises(GpuFault, match="another thread has the context"):
        GpuThread()


def _wrong_shape(patch):
    real = network._Engine.__init__
    patch.setattr(network._Engine, "__init__", lambda self, plan, shape, *rest: real(self, plan, shape[::-1], *rest))


def _wrong_parameter_type(patch):
    patch.setitem(PARAMETERS, "baseband_view", PARAMETERS["baseband_view"][:-1] + "q")


def _host_address(patch):
    patch.setattr(stages.driver, "to_device", lambda array: array.ctypes.data)


def _small_input(patch):
    patch.setattr(network.math, "prod", lambda shape, real=network.math.prod: 8 if shape == (2, 384) else real(shape))


def _pageable_memory(patch):
    patch.setattr(memory.driver, "pagelocked_empty", lambda size, dtype, mem_flags=0: np.empty(size, dtype))


def _no_waiting(patch):
    patch.setattr(network._Engine, "run", lambda *arguments, real=network._Engine.run: _without_waits(real(*arguments)))


def _without_waits(job):
    yield from ()
    try:
        while True:
            next(job)
    except StopIteration as end:
        return end.value


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        (_wrong_shape, "could not take its largest batch"),
        (_wrong_parameter_type, "parameters are not the kernel's"),
        (_host_address, "not to the device's memory"),
        (_small_input, "could not run the engine"),
        (_pageable_memory, "pinned memory"),
        (_no_waiting, "not finite"),
    ],
)
def test_the_stand_in_catches_a_planted_fault(gpu, monkeypatch, plant, named):
    plant(monkeypatch)
    with pytest.raises((GpuFault, SelfTestFailure), match=named):
        self_test(on_gpu(gpu, mapped=False))
