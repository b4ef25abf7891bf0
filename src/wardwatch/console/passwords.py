"""Hashing passwords with Argon2id."""

import secrets
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from wardwatch.errors import InputError

SHORTEST, LONGEST = 12, 1024

# OWASP's setting. It leaves the cores to a sensor on the same machine.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"a password needs {SHORTEST} to {LONGEST:,} characters")
    return _HASHER.hash(_bytes(password))


def is_password(password: str, password_hash: str) -> bool:
    try:
        return _HASHER.verify(password_hash, _bytes(password))
    except VerificationError:
        return False


@cache
def decoy_hash() -> str:
    """Checked for a name with no password, which is then refused as slowly as any other."""
    return hash_password(secrets.token_urlsafe(32))


def _bytes(password: str) -> bytes:
    """Keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
