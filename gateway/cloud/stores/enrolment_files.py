"""Loading the files in `[gateways] enrolments` into the list of stores, when they are new or changed."""

import hashlib
import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from gateway.client import load_enrolment
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import gateways, imported, insert
from gateway.cloud.stores.records import save
from gateway.errors import UserError

log = logging.getLogger(__name__)


class EnrolmentFiles:
    def __init__(self, database: Database, paths: Sequence[Path]) -> None:
        self._database, self._paths = database, paths
        self.gateways: set[str] = set()
        self._seen: dict[Path, dict[str, Any]] = {}

    async def load(self) -> None:
        """Raises UserError."""
        records = {path: load_enrolment(path).to_dict() for path in self._paths}
        by_id: dict[str, dict[str, Any]] = {}
        for path, record in records.items():
            if by_id.setdefault(record["gateway"], record) != record:
                raise UserError(f"{path}: two records name {record['gateway']!r}; list all its keys in one")
        self.gateways.update(by_id)
        for path, record in records.items():
            if self._seen.get(path) != record:
                await self._database.run(partial(_load, path=path, record=record))
                self._seen[path] = record


def _load(connection: sa.Connection, path: Path, record: dict[str, Any]) -> None:
    key = {"kind": "enrolment", "id": record["gateway"]}
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
    if (earlier := connection.scalar(sa.select(imported.c.digest).filter_by(**key))) == digest:
        return
    noting = insert(connection, imported).values(**key, digest=digest)
    connection.execute(noting.on_conflict_do_update(index_elements=list(key), set_={"digest": digest}))
    store = connection.execute(gateways.select().filter_by(id=record["gateway"])).first()
    if store is None or earlier or store.enrolment["keys"] == record["keys"] or not _outdated(path, store):
        save(connection, "(enrolments)", record)
    else:
        log.warning("%s was not loaded: the store answers with the other keys that the service has", path)


def _outdated(path: Path, store: Any) -> bool:
    """A file that is listed for the first time may be from a Pi that has been replaced since."""
    return bool(store.online or path.stat().st_mtime < (store.last_seen or 0))
