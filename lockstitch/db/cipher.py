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
        """`keys` is one key or several with commas between: the first encrypts, and any decrypts."""
        try:
            self._fernet = MultiFernet([Fernet(key.strip()) for key in keys.split(",")])
        except ValueError:
            raise LockstitchError(
                f"The encryption key ({_WHERE}) is not 32 bytes in URL-safe base64."
            ) from None

    def seal(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise LockstitchError(
                f"This database was encrypted with another key. Put its key back: {_WHERE}."
            ) from None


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
    return path.read_text(encoding="utf-8-sig", errors="replace")
