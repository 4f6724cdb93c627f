"""The signed key set that every store should have."""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from gateway.client import KeySet, read_key_set
from gateway.cloud import audit
from gateway.cloud.database.tables import gateways, service
from gateway.cloud.problems import Problem, as_invalid_request
from gateway.cloud.signing_key import SigningKey
from gateway.cloud.stores.holdings import check_soon


class StoredKeySet(BaseModel):
    keys_version: int
    key_ids: list[str]
    stores_behind: int = Field(
        description="Those that have not yet been seen with this version or a later one"
    )


def stored(connection: sa.Connection) -> tuple[str, KeySet] | None:
    token = connection.scalar(sa.select(service.c.key_set))
    return (token, read_key_set(token)) if token else None


def view(connection: sa.Connection) -> StoredKeySet:
    if not (found := stored(connection)):
        raise Problem(404, "unknown_key_set", "no key set has been stored")
    _, (_, version, keys) = found
    behind = sa.func.coalesce(gateways.c.status["keys_version"].as_float(), 0) < version
    count = connection.scalar(sa.select(sa.func.count()).select_from(gateways).where(behind))
    return StoredKeySet(keys_version=version, key_ids=list(keys), stores_behind=count or 0)


def store(connection: sa.Connection, caller: str, token: str, key: SigningKey) -> None:
    """Only a store can check the signature. So until one has taken a set, any other may replace it."""
    with as_invalid_request():
        new = read_key_set(token := token.strip())
    if not any(each.x in key.materials for each in new.keys.values()):
        detail = "the set has none of this service's keys, so no store would obey the service any more"
        raise Problem(422, "invalid_request", detail)
    connection.execute(sa.select(service.c.instance).with_for_update())
    if (found := stored(connection)) and found[1].id != new.id and new.version <= found[1].version:
        taken = gateways.c.status["keys_version"].as_float() == found[1].version
        if connection.scalar(sa.select(sa.exists().where(taken))):
            raise Problem(409, "stale_version", f"sign the set with a keys_version above {found[1].version}")
    connection.execute(service.update().values(key_set=token))
    audit.record(connection, caller, "set_keys", keys_version=new.version, keys=list(new.keys))
    check_soon(connection, None)
