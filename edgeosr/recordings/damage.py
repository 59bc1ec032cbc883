"""One message for whatever a damaged file makes a parser raise."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgeosr.errors import InputError, printable


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """The libraries for these formats do not say what they raise, and between them they raise nearly everything."""
    try:
        yield
    except (InputError, ImportError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        cause = printable(str(error))[:120] or type(error).__name__
        raise InputError(f"{path} is cut short, damaged or not {what} ({cause}); copy or save it again") from None
