"""One Python target under Atheris. A finding is saved and the search goes on, so that one fault hides no other."""

import gc
import importlib
import logging
import resource
import sys
import time
import traceback
import warnings
from pathlib import Path
from types import FunctionType

import atheris
from numba.core.dispatcher import Dispatcher

# Instrumented Python is several times slower than the product.
_SLOW_S = 3.0
_MEMORY_BYTES = 4 << 30


def instrument() -> None:
    """All of edgeosr that the seeds have loaded, but for what Numba must be able to compile."""
    everything = gc.get_objects()
    compiled = {each.py_func for each in everything if issubclass(type(each), Dispatcher)}
    for each in everything:
        if type(each) is FunctionType and (each.__module__ or "").startswith("edgeosr.") and each not in compiled:
            atheris.instrument_func(each)


def main(name: str, *flags: str) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    target = importlib.import_module(f"fuzzing.{name}")
    for seed in target.seeds():
        target.attempt(seed)
    instrument()
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))

    def attempt(data: bytes) -> None:
        started = time.process_time()
        try:
            target.attempt(data)
            assert time.process_time() - started < _SLOW_S, "too slow"
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            finding = Path(f"finding-{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}")
            if not finding.exists():
                finding.write_bytes(data)
                traceback.print_exc()

    atheris.Setup([name, *flags], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
