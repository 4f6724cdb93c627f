"""Changing the service's key in two steps, each of which stores a key set.

The first set adds a new key. The service then signs everything again under it, store by store. The second
set removes the earlier key. A store that is offline gets the latest set when it returns.
"""

import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

import sqlalchemy as sa

from gateway.client import PrivateKey, PublicKey, Signer, key_list, sign_key_set
from gateway.cloud.agreement import keys
from gateway.cloud.config import Config
from gateway.cloud.credentials.issuing import protected
from gateway.cloud.database.tables import credentials, gateways, joins, logins
from gateway.cloud.signing_key import SigningKey, earlier_key_file
from gateway.common.files import read_text
from gateway.common.new_files import NewFile, Owner, create_all
from gateway.errors import UserError

Keys = Mapping[str, PublicKey]
_NAMED = 5


def begin(
    connection: sa.Connection, config: Config, caller: str, recovery: Signer, given: Keys | None
) -> str:
    """Returns the new key's id. Raises UserError."""
    key = SigningKey(config)
    trusted, version = _trusted(connection, recovery, given)
    present, *earlier = key.keys
    held = {each.x for each in trusted.values()}
    if earlier and earlier[0].x in held and earlier[0].x != present.x:
        if present.x in held:
            raise UserError("a change of key is under way; end it with --finish")
        new = present.signer  # The files were changed, and the set was not stored.
    else:
        new = PrivateKey.generate(
            f"fleet-{secrets.token_hex(4)}",
            actions=sorted(present.public.actions),
            doors=present.public.doors,
        )
    token = _sign(recovery, {**trusted, new.kid: new.public()}, version + 1)
    if new is not present.signer:
        encrypt_again(connection, key)
        file = config.gateways.signing_key
        _write(earlier_key_file(config.gateways), read_text(file), like=file)
        _write(file, json.dumps(new.to_jwk(), indent=2) + "\n", like=file)
    keys.store(connection, caller, token, SigningKey(config))
    return str(new.kid)


def finish(connection: sa.Connection, config: Config, caller: str, recovery: Signer, *, force: bool) -> str:
    """Returns the id of the key that was removed. Raises UserError."""
    key = SigningKey(config)
    present, *earlier = key.keys
    trusted, version = _trusted(connection, recovery, None) if earlier else ({}, 0)
    rest = {kid: each for kid, each in trusted.items() if each.x not in key.materials[1:]}
    if len(rest) == len(trusted) or present.x not in {each.x for each in rest.values()}:
        raise UserError("no change of key is under way; begin one by leaving out --finish")
    online = sa.select(*gateways.c["id", "key_ids", "held", "restoring", "check_at"]).where(gateways.c.online)
    behind = [
        store.id
        for store in connection.execute(online)
        if (store.held or {}).get("key_id") != present.kid or store.restoring
    ]
    if behind and not force:
        raise UserError(
            f"{len(behind)} store(s) still need the earlier key, such as {', '.join(behind[:_NAMED])}; wait, "
            "or upgrade those that have `upgrade`. With --force, their codes stop until they have caught up"
        )
    keys.store(connection, caller, _sign(recovery, rest, version + 1), key)
    return earlier[0].kid


def _trusted(connection: sa.Connection, recovery: Signer, given: Keys | None) -> tuple[Keys, int]:
    """The keys that the stores trust, and the highest version so far."""
    stored = keys.stored(connection)
    seen = [
        best
        for held in connection.scalars(sa.select(gateways.c.held))
        if (best := (held or {}).get("best_keys"))
    ]
    version = max([stored[1].version if stored else 0, *(each["version"] for each in seen)])
    if given is None and stored and stored[1].version == version:
        given = stored[1].keys
    if given is None:
        sets = {each["hash"]: each["keys"] for each in seen if each["keys"]}
        if len(sets) != 1:
            why = "the stores trust different keys" if sets else "no store has told which keys it trusts"
            raise UserError(
                f"{why}; list the keys that all should trust in a JWK set, and name it with --keys"
            )
        given = key_list(*sets.values())
    signer = given.get(recovery.kid)
    probe = b"door-gateway"
    if not (
        signer
        and signer.allows("set_keys", None)
        and signer.verifies(recovery.alg, probe, recovery.sign(probe))
    ):
        raise UserError(f"--recovery-key: the stores do not let the key {recovery.kid!r} set_keys")
    return given, version


def _sign(recovery: Signer, trusted: Keys, version: int) -> str:
    try:
        return sign_key_set(recovery, [each.to_jwk() for each in trusted.values()], keys_version=version)
    except ValueError as error:
        raise UserError(f"the key set cannot be signed: {error}") from None


def encrypt_again(connection: sa.Connection, key: SigningKey) -> None:
    """Under the present key, because the earlier one may be overwritten or taken away."""
    stored = sa.select(*credentials.c["id", "kind", "secret"]).where(credentials.c.secret.is_not(None))
    if is_only_key := len(key.keys) == 1:  # The codes of an earlier release have no hash.
        stored = stored.where(credentials.c.code_hash.is_(None), credentials.c.kind != "pass")
    rows = [
        {"row": row.id, "old": row.secret} | protected(key, row.kind, text)
        for row in connection.execute(stored)
        if (text := key.decrypt(row.secret))
        and (is_only_key or not key.decrypt(row.secret, present_only=True))
    ]
    if rows:
        unchanged = credentials.update().filter_by(id=sa.bindparam("row"), secret=sa.bindparam("old"))
        connection.execute(unchanged, rows)
    for table in () if is_only_key else (joins, logins):
        for gateway, secret in connection.execute(sa.select(*table.c["gateway", "secret"])).all():
            if (text := key.decrypt(secret)) and not key.decrypt(secret, present_only=True):
                unchanged = table.update().filter_by(gateway=gateway, secret=secret)
                connection.execute(unchanged.values(secret=key.encrypt(text)))


def _write(path: Path, text: str, like: Path) -> None:
    """The service must still be able to read it if this runs under sudo."""
    owner = Owner(like.stat().st_uid, like.stat().st_gid) if os.geteuid() == 0 else Owner()
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    create_all([NewFile(draft, text, 0o600, owner)])
    draft.replace(path)
