"""Every way to book somebody, up to a real keypad: the console, the import and the examples."""

import csv
import json
import os
import re
import subprocess
import time

import httpx2
import pytest
from playwright.sync_api import expect

from tests.cloud.console.test_browser import agree, confirm, fits_a_phone, press, shows
from tests.support.keypad import KeypadStore
from tests.support.programs import ROOT, need
from tests.support.store import GATEWAY_ID
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def make_store():
    return lambda folder, broker, door: KeypadStore(folder, broker=broker, door=door | {"pulse_s": 0.5})


def opens(deployment, pin):
    """Once the store has every booking."""

    def settled():
        states = {each["state"] for each in deployment.api.get("/v1/bookings").json()["items"]}
        return states <= {"stored", "revoked"} and not deployment.store.door.released

    wait_for(settled, timeout=60)
    before = deployment.store.door.pulses
    deployment.store.present(pin)
    return deployment.store.door.pulses == before + 1


def test_staff_are_added_found_dismissed_and_erased(deployment, visit):
    page = visit(at="people")
    page.get_by_role("link", name="Add staff").click()
    page.get_by_label("Name").fill("<b>王芳</b>")
    page.get_by_label("Phone").fill("+86 138 0000 0002")
    press(page, "Give access")
    shows(page, "bad", "Choose at least one door")
    page.get_by_label("front").check()
    press(page, "Add hours")
    for day in ("Sat", "Sun"):
        page.get_by_label(day, exact=True).check()
    for end in ("From", "Until"):
        page.get_by_label(end, exact=True).fill("00:00")
    press(page, "中文")
    fits_a_phone(page)
    press(page, "授予权限")
    expect(page.locator(".entry .badge")).to_have_text("有效")
    press(page, "English")
    expect(page.locator(".entry")).to_contain_text(
        re.compile("静安店 · front.*No end date.*Sun · 00:00–24:00")
    )
    pin = re.search(r"PIN (\d{8})", page.locator(".entry").inner_text())[1]
    assert opens(deployment, pin)
    expect(page.locator(".record", has_text="PIN: confirmed")).to_contain_text("For <b>王芳</b>")
    fits_a_phone(page)

    admin = visit("admin", "access")
    press(admin.locator(".entry", has_text=page.user), "Withdraw")
    confirm(admin)
    admin.get_by_role("link", name="Whose it is").click()
    agree(admin, "End all access")
    expect(admin.locator(".entry .badge")).to_have_text("Revoked")
    assert not opens(deployment, pin)

    booking = deployment.api.get("/v1/bookings").json()["items"][0]["booking"]
    deployment.api.post(f"/v1/bookings/{booking}/open", headers={"Idempotency-Key": "late"})
    expect(admin.locator(".record", has_text="Open: failed")).to_contain_text("The booking was cancelled")
    admin.get_by_role("link", name="Stores").first.click()
    admin.get_by_role("searchbox").fill("王芳")
    admin.get_by_role("link", name="What happened to a customer?").click()
    expect(admin.get_by_label("Name, phone or booking")).to_have_value("王芳")
    for words, count in (("nobody", 0), ("王", 1), ("139", 0), ("0000 0002", 1), ("?", 0), (booking, 1)):
        admin.get_by_role("searchbox").fill(words)
        expect(admin.locator(".store", has_text="王芳")).to_have_count(count)
    fits_a_phone(admin)
    admin.locator(".store").click()
    agree(admin, "Erase")
    expect(admin.locator("h1")).to_have_text("People")
    assert deployment.api.get("/v1/customers", params={"q": "王"}).json()["items"] == []


def test_an_import_prints_pins_that_open(deployment, tmp_path):
    (tmp_path / "会员.csv").write_text("姓名;到期日;密码\n=张伟;2099/2/6;01234567\n", encoding="gbk")
    done = deployment.cli("import-bookings", tmp_path / "会员.csv", "--time-zone", "Asia/Shanghai")
    assert "1 created, 0 changed" in done.stderr
    (row,) = csv.DictReader(done.stdout.removeprefix("\ufeff").splitlines())
    assert (row["row"], row["name"], row["pin"]) == ("2", "'=张伟", "0123 4567")
    assert opens(deployment, "01234567")


def test_withdrawing_a_user_lists_the_codes_that_still_open(deployment):
    name, password = deployment.add_user("operator")
    with httpx2.Client(base_url=deployment.fleet.url, timeout=30) as user:
        session = user.post("/console/api/session", json={"name": name, "password": password}).json()
        user.headers["X-CSRF-Token"] = session["csrf_token"]
        terms = {"gateway": GATEWAY_ID, "door": "front", "kind": "pin"}
        _, ended = (user.post("/v1/grants", json=terms | {"sub": each}).json() for each in ("kept", "ended"))
        route = f"/v1/credentials/{ended['credential']}"
        wait_for(lambda: user.delete(route).json()["state"] == "revoked", timeout=60)
    _, _, *listed = deployment.cli("withdraw-user", name).stdout.splitlines()
    assert [line.split()[1:] for line in listed] == [["pin", GATEWAY_ID, "front", "kept"]]


@pytest.mark.parametrize(("program", "example"), [("java", "Book.java"), ("node", "book.mjs")])
def test_an_example_books_a_pin_that_opens(deployment, program, example):
    key = deployment.api.headers["Authorization"].removeprefix("Bearer ")
    words = [deployment.fleet.url, f"by-{program}", "customer-7", GATEWAY_ID, "front"]
    command = [need(program), ROOT / "examples" / example, *words]
    booking = json.loads(subprocess.check_output(command, env=os.environ | {"DOOR_API_KEY": key}))
    assert booking["ends_at"] == pytest.approx(time.time() + 7200, abs=120)
    assert opens(deployment, booking["pin"])


def test_the_readme_books_a_customer(deployment):
    command = re.search(r"curl -sS -X PUT .*?'\n", (ROOT / "README.md").read_text(), re.S)[0]
    command = command.replace("https://doors.example.com", deployment.fleet.url)
    key = deployment.api.headers["Authorization"].removeprefix("Bearer ")
    booking = json.loads(subprocess.check_output(["sh", "-c", command], env=os.environ | {"KEY": key}))
    assert (booking["booking"], len(booking["pin"])) == ("order-1042", 8)
