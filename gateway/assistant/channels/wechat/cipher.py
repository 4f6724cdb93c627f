"""The signatures and the encryption of WeChat's safe mode."""

import base64
import hashlib
import hmac
import os
import re
from typing import Self

from cryptography.hazmat.primitives import ciphers, padding

from gateway.assistant.config import WeChatSettings
from gateway.common.files import read_secret
from gateway.errors import UserError

# WeChat pads to the length of the key, and not to that of AES's block.
_PADDING = padding.PKCS7(256)


class Cipher:
    def __init__(self, app_id: str, token: str, aes_key: str) -> None:
        self._app_id, self._token = app_id.encode(), token
        key = base64.b64decode(f"{aes_key}=")
        self._aes = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(key[:16]))

    @classmethod
    def from_settings(cls, settings: WeChatSettings) -> Self:
        """Raises UserError."""
        token, aes_key = read_secret(settings.token_file).strip(), read_secret(settings.aes_key_file).strip()
        if not re.fullmatch(r"[!-~]{3,}", token):
            raise UserError(f"{settings.token_file}: needs the Token of the account's server settings")
        if not re.fullmatch(r"[A-Za-z0-9+/]{43}", aes_key):
            raise UserError(f"{settings.aes_key_file}: needs the account's EncodingAESKey, of 43 characters")
        return cls(settings.app_id, token, aes_key)

    def sign(self, *parts: str) -> str:
        return hashlib.sha1("".join(sorted([self._token, *parts])).encode()).hexdigest()

    def is_signed(self, signature: str, *parts: str) -> bool:
        return hmac.compare_digest(signature.encode(), self.sign(*parts).encode())

    def encrypt(self, message: bytes, random: bytes | None = None) -> str:
        content = (random or os.urandom(16)) + len(message).to_bytes(4) + message + self._app_id
        padder, encryptor = _PADDING.padder(), self._aes.encryptor()
        padded = padder.update(content) + padder.finalize()
        return base64.b64encode(encryptor.update(padded) + encryptor.finalize()).decode()

    def decrypt(self, encrypted: str) -> bytes:
        """Only for a text whose signature was checked. Raises ValueError."""
        unpadder, decryptor = _PADDING.unpadder(), self._aes.decryptor()
        padded = decryptor.update(base64.b64decode(encrypted)) + decryptor.finalize()
        content = unpadder.update(padded) + unpadder.finalize()
        end = 20 + int.from_bytes(content[16:20])
        if content[end:] != self._app_id:
            raise ValueError("the message is for another account")
        return content[20:end]
