import time

from tests.cloud.rig import eventually


async def totals(rig, **query):
    counts = await rig.items("/v1/events/counts", **query)
    return [sum(each[outcome] for each in counts) for outcome in ("confirmed", "failed", "unknown")]


async def test_an_attempt_counts_once_from_the_moment_it_is_made(rig, either_database):
    store = await rig.add_store(name="West", door_names={"front": "Street door"})
    store.deaf, before = True, time.time()
    command = (await rig.open(sub="c-1")).json()["command_id"]
    (first,) = await rig.items("/v1/timeline", door="front")
    assert before <= first["at"] < time.time() - 1
    named = {"command_id": command, "caller": "admin", "store_name": "West", "door_name": "Street door"}
    assert (named | {"outcome": "unknown", "reason": "no_answer", "sent": True}).items() <= first.items()
    assert await totals(rig) == [0, 0, 1]

    store.deaf = False
    await eventually(lambda: rig.items("/v1/events", name="open"))
    (later,) = await rig.items("/v1/timeline", outcome="failed")
    assert (later["at"], later["reason"]) == (first["at"], "expired")
    assert await totals(rig) == await totals(rig, until=first["at"] + 0.01) == [0, 1, 0]


async def test_one_search_finds_a_customer_in_every_store_in_the_order_of_time(rig, either_database):
    west, east = await rig.add_store(doors=("front", "back")), await rig.add_store("store-2")
    await rig.open("store-2", sub="c-2")
    await rig.open(sub="c-1", door="back")
    assert west.doors["back"].push()
    await eventually(lambda: rig.items("/v1/events", name="door_opened"))
    east.event("presented", door="front", sub="c-1", outcome="failed", iat=(night := time.time() - 40_000))
    await rig.post("/v1/gateways/store-1/lockdown")
    await eventually(lambda: rig.items("/v1/timeline", name="lockdown", gateway="store-1"))

    async def found(**query):
        entries = await rig.items("/v1/timeline", **query)
        return [(each.get("action") or each["event"], each["caller"]) for each in entries]

    story = [("door_opened", None), ("open", "admin"), ("presented", None)]
    assert await found(customer="c-1") == await found(customer="c-1", limit=1) == story
    assert await found(customer="c-1", order="oldest", limit=1) == story[::-1]
    assert await found(customer="c-1", since=night - 1, until=night + 3600) == story[2:]
    assert await found(door="back") == [("mode_changed", "admin"), *story[:2]]
    assert await found(name="lockdown") == [("lockdown", "admin")]
    assert await found(alarm=True) == []
    assert (await rig.http.get("/v1/timeline?after=7")).status_code == 422
