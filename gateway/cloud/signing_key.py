"""The service's signing key, and the encryption of codes and passes under a key derived from it.

Whoever has the signing key can open the doors anyway, so a second secret would protect nothing more.
"""

import base64
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from gateway.client import load_signer
from gateway.cloud.config import GatewaySettings
from gateway.common.files import read_json
from gateway.errors import UserError


class SigningKey:
    """Raises UserError."""

    def __init__(self, settings: GatewaySettings) -> None:
        self.signer = load_signer(settings.signing_key)
        self.actions = _actions(settings.signing_key)
        paths = (settings.signing_key, settings.earlier_signing_key)
        self._cipher = MultiFernet([_derive(path) for path in paths if path])

    @property
    def id(self) -> str:
        return self.signer.kid

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, secret: str | None) -> str | None:
        """None if it was erased, or encrypted under a key that the configuration no longer names."""
        try:
            return self._cipher.decrypt(secret or "").decode()
        except InvalidToken:
            return None


def _actions(path: Path) -> frozenset[str]:
    return frozenset(read_json(path, dict).get("actions") or ("open", "status"))


def _derive(path: Path) -> Fernet:
    load_signer(path)  # It names any mistake in the file.
    if "set_keys" in _actions(path):
        raise UserError(
            f"{path}: this key may set_keys, so whoever broke into this server could shut you out of every "
            "store; keep it offline, and use the key that `door-gateway fleet init` makes"
        )
    private = read_json(path, dict)["d"].encode()
    key = HKDF(SHA256(), 32, salt=None, info=b"door-gateway fleet secrets").derive(private)
    return Fernet(base64.urlsafe_b64encode(key))
