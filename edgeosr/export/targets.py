"""The machines that a bundle can be made for."""

from importlib import resources
from pathlib import Path

from edgeosr.bundle.manifest import Target
from edgeosr.errors import InputError
from edgeosr.files import read_document


def load_target(name: str) -> Target:
    """A shipped target by name, or the user's own TOML file."""
    package = Path(str(resources.files("edgeosr")))
    # The build maps targets/ into the package; in a checkout it lies beside it.
    folder = package / "targets" if (package / "targets").is_dir() else package.with_name("targets")
    shipped = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    if name not in shipped and not Path(name).is_file():
        raise InputError(f"there is no target {name}; give a TOML file or one of {', '.join(shipped)}")
    return read_document(shipped.get(name, Path(name)), Target, "target", toml=True)
