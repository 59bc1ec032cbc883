"""The verdicts that a daemon with this state folder would give on a recording, for its waterfall."""

import numpy as np

from edgeosr.field.host import NoDaemon
from edgeosr.field.state import State
from edgeosr.recognition.recogniser import Verdicts, cpu_recogniser
from edgeosr.recordings.recording import Recording
from edgeosr.recordings.waterfall import MARK, Marks


def marks_of(recording: Recording, state: State, bundle: str | None) -> Marks:
    fitter = NoDaemon(state, bundle or state.bundle_name()).fitter
    recogniser = cpu_recogniser(fitter.bundle)
    with fitter.working():
        recogniser.policy = fitter.policy(state.thresholds())
    parts = [np.zeros(0, MARK)]
    for batch in map(Verdicts.unmuted, recogniser.recognise(recording.chunks())):
        parts.append(part := np.empty(len(batch.pulses), MARK))
        for name in ("sample", "samples", "frequency_hz", "bandwidth_hz"):
            part[name] = batch.pulses[name]
        part["label"] = np.where(batch.known, batch.nearest, -1)
    return Marks(fitter.bundle.id, list(recogniser.policy.labels), np.concatenate(parts))
