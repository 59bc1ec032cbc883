"""What `edgeosr tune` does to a running source, and how that outlives the daemon."""

import logging

from edgeosr.errors import InputError
from edgeosr.field.commands import Tuned
from edgeosr.field.state import Retuning, State
from edgeosr.recordings.opening import Stated
from edgeosr.runtime.sources.opening import Source

log = logging.getLogger(__name__)


def recall_tuning(source: Source, state: State) -> None:
    """A saved value holds until the option that it overruled is changed, since the receiver is still tuned so."""
    if not (source.live and source.dial and (saved := state.retuning()).values):
        return
    options = source.dial.options._asdict()
    held = {
        name: value for name, value in saved.values.items() if saved.options.get(name, options[name]) == options[name]
    }
    for name, value in saved.values.items():
        if name in held:
            log.info("the %s is %.12g, as `edgeosr tune` set it; `edgeosr tune --reset` undoes that", name, value)
        else:
            log.info("--%s has changed, so the %.12g that `edgeosr tune` set is forgotten", name, value)
    Stated(rate=held.get("rate"), frequency=held.get("frequency"))  # The file may have been edited.
    source.dial.check(source.dial.tuning._replace(**held))
    source.dial.turn(**held)
    if (taken_up := Retuning(values=held, options=options)) != saved:
        state.note_retuning(taken_up)


def retune(source: Source, state: State, values: dict[str, float], reset: bool) -> Tuned:
    if not (dial := source.dial):
        raise InputError(f"{source.name} states its own tuning, so it cannot be told another")
    if values or reset:
        dial.check(dial.tuning._replace(**values))
        if source.live:  # A pipe's sender starts again with the daemon, and from its own options.
            saved = {} if reset else state.retuning().values
            state.note_retuning(Retuning(values=saved | values, options=dial.options._asdict()))
        dial.turn(**(dial.untold() if reset else {}) | values)
    return Tuned(dial.tuning.frequency, dial.tuning.rate, applied=True)
