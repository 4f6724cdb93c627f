"""The console's list of alerts."""

import contextlib

from playwright.sync_api import expect

from gateway.cloud.alerts.alert_state import Conditions
from gateway.cloud.alerts.outbox import Outbox
from gateway.cloud.database.connection import Database
from tests.cloud.console.test_browser import confirm, fits_a_phone, press
from tests.support.store import GATEWAY_ID


def test_a_forced_door_stays_on_top_until_somebody_acknowledges_it(deployment, visit):
    page, viewer = visit(), visit("viewer", "alerts", locale="zh-CN")
    deployment.store.door.force()
    expect(page.locator(".on-top")).to_contain_text('The door "front" was forced open.')
    deployment.store.door.close()
    expect(viewer.locator("main")).to_contain_text("前门被强行打开。请查看监控，或派人到场。该情况现已结束。")
    expect(viewer.locator("main li button")).to_have_count(0)
    fits_a_phone(page)
    press(page.locator(".on-top li", has_text="forced"), "Acknowledge")
    expect(page.locator(".on-top")).to_be_hidden()
    expect(viewer.locator("main")).to_contain_text("当前没有告警。")


def test_a_customer_who_calls_for_a_person_is_let_in_from_the_alert(deployment, visit):
    page, before = visit(), deployment.store.door.releases
    details = {"customer": "c-1", "wrote": ["开门", "<b>还是推不开</b>"], "door": "front", "attempts": 2}
    details |= {"tried_at": 1_800_000_000, "outcome": "failed", "reason": "lock_did_not_release"}
    database = Database(f"sqlite:///{deployment.fleet.config.parent}/fleet.db")
    with contextlib.closing(database), database.engine.begin() as connection:
        Conditions(Outbox(None, [], {}), 3, 0).help(connection, GATEWAY_ID, "c-1", "help_door", details)
    alert = page.locator(".on-top li", has_text="needs a person")
    expect(alert).to_contain_text("开门 / <b>还是推不开</b>")
    fits_a_phone(page)
    press(alert, "Open")
    confirm(page)
    expect(page.locator(".on-top")).to_contain_text("The lock released")
    assert deployment.store.door.releases == before + 1
