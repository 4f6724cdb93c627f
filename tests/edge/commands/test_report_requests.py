"""`inspect` inside the gateway: who may ask, how often, and a page that takes long."""

import asyncio

import pytest

from gateway.edge.commands.report_requests import BURST, PATIENCE_S
from tests.simulation.world import World


@pytest.fixture
def world():
    with World() as world:
        world.made, world.takes_s = [], 0

        async def make(request):
            world.made.append(request)
            await asyncio.sleep(world.takes_s)
            return {"items": ["one"], "next": None}

        world.start().gateway.reports.make = make
        yield world


def test_a_replayed_token_counts_against_the_rate_and_nothing_is_stored(world):
    token, stored = world.sign("inspect", None, report="log"), world.stored()
    answers = [world.send(token) for _ in range(BURST + 5)]
    assert [each.get("reason") for each in answers] == [None] * BURST + ["rate_limited"] * 5
    assert (len(world.made), world.stored()) == (BURST, stored)
    assert world.command("open")["outcome"] == "confirmed"
    world.run(1)
    assert world.send(token)["evidence"] == "report"


def test_a_slow_page_is_made_once_and_collected_through_next(world):
    world.takes_s = 2.5 * PATIENCE_S
    pages = [{"next": {"door": "front"}}]
    while query := pages[-1]["next"]:
        pages.append(world.command("inspect", None, report="history", query=query)["report"])
    assert [each["items"] for each in pages[1:]] == [[], [], ["one"]]
    assert [each.query for each in world.made] == [{"door": "front"}]


@pytest.mark.parametrize(
    "claims", [{}, {"report": "keys"}, {"report": ["log"]}, {"report": "log", "query": 1}]
)
def test_bad_claims_are_named(world, claims):
    assert world.command("inspect", None, **claims)["reason"] == "invalid_command"
    assert not world.made


def test_copies_of_a_token_that_waits_share_its_page_and_do_not_delay_the_next(world):
    world.takes_s = 5
    token, copies = world.sign("inspect", None, report="doctor"), []
    for _ in range(3):
        copies.append(world.submit(token))
        world.run(2)
    assert [each.answer and each.answer["report"]["items"] for each in copies] == [["one"]] * 3
    assert len(world.made) == 1


def test_the_largest_count_of_waits_does_not_stop_the_service(world):
    world.takes_s = 2 * PATIENCE_S
    answer = world.command("inspect", None, report="log", query={"waited": 10**4299 - 1})
    assert answer["report"]["pending"]
