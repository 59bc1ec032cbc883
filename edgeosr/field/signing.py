"""A bundle's signatures. They cover its manifest, which holds the hash of every other member."""

import io
import zipfile
from pathlib import Path

from edgeosr.bundle.file import SIGNATURES, Bundle
from edgeosr.errors import InputError
from edgeosr.field.keys import Keyring, Signer
from edgeosr.files import write_atomically


def write_signed(bundle: Bundle, signer: Signer, path: Path) -> None:
    """Signatures by other keys stay, and the bundle's id does not change."""
    assert bundle.path
    content = io.BytesIO(bundle.path.read_bytes())
    with zipfile.ZipFile(content, "a") as archive:
        if (name := SIGNATURES + signer.id) not in archive.namelist():
            archive.writestr(zipfile.ZipInfo(name), signer.sign(b"edgeosr bundle\0", bundle.manifest_text))
    write_atomically(path, content.getvalue())


def check_signed(bundle: Bundle, keyring: Keyring) -> None:
    """With no key installed, any bundle will do."""
    signers = (keyring.signer(b"edgeosr bundle\0", bundle.manifest_text, each) for each in bundle.signatures)
    if keyring.ids and not any(signers):
        cause = "has no valid signature by an installed key" if bundle.signatures else "is not signed"
        raise InputError(f"{bundle.id} {cause}, and this sensor has a key; sign it with `edgeosr sign`")
