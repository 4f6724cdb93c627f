"""What was promised to the operator, and whether it holds.

The judge tries the locks, reads the API and the alerts that were delivered, and asks a store only what any
technician may. A promise is kept by the store, the service or both. It lapses only if faults take it from
both before they have spoken.
"""

import collections
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.cloud.simulation.store import TECHNICIAN

STORE, SERVICE = "store", "service"
_ALERTED = {"offline", "not_answering", "differs"}


class Breach(NamedTuple):
    promise: str  # `revoked`, `lockdown`, `booking`, `page` or `crash`
    text: str


@dataclass(eq=False)
class Code:
    credential: str
    door: str
    texts: list  # a PIN, or each token of a pass


@dataclass(eq=False)
class Stay:
    """A booking. Its PIN must open the `watched` doors at every moment, until a fault takes it away."""

    booking: str
    customer: str
    starts_at: int
    pin: str | None = None
    doors: list = field(default_factory=list)
    sub: str | None = None
    watched: set = field(default_factory=set)
    is_shaken: bool = False


@dataclass(eq=False)
class Promise:
    """A door stays shut to a code, to a removed key, or in a lockdown to everybody."""

    door: str
    keepers: set
    confirmed: bool
    code: Code | None = None
    key: object = None

    @property
    def is_lockdown(self):
        return not (self.code or self.key)


class Judge:
    """For one store."""

    def __init__(self, rig, store, figures):
        self._rig, self._store, self._figures = rig, store, figures
        self._path = f"/v1/gateways/{store.name}"
        self.codes, self.stays, self.breaches = {}, [], []
        self._promises, self._alerts_before = [], 0
        rig.network.filters.insert(0, self._watch_stays)

    # What the operator and the other sender were told

    def revoked(self, code, keeper, *, confirmed):
        self._promises.append(Promise(code.door, {keeper}, confirmed, code))

    async def before_a_change(self, stay):
        if (await self._rig.get(f"/v1/bookings/{stay.booking}"))["state"] == "stored" and not stay.is_shaken:
            stay.watched = set(stay.doors)

    async def booked(self, stay, answer):
        if stay not in self.stays:
            self.stays.append(stay)
        elif stay.pin != answer["pin"]:
            self.breaches.append(Breach("booking", f"{stay.booking} has another PIN"))
        for door in set(stay.doors) - set(answer["doors"]):
            self.revoked(Code(stay.booking, door, [stay.pin]), SERVICE, confirmed=False)
        again = [(stay.booking, door) for door in answer["doors"]]
        self._promises = [p for p in self._promises if not (p.code and (p.code.credential, p.door) in again)]
        stay.pin, stay.doors = answer["pin"], answer["doors"]
        stay.sub = (await self._rig.items("/v1/credentials", booking=stay.booking))[0]["sub"]

    def ended(self, stay):
        self.stays.remove(stay)
        for door in stay.doors:
            self.revoked(Code(stay.booking, door, [stay.pin]), SERVICE, confirmed=False)

    def key_removed(self, key):
        self._promises += [Promise(door, {SERVICE}, False, key=key) for door in self._store.doors]

    def locked_down(self, door, *keepers):
        for each in [door] if door else self._store.doors:
            self._promises.append(Promise(each, set(keepers), STORE in keepers))

    def resumed(self, door):
        self._promises = [
            each for each in self._promises if not each.is_lockdown or door not in (None, each.door)
        ]

    async def read_page(self):
        """A revocation by another sender that the service lists is the service's promise too."""
        listed = await self._rig.items("/v1/credentials", gateway=self._store.name, state="revoked")
        for each in self._promises:
            if each.code and each.code.credential in [row["credential"] for row in listed]:
                each.keepers.add(SERVICE)
                each.confirmed = True

    def kept_by(self, keeper):
        """Take this with an image or a backup."""
        return {each for each in self._promises if keeper in each.keepers}

    def went_back(self, keeper, kept):
        for stay in self.stays:
            stay.watched, stay.is_shaken = set(), True
        if keeper == SERVICE:  # The backend would have to send its changes again.
            self.stays = []
        for each in self._promises:
            each.keepers = each.keepers - {keeper} | ({keeper} if each in kept else set())
        self._figures["promises that both lost"] += sum(not each.keepers for each in self._promises)
        self._promises = [each for each in self._promises if each.keepers]

    # The checks

    async def at_any_time(self):
        await self._try([each for each in self._promises if STORE in each.keepers and each.is_lockdown])

    async def after_speaking(self):
        await self._try([each for each in self._promises if each.confirmed and not each.key])

    async def after_90_s(self):
        for each in self._promises:
            each.keepers, each.confirmed = {STORE, SERVICE}, True
        page, alerts = await self._rig.get(self._path), self._alerts()
        listed = await self._rig.items("/v1/credentials", gateway=self._store.name)
        untrue = [*await self._wrong_history(), *await self._wrong_settings(page)]
        untrue += await self._wrong_doors(page, {each["credential"]: each for each in listed})
        await self.after_speaking()
        if (causes := _ALERTED & {*page["attention"]}) and alerts[self._alerts_before :]:
            self._figures["pages with an alert out"] += 1
            only_keys = causes == {"differs"} and page["differs"] == ["keys"]
            untrue = [text for text in untrue if only_keys and "removed key" not in text]
        else:
            self._figures["pages that had to be true"] += 1
            self._alerts_before = len(alerts)
        self.breaches += [Breach("page", f"{self._store.name}: {text}") for text in untrue]

    def _watch_stays(self, message):
        """A gap may last a millisecond, so this looks into the journal after each of the store's results."""
        if message.topic == f"doors/{self._store.name}/results":
            for stay in (each for each in self.stays if each.watched):
                for door in stay.watched - self._store.doors_granted_to(stay.sub):
                    self.breaches.append(Breach("booking", f"{stay.booking} would be refused at {door}"))
                self._figures["valid bookings looked for"] += len(stay.watched)
        return True

    async def _wrong_stays(self, door):
        wrong = []
        for stay in (each for each in self.stays if door in each.doors):
            state = (await self._rig.get(f"/v1/bookings/{stay.booking}"))["state"]
            self._figures["bookings compared with the page"] += 1
            if (state, works := await self._store.opens(stay.pin, door)) != ("stored", True):
                wrong.append(f"{stay.booking} is shown as {state}, and works at {door} is {works}")
            stay.is_shaken = False
        return wrong

    async def _try(self, promises):
        for door, code in dict.fromkeys((each.door, each.code) for each in promises):
            if code:
                self._figures["revoked codes tried"] += 1
                if await self._opens(code):
                    self.breaches.append(Breach("revoked", f"{self._store.name}: {code.credential} opens"))
            else:
                self._figures["locked-down doors tried"] += 1
                if await self._store.opens_for(TECHNICIAN, door):
                    self.breaches.append(Breach("lockdown", f"{self._store.name}: {door} opens"))

    async def _opens(self, code):
        for _, body, _ in self._rig.webhooks.requests:
            if (
                b"pass.reissued" in body
                and (new := json.loads(body)["data"])["credential"] == code.credential
            ):
                code.texts = list(dict.fromkeys([*code.texts, new["token"]]))
        return any([await self._store.opens(text, code.door) for text in code.texts])

    def _alerts(self):
        return [line for line in self._rig.alerts.alerts() if self._store.name in line]

    async def _wrong_doors(self, page, listed):
        wrong = [] if page["online"] and not page["stale"] else ["the store is not shown as online"]
        for door in self._store.doors:
            opens, mode = await self._store.opens_for(TECHNICIAN, door), page["doors"][door]["mode"]
            if opens != (mode == "normal"):
                wrong.append(f"{door} is shown as {mode}, and {'opens' if opens else 'does not open'}")
            for key in (each.key for each in self._promises if each.key and each.door == door):
                if await self._store.opens_for(key, door):
                    wrong.append(f"the removed key {key.kid} opens {door}")
            wrong += await self._wrong_stays(door) if opens else []
            for code in (each for each in self.codes.values() if opens and each.door == door):
                state = listed.get(code.credential, {}).get("state", "nothing")
                # No store knows of a pass before it is shown, so an older database cannot learn of it.
                if state == "nothing" and not code.texts[0].isdigit():
                    continue
                self._figures["codes compared with the page"] += 1
                if (works := await self._opens(code)) != (state == "stored"):
                    wrong.append(f"{code.credential} is shown as {state}, and works is {works}")
        states = collections.Counter(each["state"] for each in listed.values())
        return wrong + [f"{states[each]} still {each}" for each in ("pending", "revoking") if states[each]]

    async def _wrong_settings(self, page):
        wishes = await self._rig.items("/v1/wishes", gateway=self._store.name)
        wrong = [f"a {each['action']} still waits" for each in wishes if each["state"] == "pending"]
        shown = {(each["action"], each["door"]): each for each in wishes[::-1] if each["state"] == "stored"}
        held = await self._holdings()
        if page["config_version"] != held["config_version"]:
            wrong.append(f"config_version is shown as {page['config_version']}")
        settings = shown.get(("configure", None), {}).get("content", {}).get("settings", {})
        for door, values in settings.get("doors", {}).items():
            if not values.items() <= held["settings"].get("doors", {}).get(door, {}).items():
                wrong.append(f"the settings are shown as {settings}, and are {held['settings']}")
        status = (await self._store.order("status"))["status"]
        for door in self._store.doors:
            hours = shown.get(("set_schedule", door), {}).get("content", {}).get("hours")
            ignored = "schedule_ignored" in status["doors"][door]["alarms"]  # Its key is no longer trusted.
            if hours != (real := None if ignored else (await self._holdings(schedule=door))["hours"]):
                wrong.append(f"the hours of {door} are shown as {hours}, and are {real}")
        return wrong

    async def _holdings(self, **query):
        return (await self._store.order("inspect", report="holdings", query=query))["report"]

    async def _wrong_history(self):
        records = self._store.stored()
        listed = await self._rig.items("/v1/events", gateway=self._store.name, limit=1000)
        tokens = collections.Counter(each["token"] for each in listed)
        self._figures["records compared with the history"] += len(records)
        wrong = [seq for seq, token in enumerate(records, 1) if tokens[token] != 1]
        return [f"the records {wrong} are not in the history exactly once"] if wrong else []
