"""Reports as `listen` reads them. The first byte is the kind of frame, which is sealed here; or 0 for a JSON line."""

import contextlib

import msgspec

from edgeosr.wire.emitters import Emitter
from edgeosr.wire.frames import BadFrame, seal, unseal
from edgeosr.wire.record_frames import from_frame, to_frame
from edgeosr.wire.records import Event, PulseReport, from_line, to_lines

_TIME = "2027-01-02T10:00:00.020978220Z"
_HEARD = {"sensor": "mast-1", "boot": 17, "seq": 812, "time": _TIME}
_JUDGED = {
    **{"width_s": 6e-6, "frequency_hz": 9.41e9, "bandwidth_hz": 4.1e6, "snr_db": 3.2, "power_dbfs": -31.0},
    **{"verdict": "known", "label": "P3 é", "nearest": "P3 é", "p_value": 0.2, "thresholds": 4, "reason": None},
}
RECORDS = [
    PulseReport(**_HEARD, **_JUDGED, sample=9, samples=300, score=7.9, flags=("clipped",), bundle="a@1", emitter=7),
    Emitter(**_HEARD, **_JUDGED, id=7, count=90, pattern="staggered", interval_s=1e-3, jitter=0, stagger_s=(1.0, 2.0)),
    Event(**_HEARD, event="warning", message="a message"),
]


def seeds() -> list[bytes]:
    framed = [bytes([kind]) + payload for kind, _, payload in map(unseal, map(to_frame, RECORDS))]
    return framed + [b"\0" + to_lines([each]) for each in RECORDS]


def attempt(data: bytes) -> None:
    with contextlib.suppress(BadFrame):
        record = from_frame(seal(data[0], 0, data[1:])) if any(data[:1]) else from_line(data[1:])
        assert isinstance(record, dict)
        msgspec.json.encode(record)
