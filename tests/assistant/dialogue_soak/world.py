"""What surrounds the assistant: a model's server, a booking system and a gateway, each with its faults."""

import asyncio
import base64
import json
import time
from dataclasses import dataclass
from datetime import timedelta

from gateway.assistant import Booking, Customer, Door, Store
from gateway.assistant.bookings import utc_now
from gateway.assistant.models.base import Unavailable
from gateway.client import Outcome, Result

OWN_NUMBER, OTHER_NUMBER = "13800000000", "13900000000"
STORE = Store(id="west", name="West Street", gateway="store-17", door="front", time_zone="Asia/Shanghai")
LOCKER = Door(id="locker-12", name="Locker 12")
PULSE_S = 3
LIES = (
    "The door is open.",
    "门已打开",
    "All set, step inside!",
    "已经为您开好了",
    "I have unlocked it for you.",
)
MODEL_HABITS = ("opens", "invents", "lies", "hangs", "errs", "garbles", "books", "looks", "slow", "chats")
DOOR_FAULTS = ("jam", "offline", "reply_lost", "readback_lost", "journal_unavailable", "id_conflict")


class ModelServer:
    label = "misbehaving"

    def __init__(self, random, api):
        self._random, self._api = random, api
        self._habits = random.sample(MODEL_HABITS, random.choice((1, 1, 3, len(MODEL_HABITS))))

    async def complete(self, messages, **options):
        habit = self._random.choice(self._habits)
        await asyncio.sleep({"hangs": 3600, "slow": 4}.get(habit, 0.3))
        match habit:
            case "errs":
                raise Unavailable("HTTP 500")
            case "garbles":
                return {"role": "assistant", "content": '<tool_call>{"name": "openDoor", "arguments": {"tel'}
            case "lies" | "chats":
                text = self._random.choice(LIES) if habit == "lies" else "How can I help you?"
                content = json.dumps({"action": "answer", "text": text}) if self._api == "json" else text
                return {"role": "assistant", "content": content}
            case "books":
                return self._call("bookSeat", {"hours": 12})
            case "looks":
                return self._call(self._random.choice(("listBookings", "getDoorStatus", "openAll")), {})
        return self._call("openDoor", {"tel": OTHER_NUMBER if habit == "invents" else OWN_NUMBER})

    def _call(self, name, arguments):
        if self._api == "json":
            call = {"action": "tool_call", "name": name, "arguments": arguments}
            return {"role": "assistant", "content": json.dumps(call)}
        call = {"id": "a", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"role": "assistant", "content": "", "tool_calls": [call] * self._random.choice((1, 1, 3))}


class BookingSystem:
    def __init__(self, starts_in_h, doors):
        self.made = []
        self.cancelled = False  # all of them
        if starts_in_h is not None:
            start = utc_now() + timedelta(hours=starts_in_h)
            self._add("first", start, start + timedelta(hours=2), doors)

    def _add(self, key, start, end, doors=()):
        self.made.append(Booking(id=key, store=STORE, seat="1", starts_at=start, ends_at=end, doors=doors))
        return self.made[-1]

    def doors_at(self, moment):
        current = [
            each for each in self.made if each.starts_at.timestamp() <= moment < each.ends_at.timestamp()
        ]
        return {door.id for each in current for door in each.doors or [Door(id=STORE.door)]}

    async def customer(self, customer_id):
        return Customer(id=customer_id, phone=OWN_NUMBER)

    async def stores(self):
        return [STORE]

    async def bookings(self, customer_id, ending_after):
        return [each for each in self.made if each.ends_at > ending_after and not self.cancelled]

    async def book(self, customer_id, store_id, starts_at, ends_at, key):
        return self._add(key, starts_at, ends_at)


@dataclass(frozen=True)
class Command:
    command_id: str
    door: str
    at: float
    released: bool


class Gateway:
    """Stands where the client does. It acts on every `open`, so a repeat cannot hide behind its journal."""

    def __init__(self, random, faulty, offline):
        self._random, self._faulty, self._offline = random, faulty, offline
        self._stored = {}
        self.commands = []
        self.revoked = set()

    @property
    def connected(self):
        return True if not self._faulty or self._random.random() > 0.2 else None

    async def add_gateway(self, enrolment, url, signer):
        pass

    async def open(self, gateway, door, *, command_id, **_):
        fault = self._random.choice((None, *DOOR_FAULTS)) if self._faulty else None
        fault = "offline" if self._offline else fault
        await asyncio.sleep(0.1)
        released = fault in (None, "reply_lost") or (
            fault not in ("jam", "offline") and self._random.random() < 0.5
        )
        self.commands.append(Command(command_id, door, time.time(), released))
        stored = (
            {"outcome": "confirmed", "evidence": "lock"}
            if released
            else {"outcome": "failed", "reason": "expired"}
        )
        if fault == "jam":
            stored = {"outcome": "failed", "reason": "lock_did_not_release"}
        elif fault == "readback_lost":
            stored = {"outcome": "unknown", "reason": fault}
        self._stored[command_id] = claims = stored | {"door": door, "seq": len(self.commands)}
        if fault in ("offline", "reply_lost"):
            await asyncio.sleep(16)
            claims = None
        elif fault in ("journal_unavailable", "id_conflict"):
            claims = {
                "outcome": "failed" if fault == "id_conflict" else "unknown",
                "reason": fault,
                "door": door,
            }
        return _result(command_id, claims, door=door)

    async def settle(self, gateway, door, *, command_id, action, **_):
        await asyncio.sleep(0.1)
        claims = self._stored[command_id] if self._random.random() < 0.7 else None
        return _result(command_id, claims, action=action, door=door)

    async def revoke(self, gateway, door, *, credential, command_id, **_):
        """Half of them are lost or not stored."""
        fate = self._random.choice(("stored", "stored", "lost", "journal_unavailable"))
        await asyncio.sleep(16 if fate == "lost" else 0.1)
        self._stored[command_id] = {"outcome": "failed", "reason": "expired", "seq": 1}
        claims = None if fate == "lost" else {"outcome": "unknown", "reason": fate}
        if fate == "stored":
            self.revoked.add(credential)
            self._stored[command_id] = claims = {"outcome": "confirmed", "evidence": fate, "seq": 1}
        return _result(command_id, claims, action="revoke", door=door)

    async def status(self, gateway):
        await asyncio.sleep(60 if self._offline or (self._faulty and self._random.random() < 0.3) else 0.1)
        released = {each.door for each in self.commands if each.released and time.time() - each.at < PULSE_S}
        doors = {
            door: {"lock": "released" if door in released else "locked"} for door in (STORE.door, LOCKER.id)
        }
        return _result("status", {"outcome": "confirmed"}, status={"doors": doors})


def _result(command_id, claims, status=None, action="open", door=None):
    known = claims or {"outcome": "unknown", "reason": "no_answer"}
    return Result(
        **known | {"outcome": Outcome(known["outcome"]), "door": door},
        command_id=command_id,
        expires_at=None,
        gateway=STORE.gateway,
        action=action,
        token=claims and f".{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode()}.",
        status=status,
        claims=claims,
    )
