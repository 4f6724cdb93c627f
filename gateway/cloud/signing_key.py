"""The service's signing key, and the encryption of codes and passes under a key derived from it.

Whoever has the signing key can open the doors anyway, so a second secret would protect nothing more.
"""

import base64
import hmac
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from gateway.client import PrivateKey, load_signer
from gateway.cloud.config import Config, GatewaySettings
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


class OwnKey:
    """One of the service's keys. A key from a file knows its own rights."""

    def __init__(self, path: Path) -> None:
        self.signer = read_json(path, PrivateKey.from_jwk)
        public = self.signer.public()
        self.public, self.kid, self.x, self.allows = public, public.kid, public.x, public.allows


def earlier_key_file(settings: GatewaySettings) -> Path:
    """Where the key before the present one is, or would be."""
    return settings.earlier_signing_key or Path(f"{settings.signing_key}.earlier")


class SigningKey:
    """The present key, and while stores change over, the earlier one. Raises UserError."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._needs = _FLEET_NEEDS if config.has_fleet else _CHAT_NEEDS
        self.keys: list[OwnKey] = []
        self.load()

    def load(self) -> bool:
        """Returns whether the files hold other keys than before."""
        settings, earlier = self._config.gateways, earlier_key_file(self._config.gateways)
        paths = [
            settings.signing_key,
            *([earlier] if settings.earlier_signing_key or earlier.exists() else []),
        ]
        keys = list(map(OwnKey, paths))
        if [each.x for each in keys] == self.materials:
            return False
        derived = [_derive(path, may_set_keys=not self._config.has_fleet) for path in paths]
        self._hash_keys = [hmac.digest(each, b"digests", "sha256") for each in derived]
        ciphers = [Fernet(base64.urlsafe_b64encode(each)) for each in derived]
        self._present, self._cipher = ciphers[0], MultiFernet(ciphers)
        self.keys, self.rights = keys, keys[0].public
        return True

    @property
    def materials(self) -> list[str]:
        return [each.x for each in self.keys]

    def for_store(self, key_ids: Collection[str] | None) -> OwnKey:
        """The newest that the store trusts."""
        return next((each for each in self.keys if each.kid in (key_ids or ())), self.keys[0])

    def log_limits(self) -> None:
        for action, effect in self._needs.items():
            if action not in self.rights.actions:
                log.warning("the signing_key's actions lack %s, so %s", action, effect)

    @property
    def id(self) -> str:
        return self.keys[0].kid

    def digests(self, kind: str, text: str) -> list[str]:
        """Under each key, the present one first. Without the key, no guess at `text` can be tested."""
        return [hmac.digest(each, f"{kind} {text}".encode(), "sha256").hex()[:32] for each in self._hash_keys]

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, secret: str | None, *, present_only: bool = False) -> str | None:
        """None if it was erased, or encrypted under a key that the configuration no longer names."""
        try:
            return (self._present if present_only else self._cipher).decrypt(secret or "").decode()
        except InvalidToken:
            return None


def _derive(path: Path, *, may_set_keys: bool) -> bytes:
    signer: Any = load_signer(path)
    if "set_keys" in signer.actions and not may_set_keys:
        raise UserError(
            f"{path}: this key may set_keys, so whoever broke into this server could shut you out of every "
            "store; keep it offline, and use the key that `door-gateway fleet init` makes"
        )
    private = read_json(path, dict)["d"].encode()
    return HKDF(SHA256(), 32, salt=None, info=b"door-gateway fleet secrets").derive(private)
