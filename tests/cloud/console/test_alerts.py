"""The console's list of alerts."""

from playwright.sync_api import expect

from tests.cloud.console.test_browser import fits_a_phone, press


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
