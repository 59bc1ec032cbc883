"""An array of pulses with a label vector, in a MATLAB, NumPy or HDF5 file, as one recording."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeosr.dsp.formats import SampleFormat, format_of, sample_format
from edgeosr.errors import InputError
from edgeosr.labels.envelope import pulse_bounds
from edgeosr.labels.label_vector import could_label, labels_in, likely_labels, long_axes, snr_in
from edgeosr.labels.marks import marked
from edgeosr.recordings.arrays import frequency_in, open_arrays, rate_in
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.recordings.scratch import Scratch
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import FileRuns, Run
from edgeosr.recordings.variable import Variable, part_names

log = logging.getLogger(__name__)

_SHORTEST = 16
_BLOCK_SAMPLES = 1 << 20


def _holds_pulses(variable: Variable) -> bool:
    lengths = sorted(long_axes(variable))
    in_parts = not variable.is_complex and lengths[:1] == [2]
    return variable.dtype.kind in "iuf" and len(lengths) - in_parts == 2 and lengths[-1] >= _SHORTEST


def _with_joined_parts(variables: dict[str, Variable], wanted: str | None) -> dict[str, Variable]:
    """I and Q that were saved apart become one array, named as --variable takes it."""
    names = wanted.split(",") if wanted else part_names(list(variables)) or []
    parts = [variables[name] for name in names if name in variables and not variables[name].is_complex]
    if len(parts) != 2 or len({(each.shape, each.dtype) for each in parts}) > 1:
        return variables
    whole = Variable(
        parts[0].shape, parts[0].dtype, True, lambda key: np.stack([each.fetch(key) for each in parts], -1)
    )
    return {name: each for name, each in variables.items() if name not in names} | {",".join(names): whole}


def _choose(path: Path, variables: dict[str, Variable], wanted: str | None, labels: str | None) -> list[str] | None:
    """The names of the pulses and of their labels; None if the file holds no such pair."""
    sets = [name for name, each in variables.items() if _holds_pulses(each) and wanted in (None, name)]
    if labels and sets and labels not in variables:
        held = ", ".join(map(repr, list(variables)[:12]))
        raise InputError(f"--labels {labels} is neither a file nor an array in {path}, which has {held}")
    pairs = {
        name: [labels] * could_label(variables[labels], variables[name]) if labels else likely_labels(variables, name)
        for name in sets
    }
    # One-hot labels have the shape of short pulses.
    taken = {label for name, found in pairs.items() for label in found if variables[label].size <= variables[name].size}
    likely = [name for name, found in pairs.items() if found and name not in taken]
    if len(likely) > 1:
        raise InputError(f"{path} has several arrays of pulses; give --variable one of {', '.join(map(repr, likely))}")
    if likely and len(found := pairs[likely[0]]) > 1:
        raise InputError(f"{path} has several label vectors; give --labels one of {', '.join(map(repr, found))}")
    if sets and not likely:
        raise InputError(
            f"{path}: {sets[0]!r} is {' x '.join(map(str, variables[sets[0]].shape))}, and no label vector "
            "fits it; name one with --labels or, if it is channels of one recording, give --channel"
        )
    return [likely[0], *pairs[likely[0]]] if likely else None


def _axes(path: Path, pulses: Variable, count: int) -> tuple[int, int]:
    """The axis of the pulses, and that of their samples."""
    axes = sorted((axis for axis, length in enumerate(pulses.shape) if length > 1), key=pulses.shape.__getitem__)[-2:]
    if count not in (lengths := [pulses.shape[axis] for axis in axes]):
        raise InputError(f"{path} has {count:,} labels for {lengths[0]:,} x {lengths[1]:,} samples; give one per pulse")
    if lengths[0] == lengths[1]:
        log.warning("%s has as many pulses as samples in each, so each row is taken to be a pulse", path)
    return (axes[0], axes[1]) if lengths[0] == count else (axes[1], axes[0])


def _format(path: Path, pulses: Variable, stated: Stated) -> SampleFormat:
    """Real rows are real samples, unless --format says that I and Q take turns in them."""
    is_complex = pulses.is_complex or len(long_axes(pulses)) == 3
    usual = pulses.dtype.itemsize in ((4, 8) if pulses.dtype.kind == "f" else (1, 2, 4))
    own = format_of(pulses.dtype if usual else np.dtype(np.float32), is_complex)
    return own if is_complex else stated.format_of(path, own)


def _blocks(pulses: Variable, axes: tuple[int, int], kind: SampleFormat, length: int) -> Iterator[np.ndarray]:
    """Rows of complex64 or float32 samples."""
    step, key = max(1, _BLOCK_SAMPLES // length), [slice(None)] * len(pulses.shape)
    for first in range(0, pulses.shape[axes[0]], step):
        key[axes[0]] = slice(first, first + step)
        block = np.moveaxis(pulses.fetch(tuple(key)), axes, (0, 1))
        values = block.reshape(len(block), -1)[:, : length * kind.values_per_sample]
        yield kind.to_float(np.ascontiguousarray(values))


def read_pulse_array(path: Path, stated: Stated, labels: str | None) -> Recording | None:
    """None if the file is one time series. `labels` names their array, or another file that holds it."""
    variables = open_arrays(path)
    if labels and Path(labels).is_file():
        variables, labels = open_arrays(Path(labels)) | variables, None
    variables = _with_joined_parts(variables, stated.variable)
    if stated.channel is not None or not (chosen := _choose(path, variables, stated.variable, labels)):
        return None
    pulses = variables[chosen[0]]
    names, kind = labels_in(path, variables, chosen[1], pulses), _format(path, pulses, stated)
    axes, count = _axes(path, pulses, len(names)), len(names)
    length, bounds = pulses.size * (1 + pulses.is_complex) // count // kind.values_per_sample, []
    floats = sample_format("cf32_le" if kind.is_complex else "rf32_le")

    def pieces() -> Iterator[bytes]:
        for block in _blocks(pulses, axes, kind, length):
            bounds.append(pulse_bounds(block))
            values = block.view(np.float32).ravel()
            yield (floats.inverted(values, 0) if stated.inverted else values).tobytes()

    # Training reads pulses in any order, which a compressed or transposed array would make very slow.
    size = count * length * floats.sample_bytes
    store = FileRuns(Scratch(pieces(), size, path), floats, [Run(0, size)])
    firsts, (starts, ends) = length * np.arange(count), np.concatenate(bounds, axis=1)
    frequency = frequency_in(variables, chosen[0]) if stated.frequency is None else stated.frequency
    captures = [Capture(first, frequency) for first in firsts.tolist()]
    recording = Recording(path, floats, stated.rate or rate_in(variables, chosen[0]), captures, store=store)
    return marked(recording, firsts + starts, ends - starts, names, snr_in(variables, chosen[0], count))
