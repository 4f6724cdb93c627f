import asyncio

from tests.support.waiting import until

STORE = "/v1/gateways/store-1"
HOURS = {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["mon"], "from": "09:00", "to": "18:00"}]}


def acted(store):
    return [(each["action"], each.get("door")) for each in store.acted]


async def offline(rig, store):
    store.deaf = True
    store.send_will()
    await rig.shows(STORE, online=False)


def come_back(store):
    store.deaf = False
    store.send_status()


async def wish(rig, path, body=None):
    return f"/v1/wishes/{(await rig.post(STORE + path, body)).json()['id']}"


async def test_a_wish_shows_what_the_store_answered(rig, either_database):
    store = await rig.add_store()
    reply = await rig.post(f"{STORE}/lockdown", {"sub": "guard"})
    assert (reply.status_code, reply.json()["state"], reply.json()["result"]["sub"]) == (
        200,
        "stored",
        "guard",
    )

    store.answer["set_schedule"] = {"outcome": "failed", "reason": "not_permitted", "detail": "a strike"}
    reply = await rig.post(f"{STORE}/doors/front/set_schedule", {"hours": HOURS})
    assert (reply.status_code, reply.json()["reason"], reply.json()["detail"]) == (
        409,
        "not_permitted",
        "a strike",
    )
    assert [each["state"] for each in await rig.items("/v1/wishes", gateway="store-1")] == [
        "failed",
        "stored",
    ]


async def test_only_the_newest_wish_reaches_a_store_that_was_offline(rig, either_database):
    store = await rig.add_store()
    store.config_version = 7
    store.send_status()
    await rig.shows(STORE, config_version=7)
    await offline(rig, store)
    older = await wish(rig, "/configure", {"settings": {"doors": {"front": {"pulse_s": 4}}}})
    await wish(rig, "/doors/front/set_schedule", {"hours": HOURS})
    reply = await rig.post(f"{STORE}/configure", {"settings": {}})
    assert (reply.status_code, reply.json()["state"]) == (202, "pending")
    removal = await wish(rig, "/doors/front/set_schedule", {"hours": None})
    await rig.restart()
    come_back(store)

    await rig.shows(removal, state="stored")
    await until(lambda: len(store.acted) == 2)
    assert (await rig.get(older))["state"] == "replaced"
    schedule, settings = store.acted
    assert (settings["settings"], settings["config_version"]) == ({}, 9)
    assert (schedule["hours"], schedule["schedule_version"]) == (None, 2)


async def test_a_passing_refusal_is_followed_by_a_new_id(rig):
    store = await rig.add_store()
    store.answer["lockdown"] = {"outcome": "failed", "reason": "busy"}
    first = (await rig.post(f"{STORE}/lockdown")).json()
    store.answer.clear()
    stored = await rig.shows(f"/v1/wishes/{first['id']}", state="stored")
    assert (first["state"], first["result"]["reason"]) == ("pending", "busy")
    assert stored["command_id"] != first["command_id"]


async def test_a_lockdown_is_tried_while_the_store_seems_offline_and_again_when_it_returns(rig, short_lives):
    store = await rig.add_store()
    await offline(rig, store)
    lockdown = await wish(rig, "/lockdown")
    await until(lambda: store.unheard)
    first = (await rig.get(lockdown))["command_id"]
    await asyncio.sleep(1)  # It has expired now.
    come_back(store)
    await rig.shows(lockdown, state="stored")
    assert (await rig.get(f"/v1/commands/{first}"))["reason"] == "expired"
    assert acted(store) == [("lockdown", None)]


async def test_a_resume_that_arrives_late_cannot_undo_a_newer_lockdown(rig, either_database, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 0.05)
    store = await rig.add_store()
    store.deaf = True
    resume = await wish(rig, "/resume")
    await until(lambda: store.unheard)
    store.deaf = False
    lockdown = await wish(rig, "/lockdown")
    await until(lambda: store.acted)
    store.hear(store.unheard[0])

    await rig.shows(lockdown, state="stored")
    assert store.doors["front"]["mode"] == "lockdown"
    assert (await rig.get(resume))["state"] == "replaced"


async def test_a_resume_waits_until_an_earlier_lockdown_has_settled(rig, monkeypatch):
    monkeypatch.setattr("gateway.cloud.commands.wish_sender.ANSWER_WITHIN_S", 0.2)
    store = await rig.add_store()
    store.deaf = True
    await wish(rig, "/doors/front/lockdown")
    await until(lambda: store.unheard)
    store.deaf = False
    resume = await wish(rig, "/resume")
    store.hear(store.unheard[0])

    await rig.shows(resume, state="stored")
    assert acted(store) == [("lockdown", "front"), ("resume", None)]


async def test_a_wish_for_one_door_overrules_only_that_door(rig, short_lives):
    store = await rig.add_store(doors=("front", "back"))
    await offline(rig, store)
    await wish(rig, "/lockdown")
    resume = await wish(rig, "/doors/front/resume")
    come_back(store)
    await rig.shows(resume, state="stored")
    assert [door["mode"] for door in store.doors.values()] == ["normal", "lockdown"]

    await offline(rig, store)
    store.acted.clear()
    await wish(rig, "/resume")
    lockdown = await wish(rig, "/doors/front/lockdown")
    come_back(store)
    await rig.shows(lockdown, state="stored")
    await until(lambda: len(store.acted) == 2)
    assert sorted(acted(store)) == [("lockdown", "front"), ("resume", "back")]


async def test_a_new_journal_gets_the_lockdown_that_no_status_had_shown_yet(rig):
    store = await rig.add_store(doors=("front", "back"))
    await rig.shows(await wish(rig, "/lockdown"), state="stored")
    await rig.shows(await wish(rig, "/doors/back/resume"), state="stored")
    store.lose_journal()
    store.send_status()

    await until(lambda: store.acted)
    assert acted(store) == [("lockdown", "front")]
    restored = [each for each in await rig.items("/v1/wishes") if each["caller"] == "(service)"]
    assert [each["door"] for each in restored] == ["front"]
