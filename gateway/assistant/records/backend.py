"""Bookings that the operator's backend owns. It pushes them to the service, and decides each change."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2

from gateway.assistant.bookings import Booking, Customer, Declined, Store
from gateway.assistant.records.seats import SqlBookings
from gateway.cloud.access import CHAT
from gateway.cloud.alerts.webhooks import WebhookSigner
from gateway.cloud.bookings.models import BookingRequest
from gateway.cloud.problems import Problem
from gateway.cloud.service import Service

_MAX_ANSWER_BYTES = 64 * 1024
_DESCRIBING = {"booking", "customer", "gateway", "doors", "starts_at", "ends_at", "label"}


class BackendBookings:
    """Raises UserError. What the backend answers is stored as if it had been pushed."""

    def __init__(self, url: str, secret_file: Path, cloud: Service) -> None:
        self._url, self._signer, self._held = url, WebhookSigner(secret_file), cloud.bookings
        self._known = SqlBookings(cloud.database, every_store=True)
        self._http = httpx2.AsyncClient(timeout=None, trust_env=False)

    async def close(self) -> None:
        await self._http.aclose()

    async def customer(self, customer_id: str) -> Customer | None:
        """Somebody who is signed in may book before the backend has pushed anything of them."""
        return await self._known.customer(customer_id) or Customer(id=customer_id)

    async def stores(self) -> Sequence[Store]:
        return await self._known.stores()

    async def bookings(self, customer_id: str, ending_after: datetime) -> Sequence[Booking]:
        known = await self._known.bookings(customer_id, ending_after)
        return [replace(each, changeable=True) for each in known]

    async def book(
        self, customer_id: str, store_id: str, starts_at: datetime, ends_at: datetime, key: str
    ) -> Booking:
        (store,) = [each for each in await self.stores() if each.id == store_id]
        wanted = {"customer": customer_id, "gateway": store.gateway, "doors": [store.door]}
        times = {"starts_at": _seconds(starts_at), "ends_at": _seconds(ends_at)}
        answer = await self._ask("create", wanted | times, key)
        return await self._store(answer["booking"], wanted, answer)

    async def extend(self, customer_id: str, booking_id: str, ends_at: datetime, key: str) -> Booking:
        held = await self._held.get(CHAT, booking_id)
        data = held.model_dump(include=_DESCRIBING) | {"ends_at": _seconds(ends_at)}
        answer = await self._ask("extend", data, key)
        # An answer that leaves out the PIN or the card must not end them.
        kept = held.model_dump(include=set(BookingRequest.model_fields) - {"ends_at"})
        return await self._store(booking_id, kept, answer)

    async def cancel(self, customer_id: str, booking_id: str, key: str) -> bool:
        held = await self._held.get(CHAT, booking_id)
        answer = await self._ask("cancel", held.model_dump(include=_DESCRIBING), key)
        version = answer.get("version")
        try:
            await self._held.end(CHAT, booking_id, version if type(version) is int else None)
        except Problem as problem:
            # The backend may have pushed the end meanwhile, under a later version.
            if problem.reason != "stale_version" or await self._known.booking(booking_id):
                raise
        return True

    async def _ask(self, change: str, data: dict[str, Any], key: str) -> dict[str, Any]:
        """Raises Declined. Any other exception means that the change is not confirmed."""
        body = json.dumps({"type": f"booking.{change}", "timestamp": time.time(), "data": data})
        content = b""
        async with self._http.stream(
            "POST", self._url, content=body, headers=self._signer.headers(key, body)
        ) as reply:
            if reply.status_code not in (200, 409):
                raise ValueError(f"booking_url answered {reply.status_code}")
            async for piece in reply.aiter_bytes():
                if len(content := content + piece) > _MAX_ANSWER_BYTES:
                    raise ValueError("booking_url's answer is too long")
        match reply.status_code, json.loads(content):
            case 409, {"message": str(message)}:
                raise Declined(message)
            case 200, {"booking": str()} as answer if all(
                answer.get(name, data[name]) == data[name] for name in ("booking", "customer") if name in data
            ):
                return dict(answer)
        raise ValueError("booking_url must answer 200 with this `booking`, or 409 with a `message`")

    async def _store(self, booking_id: str, known: dict[str, Any], answer: dict[str, Any]) -> Booking:
        given = {name: answer[name] for name in BookingRequest.model_fields if name in answer}
        try:
            await self._held.put(CHAT, booking_id, BookingRequest.model_validate(known | given))
        except Problem as problem:
            if problem.reason != "stale_version":  # otherwise the backend has pushed a later one meanwhile
                raise
        if (booking := await self._known.booking(booking_id)) is None:
            raise ValueError("the booking in booking_url's answer has been cancelled since")
        return booking


def _seconds(moment: datetime) -> float:
    seconds = moment.timestamp()
    return int(seconds) if seconds.is_integer() else seconds
