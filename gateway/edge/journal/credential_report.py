"""The report `credentials`. It only reads, and shows neither a code nor its hash."""

import json
from pathlib import Path
from typing import Any

from gateway.edge.journal.query import JournalReader
from gateway.edge.journal.uses import EVERY_DOOR

_TABLES = ("grants", "revocations", "uses")
_GRANT_COLUMNS = ("kind", "sub", "valid_from", "valid_until", "uses", "hours", "key_id")
_PAGE_OF = """SELECT * FROM (SELECT credential, door FROM {}
                             WHERE (credential, door) > (?, ?) ORDER BY 1, 2 LIMIT ?)"""
_LOST = "EXISTS (SELECT 1 FROM lost_codes WHERE credential = page.credential AND door = page.door)"
_QUERY = f"""
    SELECT page.credential, page.door, coalesce(used, 0),
           EXISTS (SELECT 1 FROM revocations WHERE credential = page.credential AND door IN (page.door, ?)),
           {", ".join(f"grants.{column}" for column in _GRANT_COLUMNS)},
           CASE WHEN kind IS NOT NULL AND (code_hash IS NULL OR {{lost}}) THEN TRUE END
    FROM ({" UNION ".join(map(_PAGE_OF.format, _TABLES))}) AS page
    LEFT JOIN grants USING (credential, door) LEFT JOIN uses USING (credential, door)
    ORDER BY 1, 2 LIMIT ?"""


def credential_page(
    state_dir: Path, after: str | None, limit: int
) -> tuple[list[dict[str, Any]], str | None]:
    """One item for each id and door, and the `after` of the next page. Raises UserError.

    Every item has `credential`, `door`, `used` and `revoked`. A revocation for every door has None as its
    door. A grant also has `kind`, `key_id` and those of its terms that are set.
    """
    if not (reader := JournalReader(state_dir)).exists() or not reader.has_table("grants"):
        return [], None
    credential, _, door = (after or "").partition(" ")
    # A journal gains the table only when this release first starts.
    query = _QUERY.format(lost=_LOST if reader.has_table("lost_codes") else "FALSE")
    rows = reader.rows(query, EVERY_DOOR, *(credential, door, limit + 1) * len(_TABLES), limit + 1)
    items = [_item(*row) for row in rows]
    return items[:limit], position(items[limit - 1]) if len(items) > limit else None


def position(item: dict[str, Any]) -> str:
    """The `after` that continues behind an item."""
    return f"{item['credential']} {item['door'] or EVERY_DOOR}"


def _item(credential: str, door: str, used: int, revoked: int, *terms: Any) -> dict[str, Any]:
    grant = {name: value for name, value in zip(_GRANT_COLUMNS, terms[:-1], strict=True) if value is not None}
    if terms[-1]:
        grant["code_lost"] = True
    if "hours" in grant:
        grant["hours"] = json.loads(grant["hours"])
    return {"credential": credential, "door": door or None, "used": used, "revoked": bool(revoked), **grant}
