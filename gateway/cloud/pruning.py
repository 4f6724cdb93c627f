"""Deleting what is older than the retention."""

import logging
import time

import sqlalchemy as sa

from gateway.cloud.access import CHAT
from gateway.cloud.audit import IS_CHAT_STEP
from gateway.cloud.commands.wishes import VERSIONS
from gateway.cloud.database.chat_tables import turns, wechat_notes
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import (
    audit,
    commands,
    conditions,
    credentials,
    deliveries,
    events,
    holdings,
    wishes,
)

log = logging.getLogger(__name__)

DELIVERY_DAYS = 3
# A transaction stays short, because on SQLite an opening waits for it.
_AT_ONCE = 1000


async def prune(database: Database, chat_before: float, before: float) -> None:
    """What the chat made has a retention of its own."""

    def limit(table: sa.Table) -> sa.ColumnElement[float]:
        by_chat = {audit: IS_CHAT_STEP, credentials: credentials.c.offer.is_not(None)}.get(table)
        if by_chat is None:  # The API opens for customers too.
            by_chat = table.c.customer.is_not(None) & ~sa.exists().where(
                audit.c.command_id == table.c.id, audit.c.caller != CHAT.name
            )
        return sa.case((by_chat, chat_before), else_=before)

    latest = max(before, chat_before)  # An index can use this bound, and not `limit`.
    in_force = (wishes.c.state == "stored") & wishes.c.action.in_(VERSIONS)
    # A revoked pass is remembered until it expires, because a new journal must be told of it.
    ended_grant = credentials.c.state.in_(("failed", "revoked")) & (credentials.c.kind != "pass")
    # Without its row, the booking's next PUT would bring a revoked code back.
    ended_grant &= credentials.c.booking.is_(None) | credentials.c.retired
    for table, old in (
        (events, (events.c.at < int(before)) & (events.c.received_at < before)),
        (commands, (commands.c.created_at < latest) & (commands.c.created_at < limit(commands))),
        (audit, (audit.c.at < latest) & (audit.c.at < limit(audit))),
        (conditions, (conditions.c.name == "help") & (conditions.c.since < chat_before)),
        (turns, turns.c.at < chat_before),
        (wechat_notes, wechat_notes.c.expires_at < time.time()),
        (wishes, (wishes.c.changed_at < before) & (wishes.c.state != "pending") & ~in_force),
        (
            credentials,
            (credentials.c.changed_at < limit(credentials))
            & (ended_grant | (credentials.c.valid_until < limit(credentials))),
        ),
    ):
        await _delete(database, table, old)
    forgotten = holdings.c.item.is_(None) & (sa.func.coalesce(holdings.c.revoked_until, 0) < time.time())
    await _delete(database, holdings, forgotten)
    undelivered = deliveries.c.created_at < time.time() - DELIVERY_DAYS * 86400
    if count := await _delete(database, deliveries, undelivered):
        log.error(
            "%d webhooks and alerts were dropped, because nobody took them for %d days", count, DELIVERY_DAYS
        )


async def _delete(database: Database, table: sa.Table, old: sa.ColumnElement[bool]) -> int:
    """The search may read the whole table, so it is no part of the transaction."""
    key, total = table.primary_key.columns, 0
    while found := await database.select(sa.select(*key).where(old).limit(_AT_ONCE)):
        # SQLite uses no index for a list of tuples.
        some = key[0].in_({row[0] for row in found}) & sa.tuple_(*key).in_(found)
        total += await database.change(table.delete().where(some, old))
    return total
