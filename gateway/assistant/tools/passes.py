"""The pass that a booked customer gets when the store does not answer, and its end with the booking."""

import asyncio
import base64
import functools
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from gateway.assistant.bookings import Booking, Bookings, utc_now
from gateway.assistant.calls import Caller
from gateway.assistant.config import AssistantSettings
from gateway.assistant.records.audit import Audit
from gateway.assistant.replies import Replies
from gateway.assistant.tokens import Tokens
from gateway.assistant.tools.access import opens, opens_until
from gateway.client import Enrolment, render_qr
from gateway.cloud.access import CHAT
from gateway.cloud.credentials.issuing import Credentials, PassRequest
from gateway.cloud.database.connection import Database
from gateway.cloud.database.tables import Row, credentials, gateways
from gateway.cloud.signing_key import SigningKey

log = logging.getLogger(__name__)
BOOKINGS_TIMEOUT_S = 2


@dataclass(frozen=True, kw_only=True)
class ShownPass:
    """`image` is a data URL of `token` as a QR code. `valid_until` is in seconds since 1970."""

    door: str
    valid_until: float
    token: str = field(repr=False)
    image: str = field(repr=False)


class Passes:
    def __init__(
        self,
        settings: AssistantSettings,
        enrolments: Mapping[str, Enrolment],
        *,
        database: Database,
        issuer: Credentials,
        key: SigningKey,
        bookings: Bookings,
        audit: Audit,
        tokens: Tokens,
    ) -> None:
        self._lifetime_s = settings.pass_minutes * 60
        self._early = timedelta(minutes=settings.early_entry_minutes)
        self._enrolments, self._database, self._issuer, self._key = enrolments, database, issuer, key
        self._bookings, self._audit, self._tokens = bookings, audit, tokens

    def possible(self, gateway: str, door: str) -> bool:
        readable = door in self._enrolments[gateway].pass_doors
        return bool(self._lifetime_s and readable and self._key.rights.allows("pass", door))

    async def issue(self, caller: Caller, booking: Booking, door: str, say: Replies) -> str | None:
        """Issues the turn's one pass, and returns the sentence that goes with it."""
        started, gateway = time.monotonic(), booking.store.gateway
        valid_until = int(min(time.time() + self._lifetime_s, opens_until(booking).timestamp()))
        try:
            if earlier := await self.of_turn(caller.command_id):
                return str(earlier.offer)
            if valid_until <= time.time():  # the booking ended while the command waited
                return None
            ((trusted,),) = await self._database.select(sa.select(gateways.c.key_ids).filter_by(id=gateway))
            if trusted is not None and self._key.for_store(trusted).kid not in trusted:
                log.warning("%s does not trust the signing_key, so it takes no command and no pass", gateway)
                return None
            sub = self._tokens.digest("sub", caller.command_id)
            until = datetime.fromtimestamp(valid_until, ZoneInfo(booking.store.time_zone))
            offer = say("pass", until=f"{until:%H:%M}", zone=f"UTC{until.isoformat()[-6:]}")
            request = PassRequest(gateway=gateway, door=door, sub=sub, valid_until=valid_until)
            await self._audit.note(caller, "pass", f"for {gateway}/{door}, until {until:%F %R}", started)
            await self._issuer.issue_pass(
                CHAT, caller.command_id, request, customer=caller.customer, booking=booking.id, offer=offer
            )
        except Exception:  # the customer must still be told what became of the command
            log.exception("%s: no pass could be issued", caller.command_id)
            return None
        return offer

    async def of_turn(self, command_id: str) -> Row | None:
        theirs = credentials.select().filter_by(request_key=CHAT.request_key(command_id))
        return next(iter(await self._database.select(theirs)), None)

    async def show(self, issued: Row) -> ShownPass | None:
        """None once it has run out or is revoked."""
        token = self._key.decrypt(issued.secret)
        if token is None or issued.state != "stored" or issued.valid_until <= time.time():
            return None
        image = await asyncio.to_thread(_image, token)
        return ShownPass(door=issued.door, valid_until=issued.valid_until, token=token, image=image)

    async def revoke_cancelled(self) -> None:
        """One round. A booking system tells us of no cancellation, so each usable pass is looked up."""
        usable = credentials.select().where(
            credentials.c.customer > "",
            credentials.c.state == "stored",
            credentials.c.valid_until > time.time(),
        )
        by_customer = defaultdict(list)
        for issued in await self._database.select(usable):
            by_customer[issued.customer].append(issued)
        await asyncio.gather(*(self._revoke_cancelled(*each) for each in by_customer.items()))

    async def _revoke_cancelled(self, customer: str, passes: Sequence[Row]) -> None:
        now = utc_now()
        try:
            async with asyncio.timeout(BOOKINGS_TIMEOUT_S):
                bookings = await self._bookings.bookings(customer, now)
        except Exception as error:  # a booking system that is down has cancelled nothing
            log.warning("%s: the pass's booking could not be read: %r", passes[0].credential, error)
            return
        for issued in passes:
            stands = issued.valid_until <= now.timestamp() or any(
                (each.id, each.store.gateway) == (issued.booking, issued.gateway)
                and opens(each, issued.door, now, self._early)
                for each in bookings
            )
            if not stands:
                await self._issuer.revoke(CHAT, issued.credential, wait=False)


@functools.lru_cache(maxsize=256)  # drawing is slow, and a page asks for its pass every few seconds
def _image(token: str) -> str:
    return f"data:image/png;base64,{base64.b64encode(render_qr(token)).decode()}"
