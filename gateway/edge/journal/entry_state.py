"""Small values that are kept across a restart, as JSON by name."""

import json
import sqlite3
from typing import Any

from gateway.edge.journal.journal import Journal


def read(db: sqlite3.Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM entry_state WHERE name = ?", (name,)).fetchone()
    return None if row is None else json.loads(row[0])


def write(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO entry_state VALUES (?, ?)", (name, json.dumps(value)))


def load(journal: Journal, name: str) -> Any:
    with journal.connection() as db:
        return read(db, name)


def save(journal: Journal, name: str, value: object) -> None:
    with journal.transaction() as db:
        write(db, name, value)


def latest_date(journal: Journal) -> float | None:
    """The time of the last record that a synchronised clock dated."""
    with journal.connection() as db:
        query = "SELECT dated_at FROM records WHERE dated_at IS NOT NULL ORDER BY seq DESC LIMIT 1"
        return row[0] if (row := db.execute(query).fetchone()) else None
