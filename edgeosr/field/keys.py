"""Ed25519 keys: the private one that an operator signs with, and the public ones that a sensor trusts.

The library is imported only where there is a key, so that a daemon with none starts sooner and is smaller.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import platformdirs

from edgeosr.errors import InputError
from edgeosr.files import digest_of, write_atomically

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

# What is signed begins with its purpose, so that a signature made for one cannot serve for the other.
Purpose = Literal[b"edgeosr command\0", b"edgeosr bundle\0"]
ID_BYTES = 8


def usual_key_path() -> Path:
    return platformdirs.user_config_path("edgeosr") / "signing.key"


def key_id(key: "Ed25519PublicKey") -> str:
    return digest_of(key.public_bytes_raw())[: 2 * ID_BYTES]


def _public_pem(key: "Ed25519PublicKey") -> bytes:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def public_path(private: Path) -> Path:
    return private.with_name(f"{private.name.removesuffix('.key')}.pub")


def create_key(path: Path) -> str:
    """Write a private key that only its owner can read, and its public half beside it. Returns their id."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    for each in (path, public_path(path)):
        if each.exists():
            raise InputError(f"{each} exists, and sensors may trust it; give another --out")
    key = Ed25519PrivateKey.generate()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.flush()
        os.fsync(file.fileno())
    write_atomically(public_path(path), _public_pem(key.public_key()))
    return key_id(key.public_key())


def _read_key(path: Path, load: Callable[[bytes], Any], kind: type, fix: str) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm

    with contextlib.suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := load(path.read_bytes()), kind):
            return key
    raise InputError(f"{path} is not {fix}")


def read_public_key(path: Path) -> "Ed25519PublicKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    fix = "an Ed25519 public key; give the .pub file, and keep the private key off the sensor"
    return _read_key(path, load_pem_public_key, Ed25519PublicKey, fix)


class Signer:
    def __init__(self, path: Path | None) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        if not (path := path or usual_key_path()).is_file():
            raise InputError(f"there is no private key at {path}; give --key, or make one with `edgeosr keys create`")
        fix = "an Ed25519 private key without a password; give the file that `edgeosr keys create` made"
        self._key = _read_key(path, lambda pem: load_pem_private_key(pem, None), Ed25519PrivateKey, fix)
        self.id = key_id(self._key.public_key())

    def sign(self, purpose: Purpose, message: bytes) -> bytes:
        """The key's id and then the signature proper."""
        return bytes.fromhex(self.id) + self._key.sign(purpose + message)


class Keyring:
    """The public keys in a state folder."""

    def __init__(self, state_folder: Path) -> None:
        self._folder = state_folder / "keys"
        self._keys = {key_id(key): key for key in map(read_public_key, sorted(self._folder.glob("*.pub")))}

    @property
    def ids(self) -> list[str]:
        return list(self._keys)

    def add(self, raw: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            key = Ed25519PublicKey.from_public_bytes(raw)
        except ValueError:
            raise InputError("that is not an Ed25519 public key") from None
        write_atomically(self._folder / f"{key_id(key)}.pub", _public_pem(key))
        self._keys[key_id(key)] = key

    def remove(self, name: str) -> None:
        if name not in self._keys:
            raise InputError(f"no key {name} is installed; `edgeosr keys list` shows those that are")
        for path in self._folder.glob("*.pub"):
            if key_id(read_public_key(path)) == name:
                path.unlink()
        del self._keys[name]

    def signer(self, purpose: Purpose, message: bytes, signature: bytes) -> str | None:
        """The id of the installed key that made this signature, if one did."""
        if key := self._keys.get(name := signature[:ID_BYTES].hex()):
            from cryptography.exceptions import InvalidSignature

            with contextlib.suppress(InvalidSignature):
                key.verify(signature[ID_BYTES:], purpose + message)
                return name
        return None
