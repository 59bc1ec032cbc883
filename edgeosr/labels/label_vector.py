"""Which of a file's arrays label its pulses, and the class names that they give."""

import re
from pathlib import Path

import numpy as np

from edgeosr.errors import InputError
from edgeosr.recordings.variable import Variable

_LABEL_WORDS = {"y", "label", "labels", "lbl", "class", "classes", "target", "targets", "mod", "mods", "modulation"}
_NAME_WORDS = {"names", "classnames", "labelnames", "classes", "mods", "modulations", "categories", "labels"}
_SNR_WORDS = {"snr", "snrs", "z"}


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-zXY])(?=[A-Z][a-z])", " ", name).lower()))


def long_axes(variable: Variable) -> list[int]:
    return [length for length in variable.shape if length > 1]


def could_label(variable: Variable, pulses: Variable) -> bool:
    """Whether it has an entry, or a row of ones and zeros, for each place along one axis of `pulses`."""
    lengths = long_axes(variable)
    fits = 0 < len(lengths) <= 2 - variable.is_text and not set(lengths).isdisjoint(long_axes(pulses))
    return fits and not variable.is_complex and variable is not pulses


def likely_labels(variables: dict[str, Variable], pulses_name: str) -> list[str]:
    """By their names or, failing that, by their being text or whole numbers."""
    pulses = variables[pulses_name]
    fitting = [name for name, each in variables.items() if could_label(each, pulses)]
    named = [name for name in fitting if words_of(name) & _LABEL_WORDS and "names" not in words_of(name)]
    plain = [name for name in fitting if variables[name].dtype.kind in "Oiu" and len(long_axes(variables[name])) == 1]
    likely = named or [name for name in plain if not words_of(name) & _SNR_WORDS]
    # y_train goes with X_train.
    kinship = {name: len(words_of(name) & words_of(pulses_name)) for name in likely}
    return [name for name in likely if kinship[name] == max(kinship.values())]


def _from_one_hot(path: Path, name: str, values: np.ndarray, lengths: list[int]) -> np.ndarray:
    for table in (values, values.T):
        if len(table) in lengths and ((table == 0) | (table == 1)).all() and (table.sum(axis=1) <= 1).all():
            return np.where(table.any(axis=1), table.argmax(axis=1), np.nan)
    raise InputError(f"{path}: {name!r} is neither a label vector nor one-hot; give each pulse one class")


def _class_names(variables: dict[str, Variable], labels_name: str) -> list[str] | None:
    lists = [
        each
        for name, each in variables.items()
        if name != labels_name and each.is_text and len(long_axes(each)) == 1 and words_of(name) & _NAME_WORDS
    ]
    return lists[0][()].ravel().tolist() if len(lists) == 1 else None


def labels_in(path: Path, variables: dict[str, Variable], name: str, pulses: Variable) -> list[str]:
    """A name for each pulse, which is empty if it has none. Numbers index a list of names, if the file has one."""
    values = variables[name][()].squeeze()
    if variables[name].is_text:
        return values.tolist()
    one_hot = values.ndim == 2
    values = _from_one_hot(path, name, values, long_axes(pulses)) if one_hot else values.astype(np.float64)
    present = np.unique(values[np.isfinite(values)])
    called = {number: f"{number:.15g}" for number in present.tolist()}
    if (names := _class_names(variables, name)) and len(present):
        firsts = [first for first in ((0,) if one_hot else (0, 1)) if np.isin(present - first, range(len(names))).all()]
        if len(firsts) != 1:
            raise InputError(
                f"{path}: {name!r} runs from {present[0]:g} to {present[-1]:g}, which does not show which of the "
                f"{len(names)} class names each number means; save each pulse's label as text"
            )
        called = {number: names[int(number) - firsts[0]] for number in called}
    return [called.get(number, "") for number in values.tolist()]


def snr_in(variables: dict[str, Variable], pulses_name: str, count: int) -> np.ndarray | float:
    """Each pulse's SNR in decibels, if the file has just one such vector."""
    found = [
        each
        for name, each in variables.items()
        if words_of(name) - words_of(pulses_name) - {"db"} in ({word} for word in _SNR_WORDS)
        and long_axes(each) == [count]
        and not (each.is_text or each.is_complex)
    ]
    return found[0][()].ravel() if len(found) == 1 else np.nan
