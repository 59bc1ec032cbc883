"""The CUDA front end against the CPU's, on inputs that reach every branch of every kernel.

The same cases run on the stand-in in the tests, and on a real GPU in tools/gpu_check.py.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeosr.dsp.formats import sample_format
from edgeosr.dsp.inputs import Chunk, CutPulses, Input, annotated_places
from edgeosr.dsp.scene import Scene
from edgeosr.dsp.settings import Detection, Expected, FrontEnd, KeyingView, PulseView, StftView
from edgeosr.dsp.views import Tiles
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.backends.interface import FrontEndBackend
from edgeosr.recognition.cutter import Cutter
from edgeosr.signals.pulses import phasor
from edgeosr.signals.receiver import white_noise
from edgeosr.signals.recipe import load_recipe
from edgeosr.signals.scenes import random_pulses, scenes

if TYPE_CHECKING:
    from edgeosr.recognition.backends.gpu.thread import GpuThread

_PULSE = FrontEnd(PulseView(384))
_KEYING = FrontEnd(KeyingView(10e-6, 4, length=96, max_tiles=6), Detection(max_gap_s=1e-3))
# The most that one pulse may differ by. Frequencies are shares of the rate, and tiles have an RMS of about 1.
_TOLERANCES = {"sample": 0, "samples": 0, "flags": 0, "frequency_hz": 1e-6, "bandwidth_hz": 1e-3, "snr_db": 0.01}
_TOLERANCES |= {"power_dbfs": 0.01, "tiles": 0.01}
# Where two edges or two bands are equally likely, rounding decides.
_TIED_SHARE = 0.01
_BAND_POWER_ERROR = 1e-4


class Case(NamedTuple):
    name: str
    settings: FrontEnd
    inputs: list[Input]


class Agreement(NamedTuple):
    """`differing` counts, for each thing measured, the pulses in which it is past its tolerance."""

    case: str
    pulses: int
    differing: dict[str, int]
    band_power_error: float
    median_tile_error: float

    @property
    def holds(self) -> bool:
        few = max(self.differing.values(), default=0) <= _TIED_SHARE * self.pulses
        return bool(self.pulses) and few and self.band_power_error < _BAND_POWER_ERROR


def _given(scene: Scene, name: str = "cf32_le", exact: bool = True, noise: float = np.nan) -> CutPulses:
    places = annotated_places(scene.starts, scene.counts, 0, len(scene.samples), 1e6)
    places["exact"], places["noise"] = exact, noise
    return CutPulses(sample_format(name).from_float(scene.samples), sample_format(name), places)


def _stream(scene: Scene, name: str, rng: np.random.Generator) -> list[Input]:
    wire, starts = sample_format(name), [0, *np.sort(rng.integers(len(scene.samples), size=3))]
    parts = np.split(scene.samples, starts[1:])
    return [Chunk(wire.from_float(part), wire, int(start), 1e6) for start, part in zip(starts, parts, strict=True)]


def _simulated(recipe_name: str, pulses: int, rng: np.random.Generator) -> Iterator[Scene]:
    recipe = load_recipe(recipe_name)
    return scenes(recipe, itertools.islice(random_pulses(recipe, rng), pulses), rng)


def _chirps(counts: list[int], rng: np.random.Generator, keyed: bool = False) -> Scene:
    quiet = 3000 if keyed else 1200
    starts = np.cumsum(np.add(counts, quiet)) - counts
    samples = white_noise(int(starts[-1]) + counts[-1] + quiet, 1e-4, rng)
    for start, count in zip(starts, counts, strict=True):
        n = np.arange(count)
        marks = np.repeat(rng.random(count // 60 + 1) < 0.6, 60)[:count] | (n < 60) | (n > count - 60) if keyed else 1
        cycles = rng.uniform(-0.45, 0.45) * n + rng.uniform(0, 15) * (n / count - 0.5) ** 2
        samples[start : start + count] += rng.uniform(0.04, 0.3) * phasor(2 * np.pi * cycles) * marks
    return Scene(samples, 1e6, starts, np.array(counts), [], np.zeros(0))


def _spoilt(rng: np.random.Generator) -> list[Input]:
    """Clipped, offset, huge, tiny, invalid, empty and colliding pulses; wrong bounds; a carrier; and no margins."""
    scene = _chirps([400, 90, 1500], rng)
    invalid, empty = scene.samples.copy(), scene.samples.copy()
    invalid[scene.starts + 5], invalid[scene.starts - 9] = np.nan, np.inf
    empty[: scene.starts[1] - 600] = 0
    carrier = 0.1 * phasor(2 * np.pi * 0.48 * np.arange(len(scene.samples)))

    collided = scene.samples + 0.3 * np.roll(scene.samples, 30)

    def changed(samples: np.ndarray, name: str = "cf32_le", exact: bool = True) -> CutPulses:
        return _given(dataclasses.replace(scene, samples=samples.astype(np.complex64)), name, exact)

    bare = _given(scene, exact=False)
    bare.places["first"], bare.places["last"] = scene.starts, scene.starts + scene.counts
    return [
        *(changed(scene.samples * 40, "ci16_le"), changed(scene.samples + 0.5 - 0.3j), changed(scene.samples * 1e11)),
        *(changed(scene.samples * 1e-8), changed(invalid), changed(empty), bare, _given(scene, noise=3e-4)),
        *(
            changed((scene.samples.view(np.float32).clip(-0.03, 0.03)).view(np.complex64)),
            changed(collided, exact=False),
        ),
        *(_given(dataclasses.replace(scene, counts=scene.counts * share // 10)) for share in (7, 12)),
        *(changed(scene.samples + carrier), changed(scene.samples + carrier, exact=False)),
    ]


def cases(pulses: int, seed: int = 0) -> Iterator[Case]:
    """`pulses` is the size of each simulated case."""
    rng = np.random.default_rng(seed)
    yield Case("radar, given bounds", _PULSE, [_given(each) for each in _simulated("radar", pulses, rng)])
    yield Case("lpi11, rough bounds", _PULSE, [_given(each, exact=False) for each in _simulated("lpi11", pulses, rng)])
    for name in ("radar", "lpi11"):
        chunks = [chunk for each in _simulated(name, pulses, rng) for chunk in _stream(each, "ci16_le", rng)]
        yield Case(f"{name}, detected", _PULSE, chunks)
    scene = _chirps([300, 700], rng)
    formats = ("ci8", "cu8", "ci16_be", "cu16_le", "ci32_le", "cf32_le", "cf64_le", "ri16_le")
    yield Case(
        "every format", _PULSE, [each for name in formats for each in (*_stream(scene, name, rng), _given(scene, name))]
    )
    vouched = replace(_PULSE, expected=Expected(300e-6, (1e6 / 6, 1e6 / 4)))
    chunks = [chunk for each in _simulated("lpi11", pulses // 2, rng) for chunk in _stream(each, "ci16_le", rng)]
    yield Case("expected width and carriers", vouched, chunks)
    lengths = _chirps([2, 5, 17, 33, 64, 160, 161, 736, 992, 993, 2048, 2049, 12_000, 65_536], rng)
    yield Case("every length", FrontEnd(PulseView(128)), [_given(lengths), _given(lengths, exact=False)])
    yield Case("spoilt pulses", _PULSE, _spoilt(rng))
    bursts = _chirps([500, 960, 2500, 9000, *rng.integers(300, 6000, pulses // 16).tolist()], rng, keyed=True)
    yield Case("keyed bursts", _KEYING, [_given(bursts), *_stream(bursts, "cu8", rng), *_spoilt(rng)[2:6]])
    yield Case("images", FrontEnd(StftView(80, 1, 128, 32)), _spoilt(rng)[:6])
    slices = FrontEnd(StftView(224, 3, 2240, 24, 3e-3, 3), _KEYING.detection)
    yield Case("images of slices", slices, [_given(_chirps([500, 3001, 20_000], rng, keyed=True))])


def _cut(
    case: Case, backend: FrontEndBackend, read: Callable[[Any], Any]
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Descriptions, each pulse's tiles, and band powers."""
    pulses, tiles = [], []
    for batch in Cutter(case.settings, backend).cut_all(case.inputs):
        drawn: Tiles = read(batch.tiles)
        pulses.append(batch.pulses)
        tiles += np.split(drawn.drawn(), np.cumsum(drawn.counts)[:-1])
    powers = [np.ones((1, 64))]
    for chunk in (each for each in case.inputs if isinstance(each, Chunk) and each.format.is_complex):
        backend.restart(chunk.format)
        powers.append(backend.push(chunk.values[: 1 << 14], 0.01 - 0.02j).copy())
    return np.concatenate(pulses), tiles, np.concatenate(powers)


def compare(case: Case, gpu: "GpuThread", cubin: bytes, mapped: bool) -> Agreement:
    from edgeosr.recognition.backends.gpu.front_end import CudaFrontEnd
    from edgeosr.recognition.backends.gpu.readback import Readback

    front_end = CudaFrontEnd(gpu, case.settings, cubin, mapped)
    readback = gpu.make(lambda: Readback(front_end.viewing, 64, case.settings.view.shape))
    ours, our_tiles, our_powers = _cut(case, front_end, lambda planned: gpu.run(readback.draw(planned)))
    gpu.free(readback)
    front_end.close()
    theirs, their_tiles, their_powers = _cut(case, CpuFrontEnd(case.settings), lambda tiles: tiles)
    power_error = float((np.abs(our_powers - their_powers) / their_powers.mean(axis=1, keepdims=True)).max())
    if len(ours) != len(theirs):
        return Agreement(case.name, len(theirs), {"count": len(theirs)}, power_error, np.nan)
    errors = {
        name: np.abs(ours[name] - theirs[name]) / (1e6 if "hz" in name else 1)
        for name in _TOLERANCES
        if name != "tiles"
    }
    errors["tiles"] = np.array(list(map(_tile_error, our_tiles, their_tiles)))
    differing = {name: count for name, each in errors.items() if (count := int((~(each <= _TOLERANCES[name])).sum()))}
    return Agreement(case.name, len(theirs), differing, power_error, float(np.median(errors["tiles"])))


def _tile_error(ours: np.ndarray, theirs: np.ndarray) -> float:
    if ours.shape != theirs.shape or (np.isnan(ours) != np.isnan(theirs)).any():
        return np.inf
    return float(np.sqrt(np.mean(np.nan_to_num(ours - theirs) ** 2)))
