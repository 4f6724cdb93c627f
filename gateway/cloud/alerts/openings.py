"""Which openings count against a door."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from gateway.cloud.commands.sending import WAS_SENT, answer_of
from gateway.cloud.database.tables import Row, commands, conditions, events, gateways
from gateway.cloud.stores.records import OPENINGS_FAIL

OPENINGS = ("open", "hold_open", "presented")
# These come from a door or a gateway that is broken, and not from a customer who may not enter.
_FAULTS = {
    "device_unreachable",
    "relay_did_not_switch",
    "lock_did_not_release",
    "journal_unavailable",
    "busy",
    "clock_unknown",
    "credentials_lost",
}
# For a command, these come from a wrong clock or a wrong set-up, and refuse every customer.
_COMMAND_FAULTS = _FAULTS | {"not_yet_valid", "not_permitted", "unknown_door"}
_LOOK_BACK_S = 120

_NOW = sa.bindparam("now", type_=sa.Double)
_ANSWERED_LATE = commands.c.answered_at > commands.c.expires_at
# The chat sends nothing to a store that is away, and notes the attempt.
_ENDED_AT = sa.case((WAS_SENT, commands.c.expires_at), else_=commands.c.created_at)
_UNANSWERED = (
    sa.select(commands, _ENDED_AT.label("ended_at"))
    .where(
        commands.c.created_at > _NOW - _LOOK_BACK_S,
        commands.c.expires_at < _NOW,
        commands.c.action.in_(OPENINGS),
        sa.exists().where(gateways.c.id == commands.c.gateway),
        commands.c.settle_at.is_not(None) | _ANSWERED_LATE | ~WAS_SENT,
        ~sa.exists().where(
            conditions.c.gateway == commands.c.gateway,
            conditions.c.name == OPENINGS_FAIL,
            conditions.c.door == commands.c.door,
            conditions.c.counted_to >= _ENDED_AT,
        ),
    )
    .order_by(_ENDED_AT)
    .limit(200)
)


def worked(claims: Mapping[str, Any]) -> bool:
    """A door without any readback ends every opening as `unknown`, so for it that is no fault."""
    return claims.get("outcome") == "confirmed" or claims.get("reason") == "no_readback"


def is_fault(claims: Mapping[str, Any], *, of_a_command: bool) -> bool:
    faults = _COMMAND_FAULTS if of_a_command else _FAULTS
    return not worked(claims) and (claims.get("outcome") == "unknown" or claims.get("reason") in faults)


def unanswered(connection: sa.Connection) -> list[Row]:
    """Recent openings that had no final answer when their time ran out, and are not yet counted."""
    return list(connection.execute(_UNANSWERED, {"now": time.time()}))


def late_answer(command: Row) -> Mapping[str, Any]:
    """What the store has said by now of one of those, unless it is just that the command never came."""
    answer = answer_of(command)
    if answer and answer.get("reason") not in ("expired", "not_connected"):
        return answer
    return {"outcome": "unknown", "reason": "no_answer"}


def was_unanswered(connection: sa.Connection, command_id: str) -> bool:
    return bool(connection.scalar(sa.select(_ANSWERED_LATE).where(commands.c.id == command_id)))


def opened_since(connection: sa.Connection, command: Row) -> bool:
    later = sa.exists().where(
        events.c.received_at >= command.created_at,
        events.c.at >= int(command.created_at),
        events.c.gateway == command.gateway,
        events.c.door == command.door,
        events.c.name.in_(OPENINGS),
        events.c.outcome == "confirmed",
    )
    return bool(connection.scalar(sa.select(later)))
