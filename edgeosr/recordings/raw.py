"""A file of bare samples."""

from pathlib import Path

from edgeosr.dsp.formats import sample_format
from edgeosr.errors import InputError
from edgeosr.recordings.names import named
from edgeosr.recordings.recording import Capture, Recording
from edgeosr.recordings.stated import Stated
from edgeosr.recordings.stores import FileRuns, Run


def read_raw(path: Path, stated: Stated) -> Recording:
    name = named(path)
    if not (format := stated.format or name.format):
        missing = "--format (such as ci16_le, cu8 or cf32_le)" + ("" if stated.rate or name.rate else " and --rate")
        raise InputError(f"{path} has no metadata, and its name gives no sample type; give its {missing}")
    kind = sample_format(format)
    store = FileRuns(path, kind, [Run(0, path.stat().st_size)], stated.channel_of(path, 1))
    return Recording(path, kind, None, [Capture(0)], store=store)
