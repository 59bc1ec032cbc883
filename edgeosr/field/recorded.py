"""Pulses out of the user's recordings, cut as the sensor would have cut them."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from edgeosr.dsp.channeliser import FRAME
from edgeosr.dsp.floor import WARM_UP_FRAMES
from edgeosr.dsp.inputs import Input
from edgeosr.dsp.settings import FrontEnd
from edgeosr.errors import InputError
from edgeosr.labels.data import open_data
from edgeosr.labels.finding import with_snippets
from edgeosr.labels.marks import class_name, in_stream
from edgeosr.labels.reading import Reading
from edgeosr.recognition.backends.cpu_front_end import CpuFrontEnd
from edgeosr.recognition.cutter import Cutter
from edgeosr.recognition.keeping import keep
from edgeosr.recognition.scenes import match
from edgeosr.recordings.kept import KeptPulse
from edgeosr.recordings.recording import Recording

log = logging.getLogger(__name__)

# Past either limit, an even share of the pulses is used.
MOST_PULSES, _MOST_BYTES = 20_000, 200 << 20


def _cut(cutter: Cutter, inputs: Iterable[Input], wanted: Callable[[np.ndarray], np.ndarray]) -> Iterator[tuple]:
    """`wanted` numbers the pulses of a batch, with -1 for those to leave. Gives each number, first sample and pulse."""
    for batch in cutter.cut_all(inputs):
        rows = np.flatnonzero((numbers := wanted(batch.pulses)) >= 0)
        places = numbers[rows].tolist(), batch.pulses["sample"][rows].tolist()
        yield from zip(*places, keep(batch.source, batch.pulses, rows), strict=True)


def _annotated(cutter: Cutter, recording: Recording, chosen: np.ndarray) -> list[KeptPulse]:
    """The chosen annotations, each with the detector's cut if the detector finds it."""
    truth, done = recording.pulses, 0
    starts = in_stream(recording, truth["start"])

    def in_turn(pulses: np.ndarray) -> np.ndarray:
        nonlocal done
        numbers = np.arange(done, done := done + len(pulses))
        return np.where(chosen[numbers], numbers, -1)

    def matched(pulses: np.ndarray) -> np.ndarray:
        numbers = match(starts, truth["count"], pulses["sample"], pulses["samples"])
        return np.where(chosen[numbers], numbers, -1)

    kept = {number: pulse for number, _, pulse in _cut(cutter, recording.annotated(), in_turn)}
    # Pulses that were saved one by one leave the detector no noise to learn its floor from.
    if recording.sample_count / len(recording.captures) > WARM_UP_FRAMES * FRAME:
        decimation = 1 if recording.format.is_complex else 2
        for number, sample, found in _cut(cutter, recording.chunks(), matched):
            start = found.start + (int(starts[number]) - sample) // decimation
            if 0 <= start <= found.length - kept[number].count:
                kept[number] = replace(found, start=start, count=kept[number].count)
    labels = [*recording.labels, None]
    return [replace(pulse, label=labels[truth["label"][number]]) for number, pulse in kept.items()]


def labelled_pulses(recordings: list[Recording], front_end: FrontEnd, label: str | None = None) -> list[KeptPulse]:
    """The annotated pulses: all of them, or those with this label."""
    chosen = [
        np.array([label in (None, each) for each in (*recording.labels, None)])[recording.pulses["label"]]
        for recording in recordings
    ]
    count = sum(int(each.sum()) for each in chosen)
    size = sum(
        int(recording.pulses["count"][rows].sum()) * recording.format.sample_bytes
        for recording, rows in zip(recordings, chosen, strict=True)
    )
    if (share := min(MOST_PULSES / max(count, 1), _MOST_BYTES / max(size, 1))) < 1:
        log.info("%s of the %s pulses are enough, and are drawn at random", f"{share * count:,.0f}", f"{count:,}")
        rng = np.random.default_rng(0)
        chosen = [each & (rng.random(len(each)) < share) for each in chosen]
    cutter = Cutter(front_end, CpuFrontEnd(front_end))
    pairs = zip(recordings, chosen, strict=True)
    return [pulse for recording, rows in pairs if rows.any() for pulse in _annotated(cutter, recording, rows)]


def _detected(recordings: list[Recording], front_end: FrontEnd) -> Iterator[KeptPulse]:
    cutter, count, size = Cutter(front_end, CpuFrontEnd(front_end)), 0, 0
    for recording in recordings:
        for *_, pulse in _cut(cutter, recording.chunks(), lambda pulses: np.zeros(len(pulses), int)):
            yield pulse
            count, size = count + 1, size + len(pulse.samples)
            if count >= MOST_PULSES or size > _MOST_BYTES:
                log.info("the first %s pulses are enough; the rest are not read", f"{count:,}")
                return


def pulses_of_one_class(
    names: list[str], reading: Reading, front_end: FrontEnd, label: str, annotated_as: str | None
) -> list[KeptPulse]:
    """Those annotated as one class, which get `label`; and, from recordings with no annotations, all that are found."""
    recordings = list(with_snippets(open_data(names, reading, lone_folders=False).values()))
    marked, annotated_as = [each for each in recordings if len(each.pulses)], class_name(annotated_as or "") or None
    present = sorted({name for each in marked for name in each.labels})
    if not annotated_as and present:
        annotated_as = class_name(label) if len(present) > 1 else present[0]
    if annotated_as and annotated_as not in present:
        held = ", ".join(map(repr, present)) or "no labels"
        raise InputError(f"no pulse is annotated as {annotated_as!r}: the recordings have {held}; give --annotated-as")
    pulses = [replace(each, label=label) for each in labelled_pulses(marked, front_end, annotated_as)]
    # One whose labels all lie outside it, or in whose class folder nothing was found, is no fair game.
    pulses += _detected([each for each in recordings if not (len(each.annotations) or each.labels)], front_end)
    if not pulses:
        raise InputError("no pulse was found in the recordings; check --format and --rate, or annotate the pulses")
    return pulses
