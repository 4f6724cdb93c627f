"""Cancelling, extending and calling a person, against the real service and gateway on virtual time."""

import asyncio
import contextlib
import itertools
import time
from random import Random

import httpx2
import pytest
from sqlalchemy.exc import OperationalError

from gateway.assistant.calls import BookSeat, Caller
from gateway.assistant.replies import Replies
from gateway.assistant.tokens import Identity
from tests.assistant.dialogue_soak.owners import REFUSAL
from tests.assistant.dialogue_soak.rig import SUPPORT, ChatRig
from tests.assistant.dialogue_soak.run import Dialogue, Setting
from tests.assistant.dialogue_soak.world import CUSTOMER, STORE

EN, ZH = Replies("en", SUPPORT), Replies("zh", SUPPORT)


class Talk(Dialogue):
    ids = itertools.count()

    async def say(self, *texts, store=None):
        for text in texts:
            asked = self.rig.assistant.chat.answer(Identity(CUSTOMER, store), str(next(self.ids)), text)
            self.last = await self.rig.in_service(asked)
        return self.last.reply

    async def tap(self, label, after_s=1.5):
        await asyncio.sleep(after_s)
        return await self.say(next(each.text for each in self.last.buttons if each.label.startswith(label)))

    @property
    def made(self):
        return [each.kind for each in self.owner.changes if each.asked_at]


@pytest.fixture
def talk(tmp_path):
    with contextlib.ExitStack() as stack:

        def talk(scenario, **setting):
            dialogue = Talk(stack.enter_context(ChatRig(tmp_path)), Random(0), Setting(**setting))
            dialogue.rig.run(dialogue.begin())
            dialogue.rig.run(scenario(dialogue))

        yield talk


@pytest.mark.parametrize("owner", ["seats", "object", "backend"])
def test_a_whole_visit_with_buttons_alone(talk, owner):
    async def visit(d):
        await d.say("[Open the door]")
        assert "Shall I book" in await d.tap("Yes", after_s=0.2)  # the second half of a double tap
        assert (await d.tap("Yes")).startswith("Booked: ")
        assert await d.tap("Open") == EN("confirmed")
        assert "(2 h left)" in await d.say("[My bookings]")
        await d.tap("Extend")
        assert (await d.tap("Yes")).startswith("Extended: ")
        await asyncio.sleep(4)
        d.doors.set_fault("jam")
        assert await d.tap("Open") == EN("failed_lock_did_not_release")
        assert await d.tap("Call a person") == f"{EN('contact')}\n{EN('staff_told')}"
        (alert,) = await d.rig.items("/v1/alerts")
        (sent,) = await d.rig.all_alerts()
        assert alert["urgent"]
        for part in (
            STORE.gateway,
            CUSTOMER,
            "[Yes]",
            "last hour: 2",
            "failed",
            "lock was not seen to release",
        ):
            assert part in sent
        d.doors.set_fault(None)
        assert (await d.rig.open(alert["gateway"], door=alert["details"]["door"])).json()[
            "outcome"
        ] == "confirmed"
        await d.say("[My bookings]")
        await d.tap("Cancel")
        assert (await d.tap("Yes")).startswith("Cancelled: ")
        assert (await d.tap("Open")).startswith(EN("no_booking"))
        assert (d.made, d.store.releases) == (["book", "extend", "cancel"], 2)

    talk(visit, owner=owner, starts_in_h=())


def test_a_yes_does_only_what_was_last_asked(talk):
    async def scenario(d):
        offer = await d.say("book tomorrow at 9am for 3 hours")
        assert (await d.say("how much is it?")).endswith(offer)
        assert "09:00 to " in await d.say("ok, book it")
        assert (await d.say("please cancel")).startswith("Which booking")
        assert "09:00 to " in await d.say("tomorrow's")
        old_yes = d.last.buttons[0].text
        assert await d.say("I'm outside", "13800000000") == EN("confirmed")
        await d.say("yes", "add 2 hours")
        assert (await d.say(old_yes)).startswith(EN("offer_gone"))
        assert "by 30 min" in await d.say("yes, half an hour")
        await d.say("yes, book it", "no", "yes", "明天不来了，帮我取消", "取消")
        assert (await d.say("好的，开门"), d.made) == (ZH("confirmed"), ["book"])
        await d.say("明天不来了，帮我取消")
        assert (await d.say("确认取消")).startswith("已取消")
        # The first booking ends some seconds after the minute that is shown.
        end = (await d.say("my bookings")).split(" to ")[1][:16]
        assert f"{end} to " in await d.say(f"book {end}", "yes")
        assert (await d.say("add 1 hour")).startswith("You already have a booking then")
        assert d.made == ["book", "cancel", "book"]

    talk(scenario, per_minute=99)


def test_the_backend_decides_and_gets_the_same_id_again(talk):
    async def scenario(d):
        faults = ["refuses", "garbles", "fails_before", "forgets_to_push", None]
        d.owner.faults = lambda: faults.pop(0)
        path = "/v1/bookings/b-0.1"
        fields = ("customer", "gateway", "doors", "starts_at", "ends_at")
        pushed = {name: value for name, value in (await d.rig.get(path)).items() if name in fields}
        assert await d.say("add 1 hour", "yes") == f"{EN('declined')}\n{REFUSAL}"
        assert (await d.say("add 1 hour", "yes")).startswith(EN("change_unknown"))
        assert (await d.say("yes")).startswith(
            "Your booking already lasts"
        )  # it has pushed the booking since
        pin = (
            await d.rig.http.put(path, json=pushed | {"ends_at": pushed["ends_at"] + 3600, "pin": True})
        ).json()["pin"]
        assert (await d.say("add 1 hour", "yes", "yes", "yes")).startswith("Extended: ")
        keys, messages = zip(*d.owner.requests, strict=True)
        assert (len(set(keys)), len(set(keys[2:])), d.made) == (3, 1, ["extend"] * 2)
        assert (messages[-1]["type"], messages[-1]["data"]["booking"]) == ("booking.extend", "b-0.1")
        await d.rig.shows(path, ends_at=pushed["ends_at"] + 7200, pin=pin, state="stored")

    talk(scenario, owner="backend")


def test_a_cancellation_that_the_backend_has_pushed_under_a_later_version_is_confirmed(talk):
    async def scenario(d):
        async def backend(request):
            assert (await d.rig.http.delete("/v1/bookings/b-0.1?version=8")).is_success
            return httpx2.Response(200, json={"booking": "b-0.1", "version": 7})

        d.rig.hosts["backend.test"] = backend
        assert (await d.say("please cancel", "yes")).startswith("Cancelled")

    talk(scenario, owner="backend")


def test_asking_afresh_after_not_confirmed_changes_nothing_twice(talk):
    async def scenario(d):
        faults = ["forgets_to_push", None, "forgets_to_push", None, None, "fails_after", None, None]
        d.owner.faults = lambda: faults.pop(0)
        assert (await d.say("book a seat", "yes")).startswith(EN("change_unknown"))
        await d.say("no")
        host = Caller(customer=CUSTOMER, store=None, language="en", command_id="mcp-1")
        _, offer = await d.rig.in_service(d.rig.assistant.tool_runner.changes.offer(host, BookSeat(), EN))
        assert offer.key == d.owner.requests[0][0]
        assert (await d.say("book 3 hours")).startswith(EN("unsettled"))
        assert (await d.say("yes")).startswith("Booked: ")
        assert (await d.say("add 1 hour", "yes", "no", "add 1 hour", "yes")).startswith("Extended: ")
        assert len({key for key, _ in d.owner.requests}) == 2
        # One that was pushed after all, and then cancelled, is not asked for again.
        await d.say(
            "please cancel", "yes", "book a seat", "yes", "please cancel", "yes", "book a seat", "yes"
        )
        assert d.made == ["book", "extend", "cancel", "book", "cancel", "book"]

    talk(scenario, owner="backend", starts_in_h=(), per_minute=99)


def test_a_pushed_booking_opens_with_no_phone_number_and_is_never_changed(talk):
    async def scenario(d):
        await d.rig.http.put(f"/v1/customers/{CUSTOMER}", json={})
        member = {"customer": CUSTOMER, "gateway": STORE.gateway, "doors": ["front"], "label": "Member"}
        await d.rig.http.put("/v1/bookings/m", json=member | {"starts_at": time.time() - 60, "ends_at": None})
        assert await d.say("open the door") == EN("confirmed")
        assert "West Street, Member, from " in await d.say("my bookings")
        for text in ("please cancel", "add 2 hours"):
            assert (await d.say(text), d.last.support.url) == (EN("ask_staff"), "tel:4001234567")
        await d.say("yes")
        assert (await d.rig.get("/v1/bookings/m"))["cancelled_at"] is None

    talk(scenario, starts_in_h=())


def test_a_person_is_reached_whatever_else_fails(talk, monkeypatch):
    async def scenario(d):
        d.doors.set_fault("command_lost")
        opening = asyncio.ensure_future(d.say("[Open the door]"))
        await asyncio.sleep(1)
        began_at = time.time()
        assert await d.say("转人工") == f"{ZH('contact')}\n{ZH('staff_told')}"
        assert time.time() - began_at < 1
        await opening
        d.doors.set_fault(None)
        assert await d.say("hello") == EN("too_many")
        assert await d.say("[Open the door]") == EN("confirmed")
        assert (await d.say("着火了" + "！" * 2000)).startswith(ZH("in_danger"))
        assert len([each for each in await d.rig.all_alerts() if "needs a person" in each]) == 1
        (listed,) = [each for each in await d.rig.items("/v1/alerts") if each["name"] == "help"]
        assert "may be in danger" in listed["text"]

        async def broken(*_, **__):
            raise OperationalError(None, None, OSError())

        with monkeypatch.context() as patch:
            for name in ("run", "run_short", "read", "look_up"):
                patch.setattr(d.rig.fleet.database, name, broken)
            assert await d.say("call staff") == EN("contact")

    talk(scenario, per_minute=1, pass_doors=())
