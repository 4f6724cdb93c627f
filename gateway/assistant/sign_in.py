"""A booking's link, and whether a token still stands: both end with what they were made for."""

import logging
import time

from gateway.assistant.config import AssistantSettings
from gateway.assistant.records.seats import SqlBookings
from gateway.assistant.tokens import Identity, Tokens
from gateway.cloud.bookings.customers import Customers
from gateway.cloud.bookings.models import NO_END, Booking

log = logging.getLogger(__name__)
_DAY_S, _LINK_DAYS = 86400, 31


class SignIn:
    def __init__(
        self, settings: AssistantSettings, tokens: Tokens, customers: Customers, bookings: SqlBookings
    ) -> None:
        self._page = (settings.public_url or f"http://{settings.listen}").rstrip("/")
        self._tokens, self._customers, self._bookings = tokens, customers, bookings

    def link_for(self, booking: Booking) -> str | None:
        """It is the same all day, so that a repeated request gets the same answer."""
        now, ends_at = time.time(), booking.ends_at or NO_END
        if ends_at <= now:
            return None
        latest = (now // _DAY_S + _LINK_DAYS) * _DAY_S
        claims = {"sub": booking.customer, "booking": booking.booking, "iat": booking.created_at}
        token = self._tokens.sign(claims | {"exp": int(min(ends_at, latest)), "extends_to": int(latest)})
        return f"{self._page}/#token={token}"

    async def identify(self, token: str) -> Identity | None:
        if (identity := self._tokens.identify(token, or_extended=True)) is None:
            return None
        if identity.booking:
            store = await self._bookings.store_of_link(
                identity.customer, identity.booking, identity.issued_at
            )
            return Identity(identity.customer, store) if store else None
        erased_at = await self._customers.erased_at(identity.customer)
        if erased_at is not None and identity.issued_at <= erased_at:
            log.warning("a token was refused: its customer was erased once, so it needs a later iat")
            return None
        return identity
