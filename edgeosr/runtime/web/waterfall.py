"""The waterfall's rows. One is made when a browser asks and the last is old enough, and every browser shares it.

Pulses are short and far apart, so a glance at the input would miss them. A row is the peak of two things: such a
glance, which shows the noise, carriers and spurs; and the samples of the first pulses found since the row before.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import chain, islice
from statistics import fmean, mode

import msgspec
import numpy as np
from msgspec import Struct

from edgeosr.dsp.inputs import Chunk, Input
from edgeosr.recognition.keeping import keep
from edgeosr.runtime.web.spectra import Spectrum, input_frames, peak_spectra, pulse_frames
from edgeosr.runtime.web.watch import SAMPLED_PULSES, Haul, Heard, Watch

_ROW_S, _SHOWN_S = 0.25, 30
# After this long with nobody asking, what was set aside is too old to pass for the present.
_STALE_S = 2
# Marks are gathered in this many cells across the band.
_CELLS = 96


class Mark(Struct, frozen=True):
    """Known pulses close in frequency, with their commonest `label`; or unknown ones, with None."""

    frequency_hz: float
    label: str | None
    count: int


class Row(Struct, frozen=True):
    """Its times are on the monotonic clock. It has no spectra if nothing arrived."""

    from_s: float
    to_s: float
    spectra: list[Spectrum]
    marks: list[Mark]


def _marks(batches: list[Heard], cell_hz: float) -> list[Mark]:
    """The commonest first."""
    cells: dict[tuple[int, bool], list[tuple[float, str]]] = defaultdict(list)
    for heard in batches:
        columns = heard.pulses["frequency_hz"], heard.nearest, heard.known, heard.muted_by
        for frequency, nearest, known, muted in zip(*(each.tolist() for each in columns), strict=True):
            if not muted:
                cells[round(frequency / cell_hz), known].append((frequency, heard.labels[nearest]))
    marks = []
    for (_, known), pulses in cells.items():
        frequencies, labels = zip(*pulses, strict=True)
        marks.append(Mark(round(fmean(frequencies), 1), mode(labels) if known else None, len(pulses)))
    return sorted(marks, key=lambda each: -each.count)[: 2 * _CELLS]


class Waterfall:
    """Any thread may call it."""

    def __init__(self, watch: Watch, newest: Callable[[], Input | None]) -> None:
        self._watch, self._newest, self._lock = watch, newest, threading.Lock()
        self._rows: deque[tuple[float, msgspec.Raw]] = deque(maxlen=round(_SHOWN_S / _ROW_S))
        self._made_s = -np.inf
        self._glanced_at: int | None = None

    def since(self, after_s: float) -> dict[str, object]:
        with self._lock:
            if (now := time.monotonic()) - self._made_s >= _ROW_S:
                haul, chunk = self._watch.take(), self._fresh_chunk()
                if now - self._made_s < _STALE_S:
                    self._rows.append((now, msgspec.Raw(msgspec.json.encode(self._row(haul, chunk, now)))))
                self._made_s = now
            rows = [row for to_s, row in self._rows if to_s > max(after_s, now - _SHOWN_S)]
        return {"now_s": now, "shown_s": _SHOWN_S, "rows": rows}

    def _fresh_chunk(self) -> Chunk | None:
        if not isinstance(chunk := self._newest(), Chunk) or chunk.sample == self._glanced_at:
            return None
        self._glanced_at = chunk.sample
        return chunk

    def _row(self, haul: Haul, chunk: Chunk | None, now: float) -> Row:
        kept = (keep(each.source, each.pulses, np.arange(len(each.pulses))[:SAMPLED_PULSES]) for each in haul.sampled)
        pieces = list(pulse_frames(list(islice(chain.from_iterable(kept), SAMPLED_PULSES))))
        if chunk and (glance := input_frames(chunk)):
            pieces.append(glance)
        spectra = peak_spectra(pieces)
        span_hz = max((each.high_hz - each.low_hz for each in spectra), default=0)
        return Row(self._made_s, now, spectra, _marks(haul.heard, max(span_hz, 1) / _CELLS))
