from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgeosr.errors import InputError


def sign(
    bundle: Annotated[str, Argument(help="A bundle's file, or a shipped one's name.")],
    key: Annotated[Path | None, Option(help="The private key. Default: the one `keys create` made.")] = None,
    out: Annotated[Path | None, Option(help="Default: the same file or, for a shipped bundle, one here.")] = None,
) -> None:
    """Sign a bundle, so that sensors with your key will install it."""
    from edgeosr.bundle.file import SUFFIX, open_bundle, shipped_bundles
    from edgeosr.cli.display import console, plain
    from edgeosr.field.keys import Signer
    from edgeosr.field.signing import write_signed

    signer, opened = Signer(key), open_bundle(bundle)
    path = out or Path(bundle + SUFFIX * (bundle in shipped_bundles()))
    if path.exists() and open_bundle(str(path)).id != opened.id:
        raise InputError(f"{path} is another bundle; give another --out")
    write_signed(opened, signer, path)
    console.print(plain(f"Signed {opened.id} with key {signer.id}, in {path}."))
