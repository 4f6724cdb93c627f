"""Making, hashing and checking passwords."""

import asyncio
import hashlib
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from pwdlib import PasswordHash

MIN_LENGTH, MAX_LENGTH = 12, 256
# Small letters and digits that nobody mistakes for each other on a phone.
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"

_hasher = PasswordHash.recommended()
# One Argon2 hash takes 64 MiB, so they take turns.
_thread = ThreadPoolExecutor(1, "passwords")


def generate() -> str:
    """79 random bits."""
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(4))


def as_typed(text: str) -> str:
    """A Chinese keyboard may type full-width letters, and pasting may add a space."""
    return unicodedata.normalize("NFKC", text).strip()


def digest(text: str) -> str:
    """A fast hash, for a random secret such as a cookie."""
    return hashlib.sha256(text.encode()).hexdigest()


async def hash_of(password: str) -> str:
    return await asyncio.get_running_loop().run_in_executor(_thread, _hasher.hash, as_typed(password))


async def matches(password: str, stored_hash: str | None) -> bool:
    """Without a hash it takes as long, so the time does not tell which names exist."""
    if stored_hash is None:
        await hash_of(password)
        return False
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_thread, _hasher.verify, as_typed(password), stored_hash)
