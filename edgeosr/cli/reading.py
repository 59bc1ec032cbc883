"""The options that say how to read DATA, which every command that takes it shares."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

from typer import Option

from edgeosr.cli.options import Channel, Format, Frequency, Inverted, Rate, Variable

_STATED = {
    "format": Format,
    "rate": Rate,
    "frequency": Frequency,
    "channel": Channel,
    "variable": Variable,
    "inverted": Inverted,
}
_LABELLING = {
    "labels": Annotated[str | None, Option(help="A CSV of pulses; or the name or file of an array's label vector.")],
    "time_unit": Annotated[str | None, Option(help="s, ms, us, ns or samples, where a CSV's header does not say.")],
    "max_gap": Annotated[
        float | None,
        Option(help="In class folders, the longest silence within a burst, in seconds. Default: learnt."),
    ],
}


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    default = False if get_args(annotation)[0] is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as its keyword `reading`."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    added = [_parameter(*each) for each in (_STATED | _LABELLING).items()]

    def wrapped(*first: Any, **given: Any) -> None:
        from edgeosr.labels.reading import Reading
        from edgeosr.recordings.stated import Stated

        stated = Stated(**{name: given.pop(name) for name in _STATED})
        command(*first, reading=Reading(stated, *map(given.pop, _LABELLING)), **given)

    wrapped.__name__, wrapped.__doc__ = command.__name__, command.__doc__
    wrapped.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return wrapped
