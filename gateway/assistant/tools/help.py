"""Reaching a person: the customer gets the contact, and the person on duty gets an alert."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from gateway.assistant import phones
from gateway.assistant.bookings import Store
from gateway.assistant.buttons import Press, read_press
from gateway.assistant.calls import Caller, ToolResult
from gateway.assistant.replies import Replies
from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.commands.sending import answer_of
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import commands

log = logging.getLogger(__name__)
_LOOK_BACK_S, _MOST_MESSAGES, _MESSAGE_CHARS = 3600, 3, 120


def _for_staff(text: str) -> str:
    if (press := read_press(text)) and press.action == "yes":
        text = Press(press.language, action="yes").text  # An offer's name means nothing to a person.
    return phones.mask(text)[:_MESSAGE_CHARS]


class Help:
    def __init__(self, database: Database, conditions: Conditions) -> None:
        self._database, self._conditions = database, conditions

    async def call(
        self, caller: Caller, cause: str, store: Store | None, texts: Sequence[str], say: Replies
    ) -> ToolResult:
        """`cause` is `person`, `danger` or `door`, and `texts` are their last messages. It never raises."""

        def alert(connection: sa.Connection) -> bool:
            wrote = [_for_staff(text) for text in texts[-_MOST_MESSAGES:]]
            details: dict[str, Any] = {"customer": caller.customer, "wrote": wrote}
            gateway, details["door"] = (store.gateway, store.door) if store else ("", None)
            theirs = commands.select().filter_by(customer=caller.customer, action="open")
            theirs = theirs.where(commands.c.created_at > time.time() - _LOOK_BACK_S)
            theirs = theirs.filter_by(gateway=gateway) if gateway else theirs
            if tried := connection.execute(theirs.order_by(commands.c.created_at)).all():
                answer = answer_of(last := tried[-1]) or {"outcome": "unknown", "reason": "no_answer"}
                gateway = last.gateway
                details |= {"door": last.door, "attempts": len(tried), "tried_at": last.created_at}
                details |= {name: answer.get(name) for name in ("outcome", "reason")}
            return self._conditions.help(connection, gateway, caller.customer, f"help_{cause}", details)

        try:
            told = await self._database.run(alert)
        except Exception:  # the contact must be given all the same
            log.exception("%s: the person on duty could not be alerted", caller.command_id)
            told = False
        lines = [
            say("in_danger") if cause == "danger" else "",
            say("contact"),
            say("staff_told") if told else "",
        ]
        return ToolResult(status="ok", reason="person", message="\n".join(filter(None, lines)))
