"""The timeline as CSV."""

import io
from collections.abc import AsyncIterator
from datetime import datetime, tzinfo

from gateway.cloud.database.connection import Database
from gateway.cloud.history.timeline import Entry, TimelineQuery, search
from gateway.common.spreadsheet import write_rows

COLUMNS = (
    *("time", "gateway", "epoch", "seq", "door", "board", "reader", "action", "event", "active", "mode"),
    *("outcome", "evidence", "reason", "via", "credential", "command_id", "sub", "detail"),
    *("caller", "customer"),
)
PAGE_SIZE = 500
# Without this mark, Excel does not read the file as UTF-8, and garbles Chinese.
_BYTE_ORDER_MARK = "\ufeff"


async def csv_parts(database: Database, query: TimelineQuery, zone: tzinfo) -> AsyncIterator[str]:
    """One page at a time, so that a long history takes little memory."""
    yield _BYTE_ORDER_MARK + _text([list(COLUMNS)])
    query = query.model_copy(update={"order": "oldest", "limit": PAGE_SIZE, "after": None})
    while True:
        page = await search(database, query)
        yield _text([_row(event, zone) for event in page.items])
        if page.next is None:
            return
        query = query.model_copy(update={"after": page.next})


def _row(event: Entry, zone: tzinfo) -> list[object]:
    claims = event.model_dump()
    claims["time"] = datetime.fromtimestamp(event.at, zone).isoformat(timespec="milliseconds")
    return [claims.get(column) for column in COLUMNS]


def _text(rows: list[list[object]]) -> str:
    out = io.StringIO()
    write_rows(rows, out)
    return out.getvalue()
