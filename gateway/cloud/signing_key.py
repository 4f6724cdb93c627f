"""The service's signing key, and the encryption of codes and passes under a key derived from it.

Whoever has the signing key can open the doors anyway, so a second secret would protect nothing more.
"""

import base64
import logging
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from gateway.client import load_signer
from gateway.cloud.config import Config
from gateway.common.files import read_json
from gateway.errors import UserError

log = logging.getLogger(__name__)

_CHAT_NEEDS = {
    "open": "no door can be opened",
    "status": "a door's state cannot be asked for",
    "pass": "nobody gets a pass",
    "revoke": "a pass, PIN or card goes on working after it was cancelled",
}
_FLEET_NEEDS = _CHAT_NEEDS | {
    "hold_open": "no door can be held open",
    "lockdown": "no door can be locked down",
    "resume": "no lockdown or hold can be ended",
    "grant": "no PIN or card can be stored",
    "set_schedule": "no schedule can be set",
    "configure": "no setting can be changed",
    "inspect": "reports and missing events cannot be fetched",
}


class SigningKey:
    """Raises UserError."""

    def __init__(self, config: Config) -> None:
        settings = config.gateways
        signer: Any = load_signer(settings.signing_key)  # A key from a file knows its own rights.
        self.signer, self.rights = signer, signer.public()
        paths = [path for path in (settings.signing_key, settings.earlier_signing_key) if path]
        self._cipher = MultiFernet([_derive(path, may_set_keys=not config.has_fleet) for path in paths])
        self._needs = _FLEET_NEEDS if config.has_fleet else _CHAT_NEEDS

    def log_limits(self) -> None:
        for action, effect in self._needs.items():
            if action not in self.rights.actions:
                log.warning("the signing_key's actions lack %s, so %s", action, effect)

    @property
    def id(self) -> str:
        return str(self.signer.kid)

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, secret: str | None) -> str | None:
        """None if it was erased, or encrypted under a key that the configuration no longer names."""
        try:
            return self._cipher.decrypt(secret or "").decode()
        except InvalidToken:
            return None


def _derive(path: Path, *, may_set_keys: bool) -> Fernet:
    signer: Any = load_signer(path)
    if "set_keys" in signer.actions and not may_set_keys:
        raise UserError(
            f"{path}: this key may set_keys, so whoever broke into this server could shut you out of every "
            "store; keep it offline, and use the key that `door-gateway fleet init` makes"
        )
    private = read_json(path, dict)["d"].encode()
    key = HKDF(SHA256(), 32, salt=None, info=b"door-gateway fleet secrets").derive(private)
    return Fernet(base64.urlsafe_b64encode(key))
