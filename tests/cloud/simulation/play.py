"""What people do to a store and to the service, and what befalls them. Each step tells the judge."""

import asyncio
import collections
import contextlib
import itertools
import time
import uuid
from unittest import mock

from gateway.client import sign_key_set
from gateway.cloud import workers
from gateway.cloud.alerts import sender, webhooks
from gateway.protocol.keys import PrivateKey
from tests.cloud.rig import new_key
from tests.cloud.simulation.judge import SERVICE, STORE, Code, Judge, Stay
from tests.cloud.simulation.store import RECOVERY, TECHNICIAN

# After a store's status has reached the service, this is how long the two get to speak.
SPEAKING_S = 10
TRUE_WITHIN_S = 90
# Polling takes most of a run's CPU time. A service that polls less often can only be later.
_IDLE_POLL_S = 2.5
TRAFFIC = {
    "book": 2.5,
    "change_booking": 4,
    "cancel_booking": 0.8,
    "erase_customer": 0.4,
    "grant": 3,
    "issue_pass": 1,
    "revoke": 3,
    "lock_down": 1.5,
    "resume": 2,
    "set_schedule": 0.7,
    "configure": 0.7,
    "other_grants": 1.5,
    "other_revokes": 1.5,
    "other_locks_down": 1,
    "other_resumes": 1,
    "other_sets_schedule": 0.5,
    "other_configures": 0.5,
    "take_image": 1.5,
    "take_backup": 1.5,
}
FAULTS = {
    "wipe": 1,
    "replace_pi": 1,
    "roll_back": 2,
    "restore_database": 2,
    "lose_messages": 1,
    "repeat_messages": 1,
    "change_key": 0.7,
    "cut_store_off": 1.5,
    "restart_store": 1,
    "restart_service": 1,
    "restart_broker": 1,
}


def _polling_every(seconds):
    stack = contextlib.ExitStack()
    for module in (workers, sender, webhooks):
        stack.enter_context(mock.patch.object(module, "POLL_S", seconds))
    return stack


class Play:
    def __init__(self, rig, random, say):
        self.rig, self.random, self.say = rig, random, say
        self.figures, self.judges = collections.Counter(), {}
        self._images, self._backups = collections.defaultdict(list), []
        self._pins, self._versions = itertools.count(10_000_001, 7), itertools.count(1000, 1000)
        self._losing = self._repeating = self._speaking = 0
        self._heard = set()
        rig.network.filters.append(self._passes)
        rig.network.listeners.append(self._listen)

    async def begin(self, stores, doors):
        await self.rig.start()
        for number in range(1, stores + 1):
            store = await self.rig.add_store(f"store-{number}", doors)
            self.judges[store] = Judge(self.rig, store, self.figures)
            await self.take_image(store)
        await self.take_backup(store)

    async def step(self, name, store):
        self.say(f"{store.name}: {name}")
        self.figures[name] += 1
        await getattr(self, name)(store)

    async def calm(self):
        """Ends the faults, and has the judges look."""
        self.say("calm")
        self._losing = self._repeating = 0
        self.rig.network.start()
        for store in self.judges:
            store.reconnect()
        began_at = time.monotonic()
        await asyncio.sleep(0.1)
        self._heard.clear()

        async def watch(store, judge):
            while store.name not in self._heard and time.monotonic() < began_at + 70:  # noqa: ASYNC110
                await asyncio.sleep(0.5)
            self._speaking += 1
            await asyncio.sleep(SPEAKING_S)
            self._speaking -= 1
            self.say(f"{store.name}: they have spoken")
            await judge.after_speaking()
            await asyncio.sleep(began_at + TRUE_WITHIN_S - time.monotonic())
            self.say(f"{store.name}: the page must be true")
            await judge.after_90_s()

        watching = asyncio.gather(*itertools.starmap(watch, self.judges.items()))
        while not watching.done():
            with _polling_every(workers.POLL_S if self._speaking else _IDLE_POLL_S):
                await asyncio.wait([watching], timeout=0.5)
        watching.result()

    # The operator

    async def grant(self, store):
        await self._issue(store, "/v1/grants", "code", kind="pin")

    async def issue_pass(self, store):
        await self._issue(store, "/v1/passes", "token", valid_until=int(time.time()) + 86400)

    async def revoke(self, store):
        if code := self._some_code(store):
            reply = await self.rig.http.delete(f"/v1/credentials/{code.credential}")
            self.say(f"  {code.credential}: {(state := reply.json().get('state'))}")
            if state in ("revoked", "revoking"):
                # It may have been revoked long ago, and the store may have lost that since.
                self.judges[store].revoked(code, SERVICE, confirmed=state == "revoked")

    async def lock_down(self, store):
        door = self._door_or_all(store)
        reply = await self._wish(store, door, "lockdown")
        self.judges[store].locked_down(door, SERVICE, *[STORE] * (reply.status_code == 200))

    async def resume(self, store):
        self.judges[store].resumed(door := self._door_or_all(store))
        await self._wish(store, door, "resume")

    async def set_schedule(self, store):
        await self._wish(store, self._door(store), "set_schedule", {"hours": self._hours()})

    async def configure(self, store):
        await self._wish(store, None, "configure", {"settings": self._settings(store)})

    # The operator's backend

    async def book(self, store):
        name = f"order-{next(self._pins)}"
        await self._put(store, Stay(name, f"customer-of-{name}", int(time.time()) - 600))

    async def change_booking(self, store):
        if stay := self._some_stay(store):
            await self.judges[store].before_a_change(stay)
            await self._put(store, stay)

    async def cancel_booking(self, store):
        if stay := self._some_stay(store):
            await self._end(store, stay, f"/v1/bookings/{stay.booking}")

    async def erase_customer(self, store):
        if stay := self._some_stay(store):
            await self._end(store, stay, f"/v1/customers/{stay.customer}")

    # Another sender

    async def other_grants(self, store):
        code = Code(uuid.uuid4().hex, self._door(store), [str(next(self._pins))])
        if await self._order(
            store, "grant", code.door, credential=code.credential, kind="pin", code=code.texts[0]
        ):
            self.judges[store].codes[code.credential] = code

    async def other_revokes(self, store):
        if (code := self._some_code(store)) and await self._order(
            store, "revoke", code.door, credential=code.credential
        ):
            self.judges[store].revoked(code, STORE, confirmed=True)

    async def other_locks_down(self, store):
        if await self._order(store, "lockdown", door := self._door_or_all(store)):
            self.judges[store].locked_down(door, STORE)

    async def other_resumes(self, store):
        self.judges[store].resumed(door := self._door_or_all(store))
        await self._order(store, "resume", door)

    async def other_sets_schedule(self, store):
        version = next(self._versions)
        await self._order(
            store, "set_schedule", self._door(store), hours=self._hours(), schedule_version=version
        )

    async def other_configures(self, store):
        version = next(self._versions)
        await self._order(store, "configure", None, settings=self._settings(store), config_version=version)

    # Faults

    async def take_image(self, store):
        self._images[store].append((store.image(), self.judges[store].kept_by(STORE)))

    async def take_backup(self, _store):
        kept = {judge: judge.kept_by(SERVICE) for judge in self.judges.values()}
        self._backups.append((self.rig.backup(), kept))

    async def wipe(self, store):
        await self.judges[store].read_page()
        self.judges[store].went_back(STORE, ())
        await store.wipe()

    async def replace_pi(self, store):
        store.key, self._images[store] = PrivateKey.generate("gateway-1"), []
        await self.wipe(store)
        await self.rig.post("/v1/gateways", store.enrolment)

    async def roll_back(self, store):
        if self._images[store]:
            image, kept = self.random.choice(self._images[store][-2:])
            await self.judges[store].read_page()
            self.judges[store].went_back(STORE, kept)
            await store.put_back(image)

    async def restore_database(self, _store):
        backup, kept = self.random.choice(self._backups[-2:])
        await self.rig.restore(backup)
        await self.rig.start(connected=False)
        for store, judge in self.judges.items():
            judge.went_back(SERVICE, kept[judge])
            # Nothing can vouch for a Pi that is newer than the backup, so the operator enrols it again.
            await self.rig.post("/v1/gateways", store.enrolment)

    async def lose_messages(self, _store):
        self._losing = self.random.choice((0.1, 0.3, 0.6))

    async def repeat_messages(self, _store):
        self._repeating = 0.3

    async def change_key(self, _store):
        """Once, as the manual says."""
        if "earlier_signing_key" not in (rig := self.rig).gateways:
            old, rig.key = rig.key, new_key("fleet-2")
            keys = [key.public().to_jwk() for key in (rig.key, TECHNICIAN, RECOVERY)]
            token = sign_key_set(RECOVERY, keys, keys_version=1)
            rig.gateways["earlier_signing_key"] = f"{old.kid}.jwk"
            await rig.stop()
            await rig.start(connected=False)
            reply = await rig.http.put("/v1/key-set", json={"token": token})
            assert reply.is_success, reply.text
            for judge in self.judges.values():
                judge.key_removed(old)

    async def cut_store_off(self, store):
        store.disconnect(will=self.random.random() < 0.5)
        if self.random.random() < 0.5:
            self.rig.time.after(self.random.uniform(1, 20), store.reconnect)

    async def restart_store(self, store):
        store.switch_off()
        await asyncio.sleep(self.random.uniform(0.1, 5))
        await store.switch_on()

    async def restart_service(self, _store):
        await self.random.choice((self.rig.kill, self.rig.stop))()
        await asyncio.sleep(self.random.uniform(0, 10))
        await self.rig.start(connected=False)

    async def restart_broker(self, _store):
        self.rig.network.stop(forget=self.random.random() < 0.5)
        self.rig.time.after(self.random.uniform(0.5, 20), self.rig.network.start)

    def _passes(self, message):
        if self.random.random() < self._repeating:
            self.rig.time.after(self.random.uniform(0, 8), self._repeat, message)
        return self.random.random() >= self._losing

    def _repeat(self, message):
        if self._repeating:
            self.rig.network.route(message._replace(retain=False))

    def _listen(self, client_id, message):
        _, name, leaf = message.topic.split("/")
        if leaf == "status" and not message.retain and self.rig.stores[name].connected:
            self._heard.add(name)

    async def _issue(self, store, path, secret, **terms):
        door = self._door(store)
        made = (await self.rig.post(path, {"gateway": store.name, "door": door, **terms})).json()
        self.say(f"  {made['credential']} for {door}: {made['state']}")
        self.judges[store].codes[made["credential"]] = Code(made["credential"], door, [made[secret]])

    async def _put(self, store, stay):
        doors = self.random.choice([list(store.doors), [self._door(store)]])
        body = {"customer": stay.customer, "gateway": store.name, "doors": doors, "pin": True}
        body |= {"starts_at": stay.starts_at, "ends_at": time.time() + self.random.randrange(3600, 86400)}
        stay.watched &= set(doors)
        reply = await self.rig.http.put(f"/v1/bookings/{stay.booking}", json=body)
        assert reply.is_success, reply.text
        self.say(f"  {stay.booking} for {doors}")
        await self.judges[store].booked(stay, reply.json())

    async def _end(self, store, stay, path):
        self.say(f"  {stay.booking}")
        self.judges[store].ended(stay)
        assert (await self.rig.http.delete(path)).is_success

    def _some_stay(self, store):
        stays = self.judges[store].stays
        return self.random.choice(stays[-3:]) if stays else None

    async def _wish(self, store, door, action, body=None):
        reply = await self.rig.post(
            f"/v1/gateways/{store.name}{f'/doors/{door}' if door else ''}/{action}", body
        )
        assert reply.status_code in (200, 202, 409), reply.text
        self.say(f"  {door or 'all doors'}: {reply.json()['state']} {body or ''}")
        return reply

    async def _order(self, store, action, door, **claims):
        answer = await store.order(action, door, **claims) or {}
        self.say(f"  {door or 'all doors'} {claims}: {answer.get('outcome')} {answer.get('reason', '')}")
        return answer.get("outcome") == "confirmed"

    def _some_code(self, store):
        codes = list(self.judges[store].codes.values())
        return self.random.choice(codes) if codes else None

    def _door(self, store):
        return self.random.choice(list(store.doors))

    def _door_or_all(self, store):
        return self.random.choice([None, *store.doors])

    def _hours(self):
        """On a day that the simulation never reaches."""
        week = [{"days": ["mon"], "from": f"0{self.random.randrange(9)}:00", "to": "18:00"}]
        return {"time_zone": "UTC", "weekly": week} if self.random.random() < 0.8 else None

    def _settings(self, store):
        return {"doors": {self._door(store): {"held_open_s": self.random.randrange(31, 99)}}}
