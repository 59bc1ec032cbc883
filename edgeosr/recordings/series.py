"""A recording out of the arrays in a MATLAB, NumPy or HDF5 file."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from edgeosr.dsp.formats import SampleFormat, format_of, sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.arrays import frequency_in, open_arrays, rate_in
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.variable import Variable, part_names

_TIME_AXIS = re.compile(r"(.*[./])?(t|time|times|timestamps?|t_?axis|time_?axis|time_?s)", re.IGNORECASE)
_MOST_LISTED = 12


@dataclasses.dataclass(frozen=True)
class _ArrayStore:
    """Samples along one axis of an array, at `place` on the others. With `paired`, I and Q take turns on that axis."""

    variable: Variable
    axis: int
    place: tuple[slice, ...]
    dtype: np.dtype
    paired: bool

    @property
    def count(self) -> int:
        return self.variable.shape[self.axis] >> self.paired

    def read(self, start: int, end: int) -> np.ndarray:
        key = list(self.place)
        key[self.axis] = slice(start << self.paired, end << self.paired)
        values = np.moveaxis(self.variable.fetch(tuple(key)), self.axis, 0)
        if values.size == 2 * len(values) and not values.flags.c_contiguous:
            # NumPy transposes two long rows several times slower than it copies each.
            values = np.stack(list(values.reshape(-1, 2).T), -1)
        return values.astype(self.dtype, copy=False).ravel()


def _shape(variable: Variable) -> str:
    return " x ".join(map(str, variable.shape)) or "1"


def _listing(variables: dict[str, Variable]) -> str:
    largest = sorted(variables, key=lambda name: -variables[name].size)[:_MOST_LISTED]
    return ", ".join(f"{name!r} ({_shape(variables[name])})" for name in largest)


def _joined(path: Path, real: Variable, imaginary: Variable) -> Variable:
    if (real.shape, real.dtype) != (imaginary.shape, imaginary.dtype) or real.is_complex or imaginary.is_complex:
        raise InputError(f"{path}: I and Q are not real arrays of one shape and type; give --variable two that are")
    return Variable(real.shape, real.dtype, True, lambda key: np.stack([real.fetch(key), imaginary.fetch(key)], -1))


def _chosen_names(path: Path, signals: dict[str, Variable], wanted: str | None) -> list[str]:
    """One name, or those of I and Q."""
    if wanted:
        names = [wanted] if wanted in signals else [each.strip().lstrip("/") for each in wanted.split(",", 1)]
        if not set(names) <= signals.keys():
            raise InputError(f"{path} has no array of samples {wanted!r}; give --variable one of {_listing(signals)}")
        return names
    longest = max(each.size for each in signals.values())
    # Complex settings, such as a filter's taps, must not be taken in place of real samples.
    likely = [name for name, each in signals.items() if each.is_complex]
    if not any(2 * signals[name].size >= longest for name in likely):
        likely = [name for name in signals if not _TIME_AXIS.fullmatch(name)] or list(signals)
    if len(likely) == 1:
        return likely
    if len(likely) == 2 and (pair := part_names(likely)):
        return pair
    raise InputError(f"{path} has several arrays that could be samples; give --variable one of {_listing(signals)}")


def _own_format(variable: Variable, is_complex: bool) -> SampleFormat:
    """Types that no receiver gives have no full scale, so they are taken as they stand."""
    usual = variable.dtype.itemsize in ((4, 8) if variable.dtype.kind == "f" else (1, 2, 4))
    return format_of(variable.dtype if usual else np.dtype(np.float32), is_complex)


def _store(path: Path, name: str, variable: Variable, stated: Stated) -> tuple[SampleFormat, _ArrayStore]:
    *others, axis = sorted(range(len(variable.shape)), key=variable.shape.__getitem__)
    others = [each for each in others if variable.shape[each] > 1]
    may_pair = not variable.is_complex and (not stated.format or sample_format(stated.format).is_complex)
    iq_axis = others.pop(0) if may_pair and others and variable.shape[others[0]] == 2 else None
    kind = stated.format_of(path, _own_format(variable, variable.is_complex or iq_axis is not None))
    if variable.is_complex and not kind.is_complex:
        raise InputError(f"{path}: {name!r} is complex, and {kind.name} is not; leave --format out")
    if len(others) > 1 or (others and stated.channel is None):
        fix = "save one row of samples" if len(others) > 1 else "if it holds several channels, give --channel"
        raise InputError(f"{path}: {name!r} is {_shape(variable)}, which is not one time series; {fix}")
    channel = stated.channel_of(path, variable.shape[others[0]] if others else 1)
    place = [slice(channel, channel + 1) if each in others else slice(None) for each in range(len(variable.shape))]
    paired = kind.is_complex and not variable.is_complex and iq_axis is None
    return kind, _ArrayStore(variable, axis, tuple(place), kind.dtype, paired)


def read_series(path: Path, stated: Stated) -> Recording:
    variables = open_arrays(path)
    signals = {name: each for name, each in variables.items() if each.size > 1 and each.dtype.kind in "iuf"}
    if not signals:
        raise InputError(f"{path} holds no array of samples, only {_listing(variables)}; give another file")
    names = _chosen_names(path, signals, stated.variable)
    variable = signals[names[0]] if len(names) == 1 else _joined(path, *(signals[name] for name in names))
    kind, store = _store(path, ",".join(names), variable, stated)
    store.read(0, 1)  # What is compressed is unpacked now, so that damage shows at once and forked workers share it.
    capture = Capture(0, frequency_in(variables, names[0]))
    return Recording(path, kind, rate_in(variables, names[0]), [capture], store=store)
