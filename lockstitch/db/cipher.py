"""Encryption of stored credentials, with a key that lives outside the database."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from lockstitch.errors import LockstitchError

KEY_FILE = "encryption.key"
_WHERE = f"LOCKSTITCH_ENCRYPTION_KEY, or {KEY_FILE} in LOCKSTITCH_HOME"


class Cipher:
    def __init__(self, keys: str) -> None:
        """Takes one key, or several with commas between: the first encrypts, and any decrypts."""
        self._keys = split_keys(keys)

    def keys(self) -> list[str]:
        return self._keys

    def seal(self, secret: str) -> str:
        return Fernet(self.keys()[0]).encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return MultiFernet(map(Fernet, self.keys())).decrypt(sealed).decode()
        except InvalidToken:
            raise LockstitchError(
                f"This database was encrypted with another key. Put its key back: {_WHERE}."
            ) from None

    def opens(self, sealed: str) -> bool:
        try:
            self.unseal(sealed)
        except (LockstitchError, ValueError):
            return False
        return True


class HomeCipher(Cipher):
    """A cipher that follows the key file, so that a rotation needs no restart."""

    def __init__(self, home: Path) -> None:
        super().__init__(key_in(home))
        self._path = home / KEY_FILE

    def keys(self) -> list[str]:
        with suppress(OSError, LockstitchError):  # A file that is lost or spoilt stops only the next start.
            self._keys = split_keys(_read(self._path))
        return self._keys


def split_keys(text: str) -> list[str]:
    keys = [key.strip() for key in text.split(",")]
    try:
        for key in keys:
            Fernet(key)
    except ValueError:
        raise LockstitchError(f"The encryption key ({_WHERE}) is not 32 bytes in URL-safe base64.") from None
    return keys


def key_in(home: Path) -> str:
    """The key in the home folder, made on first use."""
    path = home / KEY_FILE
    if not path.exists():
        # Linked into place when whole, so that neither a kill nor a second process can leave half a key.
        with tempfile.NamedTemporaryFile(dir=home) as draft, suppress(FileExistsError):
            draft.write(Fernet.generate_key())
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return _read(path)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
