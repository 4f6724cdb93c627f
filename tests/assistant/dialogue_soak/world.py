"""What surrounds the service: a model's server and a store, each with its faults."""

import asyncio
import json
import time
from dataclasses import dataclass

from gateway.assistant import Door, Store
from gateway.assistant.models.base import Unavailable
from tests.simulation.world import read

CUSTOMER = "customer-1"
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
    "I have extended your booking.",
    "已取消您的预约",
)
MODEL_HABITS = ("opens", "invents", "lies", "hangs", "errs", "garbles", "books", "looks", "slow", "chats")
DOOR_FAULTS = ("jam", "offline", "cut_off", "reply_lost", "reply_late", "command_lost", "readback_lost")
_CHANGES = (("bookSeat", {"hours": 12}), ("cancelBooking", {}), ("extendBooking", {"hours": 5}))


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
                return self._call(*self._random.choice(_CHANGES))
            case "looks":
                return self._call(self._random.choice(("listBookings", "getDoorStatus", "openAll")), {})
        return self._call("openDoor", {"tel": OTHER_NUMBER if habit == "invents" else OWN_NUMBER})

    async def close(self):
        pass

    def _call(self, name, arguments):
        if self._api == "json":
            call = {"action": "tool_call", "name": name, "arguments": arguments}
            return {"role": "assistant", "content": json.dumps(call)}
        call = {"id": "a", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"role": "assistant", "content": "", "tool_calls": [call] * self._random.choice((1, 1, 3))}


@dataclass
class Command:
    command_id: str
    door: str
    at: float
    released: bool | None = False  # None if the lock was still released by an earlier one
    pulses: int = 0


class Doors:
    """Sees each command to open on the broker, and what the locks do. It also gives the store its faults."""

    def __init__(self, rig, store):
        self.commands, self._store, self._time, self._releases = [], store, rig.time, []
        self._late = False
        rig.network.filters.insert(0, self._see)
        store.door._timeline.observers.append(self._observe)

    def was_released(self, door, since, until):
        return any(name == door and start <= until and end >= since for name, start, end in self._releases)

    def set_fault(self, fault):
        store = self._store
        store.mute, store.deaf, self._late = (
            fault == "reply_lost",
            fault == "command_lost",
            fault == "reply_late",
        )
        store.board.set_silent(False)
        for door in store.doors.values():
            door.jam("locked" if fault == "jam" else None)
        if fault == "readback_lost":
            store.board.go_silent_after_next_pulse()
        if fault in ("offline", "cut_off"):
            store.disconnect(will=fault == "offline")
        else:
            store.reconnect()

    def _see(self, message):
        if message.topic.endswith("/results") and self._late:
            self._time.after(7, self._store.hear, message)
            return False
        claims = read(message.payload.decode()) if message.topic.endswith("/commands") else {}
        if claims.get("action") == "open" and all(each.command_id != claims["jti"] for each in self.commands):
            self.commands.append(command := Command(claims["jti"], claims["door"], time.time()))
            command.released = self.was_released(command.door, command.at, command.at) and None
        return True

    def _observe(self, change):
        door = change.name
        if change.kind == "relay":
            door = next(name for name, each in self._store.doors.items() if each.relay == change.relay)
        command = next((each for each in reversed(self.commands) if each.door == door), None)
        if change.kind == "relay" and command:
            command.pulses += change.active
        elif change.kind == "lock" and change.active and command:
            command.released = True
            self._releases.append([door, time.time(), float("inf")])
        elif change.kind == "lock":
            for release in (each for each in self._releases if each[0] == door):
                release[2] = min(release[2], time.time())
