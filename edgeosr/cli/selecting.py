"""How the operator names kept pulses."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeosr.errors import InputError

if TYPE_CHECKING:
    from edgeosr.field.commands import Selection

Names = Annotated[list[str] | None, Argument(metavar="[PULSES]...", help="Pulses and groups, such as 17 40-60 g3.")]
Band = Annotated[str | None, Option(metavar="LOW:HIGH", help="In hertz, such as 9.3e9:9.31e9.")]
Verdict = Annotated[str | None, Option(help="known or unknown, as the daemon said.")]
Nearest = Annotated[str | None, Option(help="The class that the daemon found nearest.")]
Labelled = Annotated[str | None, Option(help="The label that you gave.")]
Newest = Annotated[int | None, Option(min=0, help="Only the latest so many; 0 is all.")]

_NAME = re.compile(r"[gG](\d{1,15})|(\d{1,15})(?:-(\d{1,15}))?")


def _words(names: list[str]) -> list[str]:
    return " ".join(names).replace(",", " ").split()


def names_pulses(name: str) -> bool:
    return bool(words := _words([name])) and all(map(_NAME.fullmatch, words))


def parse_band(text: str, option: str = "--band", units: str = "hertz, such as 9.3e9:9.31e9") -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
        if float("-inf") < low < high < float("inf"):
            return low, high
    except ValueError:
        pass
    raise InputError(f"{option} {text} is not a range; give its low and high edges in {units}")


def selection(
    names: list[str] | None,
    band: str | None = None,
    verdict: str | None = None,
    nearest: str | None = None,
    labelled: str | None = None,
    newest: int | None = None,
) -> "Selection":
    from edgeosr.field.commands import Selection

    ids, groups = [], []
    for word in _words(names or []):
        if not (found := _NAME.fullmatch(word)):
            raise InputError(
                f"{word!r} names no pulse; give ids such as 17, ranges such as 40-60, or groups such as g3"
            )
        if found[1]:
            groups.append(int(found[1]))
        else:
            low, high = sorted((int(found[2]), int(found[3] or found[2])))
            ids.append((low, high))
    if verdict not in (None, "known", "unknown"):
        raise InputError(f"--verdict {verdict} is not a verdict; use known or unknown")
    return Selection(ids, groups, parse_band(band) if band else None, verdict, nearest, labelled, newest)  # type: ignore[arg-type]
