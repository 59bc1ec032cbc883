"""The bundle in force, loaded and tested as the daemon would. It runs as a process, and builds nothing."""

import sys

import msgspec

from edgeosr.bundle.file import open_bundle
from edgeosr.errors import GpuFault, InputError
from edgeosr.field.state import State
from edgeosr.runtime.config import Config
from edgeosr.selection.chooser import Chooser


def _exercise(config: Config) -> None:
    state = State(config.state)
    bundle = open_bundle(config.bundle or state.bundle_name())
    with Chooser(config.backend, config.precision, state.cache) as chooser:
        choice = chooser.last_choice(bundle)
        print(msgspec.json.encode(choice).decode(), flush=True)
        if choice and choice.chosen:
            chooser.open_as_chosen(bundle, None, choice)


if __name__ == "__main__":
    try:
        _exercise(msgspec.json.decode(sys.argv[1], type=Config))
    except (InputError, GpuFault, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
