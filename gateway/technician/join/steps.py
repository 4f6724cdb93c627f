"""The steps of a join, in an order that can be interrupted anywhere and begun again.

The Pi's key is on the disk before the service binds the code to it, and the config appears last and at once.
"""

import contextlib
import hmac
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gateway.common.files import json_text, read_json
from gateway.common.join_code import JoinCode
from gateway.common.new_files import NewFile, create_all, refuse_existing
from gateway.edge.config.model import load_config
from gateway.edge.config.site import WIRING_KEYS, WIRING_TABLES, wiring_text
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey, key_set
from gateway.technician.init import site
from gateway.technician.init.template import config_text
from gateway.technician.join.boards import new_wiring, relink
from gateway.technician.join.server import Server
from gateway.technician.join.stopped import Stopped

# While it is there and the config is not, the other files are those of an unfinished join.
_UNFINISHED_KEY = "joining.jwk"
_MAX_DETAIL = 1000


class Join:
    """Raises UserError."""

    def __init__(self, code: JoinCode, config: Path) -> None:
        self._config, self._folder = config, config.absolute().parent
        self._unfinished = self._folder / _UNFINISHED_KEY
        site.require_writable(config)
        self._is_set_up = os.path.lexists(config)
        key_file = load_config(config).gateway.signing_key if self._is_set_up else self._unfinished
        self._key = read_json(key_file, PrivateKey.from_jwk) if key_file.exists() else site.new_gateway_key()
        proof = hmac.digest(self._key.to_jwk()["d"].encode(), code.secret.encode(), "sha256").hex()
        self._server = Server(code, proof)

    def run(self, link: str | None, say: Callable[[str], None]) -> str:
        """Returns the store's id."""
        offer = self._server.call("start")
        try:
            if not self._is_set_up:
                say(f"Joining as {offer['gateway']}. Looking for the board, with reads only.")
                self._set_up(offer, link)
            elif not offer["enrolled"]:
                raise UserError(
                    f"{self._config}: this machine is a gateway already, and nothing is overwritten"
                )
        except UserError as error:
            self.report(error.problem if isinstance(error, Stopped) else "files", str(error))
            raise
        self._unfinished.unlink(missing_ok=True)
        return str(offer["gateway"])

    def report(self, problem: str, detail: str) -> None:
        """For the console."""
        with contextlib.suppress(Stopped):
            self._server.call("progress", problem=problem, detail=detail[:_MAX_DETAIL])

    def _set_up(self, offer: dict[str, Any], link: str | None) -> None:
        draft = self._config.with_name(f"{self._config.name}.joining")
        names = (site.SIGNING_KEY, site.TRUSTED_KEYS, site.PASSWORD, site.BROKER_CA, draft.name)
        ours = [self._folder / name for name in names]
        state_name = site.default_state_dir(self._folder)
        state = self._folder / state_name
        ours.append(state / KEYS_FILE.name)
        if not self._unfinished.exists():
            refuse_existing(ours)
        wiring = json.loads(offer["wiring"] or "{}")
        if is_new := "boards" not in wiring:
            wiring = new_wiring(link, offer["door"] or "front", wiring.get("sensors", {}))

        secrets = {site.SIGNING_KEY: json_text(self._key.to_jwk())}
        public = {site.TRUSTED_KEYS: json_text({"keys": offer["keys"]})}
        mqtt = dict(offer["mqtt"])
        if offer["broker_ca"]:
            mqtt["ca_file"], public[site.BROKER_CA] = site.BROKER_CA, offer["broker_ca"]
        # The wiring was another Pi's, which must not choose this one's keys or transports.
        own = {key: value for key, value in wiring.get("gateway", {}).items() if key in WIRING_KEYS}
        tables: dict[tuple[str, ...], Any] = {
            ("gateway",): site.gateway_table(offer["gateway"], state_name) | own,
            ("mqtt",): mqtt,
        }
        tables |= {
            (kind, name): keys for kind in WIRING_TABLES for name, keys in wiring.get(kind, {}).items()
        }
        if not is_new:
            site.check(self._config, config_text(tables), secrets | public)  # It may be a later release's.
            relink(wiring, link, self._folder, copied=offer["copied"])
        checked = site.check(self._config, text := config_text(tables), secrets | public)

        login = self._enrol(site.enrolment(checked, self._key).to_dict(), wiring_text(text))
        if password := login.pop("password"):
            login["password_file"], secrets[site.PASSWORD] = site.PASSWORD, password + "\n"
        mqtt |= login
        public[draft.name] = config_text(tables)
        try:
            for path in ours:
                path.unlink(missing_ok=True)
            if version := offer["keys_version"]:
                state.mkdir(parents=True, exist_ok=True)
                KEYS_FILE.save(state, TrustedKeys(key_set(offer), version))
                os.chown(state / KEYS_FILE.name, *site.service_owner(state))
            create_all(site.own_files(self._folder, state, secrets, public))
            draft.replace(self._config)
        except OSError as error:
            raise UserError(f"{error.filename}: cannot be written ({error.strerror})") from None

    def _enrol(self, record: dict[str, Any], wiring: str) -> dict[str, Any]:
        if is_first := not self._unfinished.exists():
            draft = self._unfinished.with_suffix(".new")
            draft.unlink(missing_ok=True)
            create_all([NewFile(draft, json_text(self._key.to_jwk()), 0o600)])
            draft.replace(self._unfinished)
            os.sync()
        try:
            return dict(self._server.call("enrol", enrolment=record, wiring=wiring))
        except Stopped as error:
            if is_first and not error.may_pass:  # Otherwise the service may have taken this key.
                self._unfinished.unlink()
            raise
