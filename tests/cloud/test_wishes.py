import asyncio

from gateway.cloud.commands import wishes
from gateway.cloud.stores.records import lock_store
from tests.simulation.world import read
from tests.support.waiting import until

STORE = "/v1/gateways/store-1"
HOURS = {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["mon"], "from": "09:00", "to": "18:00"}]}


def acted(store):
    return [(each["action"], each.get("door")) for each in store.acted]


async def open_doors(store):
    return [door for door in store.doors if await store.opens_for(door=door)]


def unheard(store, action):
    return [each for each in store.unheard if read(each.payload.decode())["action"] == action]


async def wish(rig, path, body=None):
    return f"/v1/wishes/{(await rig.post(STORE + path, body)).json()['id']}"


async def test_a_wish_shows_what_the_store_answered(rig, either_database):
    store = await rig.add_store(door={"continuous_duty": False})
    reply = await rig.post(f"{STORE}/lockdown", {"sub": "guard"})
    assert (reply.status_code, reply.json()["state"], reply.json()["result"]["sub"]) == (
        200,
        "stored",
        "guard",
    )

    reply = await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    assert (reply.status_code, reply.json()["reason"], reply.json()["detail"]) == (
        409,
        "not_permitted",
        store.records[-1]["detail"],
    )
    assert [each["state"] for each in await rig.items("/v1/wishes", gateway="store-1")] == [
        "failed",
        "stored",
    ]


async def test_only_the_newest_wish_reaches_a_store_that_was_offline(rig, either_database):
    store = await rig.add_store()
    await store.order("configure", settings={}, config_version=7)
    await rig.shows(STORE, config_version=7)
    await rig.lose(store)
    older = await wish(rig, "/configure", {"settings": {"doors": {"front": {"pulse_s": 4}}}})
    await wish(rig, "/doors/front/set_schedule", {"hours": HOURS})
    reply = await rig.post(f"{STORE}/configure", {"settings": {}})
    assert (reply.status_code, reply.json()["state"]) == (202, "pending")
    removal = await wish(rig, "/doors/front/set_schedule", {"hours": None})
    await rig.restart()
    store.reconnect()

    await rig.shows(removal, state="stored")
    await until(lambda: len(store.acted) == 2)
    assert (await rig.get(older))["state"] == "replaced"
    schedule, settings = store.acted
    assert (settings["settings"], settings["config_version"]) == ({}, 9)
    assert (schedule["hours"], schedule["schedule_version"]) == (None, 2)


async def test_a_passing_refusal_is_followed_by_a_new_id(rig):
    store = await rig.add_store()
    store.clock_error_s = 20
    first = (await rig.post(f"{STORE}/configure", {"settings": {}})).json()
    store.clock_error_s = 0
    stored = await rig.shows(f"/v1/wishes/{first['id']}", state="stored")
    assert (first["state"], first["result"]["reason"]) == ("pending", "expired")
    assert stored["command_id"] != first["command_id"]


async def test_a_lockdown_is_tried_while_the_store_seems_offline_and_again_when_it_returns(rig):
    store = await rig.add_store()
    await rig.lose(store)
    lockdown = await wish(rig, "/lockdown")
    await until(lambda: any(each["action"] == "lockdown" for each in store.commands.values()))
    first = (await rig.get(lockdown))["command_id"]
    await asyncio.sleep(10)  # It has expired now.
    store.reconnect()
    await rig.shows(lockdown, state="stored")
    assert (await rig.get(f"/v1/commands/{first}"))["reason"] == "expired"
    assert acted(store) == [("lockdown", None)]


async def test_a_waiting_lockdown_is_not_held_up_by_a_command_without_an_answer(rig):
    store = await rig.add_store()

    async def waits(action, **more):
        await rig.fleet.database.run(
            lambda each: wishes.add(each, lock_store(each, store.name), wishes.SERVICE, action, **more)
        )

    store.deaf = True
    await waits("set_schedule", door="front", content={"hours": HOURS})
    await until(lambda: unheard(store, "set_schedule"))
    await waits("lockdown")
    await asyncio.sleep(2)
    assert unheard(store, "lockdown")


async def test_a_resume_that_arrives_late_cannot_undo_a_newer_lockdown(rig, either_database):
    store = await rig.add_store()
    store.deaf = True
    resuming = asyncio.create_task(wish(rig, "/resume"))
    await until(lambda: unheard(store, "resume"))
    store.deaf = False
    locking = asyncio.create_task(wish(rig, "/lockdown"))
    await until(lambda: store.acted)
    store.hear(unheard(store, "resume")[0])
    resume, lockdown = await resuming, await locking

    await rig.shows(lockdown, state="stored")
    assert await open_doors(store) == []
    assert (await rig.get(resume))["state"] == "replaced"


async def test_a_resume_waits_until_an_earlier_lockdown_has_settled(rig):
    store = await rig.add_store()
    store.deaf = True
    locking = asyncio.create_task(wish(rig, "/doors/front/lockdown"))
    await until(lambda: unheard(store, "lockdown"))
    store.deaf = False
    resuming = asyncio.create_task(wish(rig, "/resume"))
    await asyncio.sleep(0.2)
    store.hear(unheard(store, "lockdown")[0])

    await locking
    await rig.shows(await resuming, state="stored")
    assert acted(store) == [("lockdown", "front"), ("resume", None)]


async def test_a_wish_for_one_door_overrules_only_that_door(rig):
    store = await rig.add_store(doors=("front", "back"))
    await rig.lose(store)
    await wish(rig, "/lockdown")
    resume = await wish(rig, "/doors/front/resume")
    store.reconnect()
    await rig.shows(resume, state="stored")
    assert await open_doors(store) == ["front"]

    await rig.lose(store)
    before = len(store.acted)
    await wish(rig, "/resume")
    lockdown = await wish(rig, "/doors/front/lockdown")
    store.reconnect()
    await rig.shows(lockdown, state="stored")
    await until(lambda: len(store.acted) == before + 2)
    assert sorted(acted(store)[before:]) == [("lockdown", "front"), ("resume", "back")]


async def test_a_new_journal_gets_the_lockdown_that_no_status_had_shown_yet(rig):
    store = await rig.add_store(doors=("front", "back"))
    rig.network.filters.append(lambda message: not message.topic.endswith("/status"))
    await rig.shows(await wish(rig, "/lockdown"), state="stored")
    await rig.shows(await wish(rig, "/doors/back/resume"), state="stored")
    await store.wipe()
    rig.network.filters.pop()
    store.send_status()

    await until(lambda: store.acted)
    assert acted(store) == [("lockdown", "front")]
    restored = [each for each in await rig.items("/v1/wishes") if each["caller"] == "(service)"]
    assert [each["door"] for each in restored] == ["front"]
