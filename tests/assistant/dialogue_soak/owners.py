"""The three owners of bookings. Each notes what it really holds, and when that changed."""

import asyncio
import json
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook

from gateway.assistant import Booking, Customer, Declined, Door
from gateway.assistant.records.seats import SqlBookings
from tests.assistant.dialogue_soak.world import CUSTOMER, OWN_NUMBER, STORE
from tests.cloud.receiver import SECRET

REFUSAL = "Your balance is too low."
FAULTS = ("slow", "too_slow", "refuses", "fails_before", "fails_after", "garbles", "twice")


@dataclass(frozen=True)
class Change:
    """A new booking has no `before`, a cancelled one no `after`. The operator's have no `asked_at`."""

    asked_at: float | None
    at: float
    before: Booking | None
    after: Booking | None

    @property
    def kind(self):
        return "book" if self.before is None else "cancel" if self.after is None else "extend"


class Owner:
    """`faults` is asked for the fault of each request, or None."""

    def __init__(self, rig, faults):
        self.rig, self.faults, self.changes, self.held = rig, faults, [], {}

    def note(self, booking_id, after, asked_at=None):
        if (before := self.held.get(booking_id)) != after:
            self.changes.append(Change(asked_at, time.time(), before, after))
            self.held[booking_id] = after

    def held_at(self, moment):
        latest = {(each.before or each.after).id: each.after for each in self.changes if each.at <= moment}
        return list(filter(None, latest.values()))

    def doors_at(self, moment, as_of=None):
        held = self.held_at(as_of or moment)
        current = [each for each in held if each.starts_at.timestamp() <= moment < each.ends_at.timestamp()]
        return {door.id for each in current for door in each.doors or [Door(id=STORE.door)]}

    async def begin(self):
        """Once the service runs."""
        seats = SqlBookings(self.rig.fleet.database)
        await seats.add_store(STORE, 1)
        await seats.add_customer(CUSTOMER, OWN_NUMBER)

    async def put(self, booking_id, booking):
        """The operator makes a booking or, with None, cancels it."""
        self.note(booking_id, booking)


class Seats(Owner):
    """The service's own table, which is only watched."""

    async def begin(self):
        await super().begin()
        self._seats = self.rig.assistant.bookings
        for name in ("book", "cancel", "extend"):
            setattr(self._seats, name, self._watching(getattr(self._seats, name)))

    def _watching(self, change):
        async def watched(*arguments):
            asked_at, answer = time.time(), await change(*arguments)
            await self._look(asked_at)
            return answer

        return watched

    async def _look(self, asked_at=None):
        found = {each.id: each for each in await self._seats.bookings(CUSTOMER, _moment(0))}
        for booking_id in [*self.held, *found]:
            self.note(booking_id, found.get(booking_id), asked_at)

    async def put(self, booking_id, booking):
        if booking:
            times = booking.starts_at, booking.ends_at
            await SqlBookings.book(self._seats, CUSTOMER, STORE.id, *times, booking_id, booking.doors)
        else:
            await self._seats.remove(booking_id)
        await self._look()


class _Outside(Owner):
    """It does each key once, and may be slow, refuse, or fail before or after it has acted."""

    def __init__(self, rig, faults):
        super().__init__(rig, faults)
        self._done = {}

    async def decide(self, fault, key, booking_id, change):
        asked_at = time.time()
        await asyncio.sleep(6 if fault == "slow" else 0.1)
        if fault == "fails_before":
            raise ConnectionError
        if key not in self._done:
            if fault == "refuses":
                raise Declined(REFUSAL)
            self.note(booking_id, after := change(before := self.held.get(booking_id)), asked_at)
            self._done[key] = after or before
        if fault in ("too_slow", "fails_after", "garbles", "twice"):
            await self.push(self._done[key].id)
        await asyncio.sleep(60 if fault == "too_slow" else 0)
        if fault in ("fails_after", "forgets_to_push"):
            raise ConnectionError
        return self._done[key]

    async def push(self, booking_id):
        pass


class PythonObject(_Outside):
    current = None

    def __init__(self, rig, faults):
        super().__init__(rig, faults)
        PythonObject.current = self
        rig.tables["assistant"]["bookings"] = f"{__name__}:current_object"

    async def customer(self, customer_id):
        return Customer(id=customer_id, phone=OWN_NUMBER)

    async def stores(self):
        return [STORE]

    async def bookings(self, customer_id, ending_after):
        return [each for each in self.held.values() if each and each.ends_at > ending_after]

    async def book(self, customer_id, store_id, starts_at, ends_at, key):
        made = Booking(id=key, store=STORE, seat="1", starts_at=starts_at, ends_at=ends_at)
        return await self._answer(key, key, lambda _: made)

    async def extend(self, customer_id, booking_id, ends_at, key):
        return await self._answer(key, booking_id, lambda held: replace(held, ends_at=ends_at))

    async def cancel(self, customer_id, booking_id, key):
        answer = await self._answer(key, booking_id, lambda _: None)
        return isinstance(answer, Booking) or answer

    async def _answer(self, *request):
        booking = await self.decide(fault := self.faults(), *request)
        return "done" if fault == "garbles" else booking


def current_object():
    return PythonObject.current


class Backend(_Outside):
    """At `booking_url`. To answer `twice` is to push the booking as well, before the answer."""

    def __init__(self, rig, faults):
        super().__init__(rig, faults)
        self.requests = []
        rig.hosts["backend.test"] = self._serve
        rig.tables["assistant"] |= {
            "booking_url": "http://backend.test/",
            "booking_secret_file": "webhook.secret",
        }

    async def put(self, booking_id, booking):
        self.note(booking_id, booking)
        await self.push(booking_id)

    async def push(self, booking_id):
        path, booking = f"/v1/bookings/{booking_id}", self.held[booking_id]
        reply = await (
            self.rig.http.put(path, json=_body(booking)) if booking else self.rig.http.delete(path)
        )
        assert reply.is_success, reply.text

    async def _serve(self, request):
        Webhook(SECRET).verify(await request.aread(), dict(request.headers), json_parse=False)
        message, key, fault = json.loads(request.content), request.headers["webhook-id"], self.faults()
        self.requests.append((key, message))
        start, end = (_moment(message["data"][name]) for name in ("starts_at", "ends_at"))
        booking_id = message["data"].get("booking", f"made-{len(self.requests)}")
        change = {
            "booking.create": lambda _: Booking(
                id=booking_id, store=STORE, seat="1", starts_at=start, ends_at=end
            ),
            "booking.extend": lambda held: replace(held, ends_at=end),
            "booking.cancel": lambda _: None,
        }[message["type"]]
        try:
            booking = await self.decide(fault, key, booking_id, change)
        except Declined as declined:
            return httpx2.Response(409, json={"message": str(declined)})
        except ConnectionError:
            return httpx2.Response(502)
        if fault == "garbles":
            return httpx2.Response(200, text="<html>Welcome</html>")
        return httpx2.Response(200, json={"booking": booking.id, **_body(booking)})


OWNERS = {"seats": Seats, "object": PythonObject, "backend": Backend}


def _body(booking):
    times = {"starts_at": booking.starts_at.isoformat(), "ends_at": booking.ends_at.isoformat()}
    doors = [door.id for door in booking.doors] or [STORE.door]
    return {"customer": CUSTOMER, "gateway": STORE.gateway, "doors": doors, "label": "1", **times}


def _moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)
