"""What the names that recorders give their files say. A name that follows no such rule says nothing."""

import re
from pathlib import Path
from typing import NamedTuple

from edgeosr.dsp.inputs import RATES

# URH counts the bits of I and Q together. Suffixes such as .iq, .raw, .s16 and .f32 mean different things to different
# programs, so they are not here.
_SUFFIXES_OF_FORMATS = {
    "cu8": ".cu8 .complex16u",
    "ci8": ".ci8 .cs8 .sc8 .c8 .complex16s",
    "ci16_le": ".ci16 .cs16 .sc16 .c16 .complex32s",
    "cu16_le": ".cu16 .complex32u",
    "ci32_le": ".ci32 .cs32 .sc32",
    "cf32_le": ".cf32 .fc32 .cfile .complex",
    "cf64_le": ".cf64 .fc64",
}
FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES_OF_FORMATS.items() for suffix in suffixes.split()}

_NUMBER = r"\d+(?:\.\d+)?"
_URH_NUMBER = r"\d+(?:[._,]\d+)?[kmg]?"
_HERTZ = rf"(?P<frequency>{_NUMBER}[kmg]?)hz"
# Not the end of a longer number, as the 4 in 2_4Msps may be.
_START = r"(?:^|(?<=[ _-]))(?<![ _-]\d_)(?<![ _-]\d\d_)(?<![ _-]\d\d\d_)(?<!^\d_)(?<!^\d\d_)(?<!^\d\d\d_)"
_END = r"(?=$|[ _-])"
_RECORDERS = {
    "gqrx": r"gqrx_\d{8}_\d{6}_(?P<frequency>\d+)_(?P<rate>\d+)_(?P<floats>fc)",
    "SigDigger": r"sigdigger_\d{8}_\d{6}z_(?P<rate>\d+)_(?P<frequency>\d+)_(?P<floats>float32)_iq",
    "rtl_433": rf"{_START}(?P<frequency>{_NUMBER}m)_(?P<rate>{_NUMBER}k){_END}",
    "URH": rf"-(?P<frequency>{_URH_NUMBER})hz-(?P<rate>{_URH_NUMBER})sps{_END}",
    "SatDump": rf"_(?P<rate>\d+)sps_{_HERTZ}{_END}",
    "SDR#, HDSDR, SDRuno, SDRconnect": rf"(?:sdrsharp|hdsdr|sdruno|sdrconnect_iq)_\d{{8}}_\d{{6}}z?_{_HERTZ}{_END}",
    "SDR++": rf"baseband_{_HERTZ}_\d\d-\d\d-\d\d_",
    "KiwiSDR": r"\d{8}t\d{6}z_(?P<frequency>\d+)_(?:.*_)?iq$",
    "Both, with units": rf"{_START}{_HERTZ}[ _-](?P<rate>{_NUMBER}[kmg]?)sps{_END}",
    "The rate, with its unit": rf"{_START}(?P<rate>{_NUMBER}[kmg]?)sps{_END}",
}


class Named(NamedTuple):
    format: str | None
    rate: float | None
    frequency: float | None


def _value(text: str | None) -> float | None:
    if text is None:
        return None
    exponent = {"k": "e3", "m": "e6", "g": "e9"}.get(text[-1], "")
    return float(re.sub("[_,]", ".", text.rstrip("kmg")) + exponent)


def named(path: Path) -> Named:
    matches = (re.search(pattern, path.stem.lower()) for pattern in _RECORDERS.values())
    found = next((match.groupdict() for match in matches if match), {})
    rate = _value(found.get("rate"))
    return Named(
        FORMAT_OF_SUFFIX.get(path.suffix.lower(), "cf32_le" if "floats" in found and path.suffix == ".raw" else None),
        rate if rate and RATES[0] <= rate <= RATES[1] else None,
        _value(found.get("frequency")),
    )
