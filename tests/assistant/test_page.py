"""The customer's page on a phone, with the model's server stopped, against the real gateway."""

import asyncio
import contextlib
import io
import itertools
import json
import re
from types import SimpleNamespace

import pytest
import zxingcpp
from anyio.from_thread import start_blocking_portal
from PIL import Image
from playwright.sync_api import expect

from gateway.assistant import Door, Store, service
from gateway.assistant.bookings import utc_now
from gateway.assistant.channels import web
from gateway.assistant.config import Config, ModelSettings
from gateway.assistant.tokens import Identity
from gateway.cloud import service as cloud
from gateway.cloud.serving import WebServer, listen
from gateway.common.settings import Address, load_settings
from tests.assistant.conftest import LOCKER
from tests.support.browser import browser_page
from tests.support.programs import free_port
from tests.support.waiting import wait_for

SIGN_IN = "https://login.example.com/"
CHAT = "**/v1/chat"
CALL = "tel:4001234567"


def token_of(page):
    return json.loads(page.evaluate("sessionStorage['chat.token']"))


@contextlib.asynccontextmanager
async def serving(folder, database):
    config = load_settings(folder / "assistant.toml", Config)
    settings = {
        "database": f"sqlite:///{database}",
        "ask_phone": False,
        "sign_in_url": SIGN_IN,
        "support": "400-123-4567",
    }
    stopped_model = ModelSettings(api="openai", name="secret-model", url=f"http://127.0.0.1:{free_port()}/v1")
    config = config.model_copy(
        update={"assistant": config.assistant.model_copy(update=settings), "model": stopped_model}
    )
    async with cloud.running(config) as shared, service.running(config, shared) as assistant:
        store = Store(
            id="west", name="West <i>Street</i>", gateway="demo-store", door="front", time_zone="UTC"
        )
        await assistant.bookings.add_store(store, 100)
        server = WebServer(web.create_app(assistant), grace_s=1)
        with listen(Address("127.0.0.1", 0)) as listener:
            running = asyncio.create_task(server.serve([listener]))
            yield assistant, f"http://127.0.0.1:{listener.getsockname()[1]}/"
            server.should_exit = True
            await running


@pytest.fixture(scope="module")
def site(_shop, tmp_path_factory):
    numbers = itertools.count(10)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(_shop.folder, tmp_path_factory.mktemp("page") / "db")) as (
            assistant,
            url,
        ),
    ):

        def link(customer=None, lifetime_s=600, doors=()):
            if customer is None:
                number, now = next(numbers), utc_now()
                customer = f"c{number}"
                portal.call(assistant.bookings.add_customer, customer, f"138000000{number}")
                portal.call(
                    assistant.bookings.book,
                    customer,
                    "west",
                    now,
                    now.replace(year=now.year + 4),
                    customer,
                    doors,
                )
            return f"{url}#token={assistant.tokens.issue(Identity(customer), lifetime_s)}"

        def commands(page):
            """How many commands were sent for the customer who is signed in."""
            identity = assistant.tokens.identify(token_of(page))
            trail = portal.call(lambda: assistant.audit.read(customer=identity.customer))
            return sum(each["step"] == "command" for each in trail)

        def cancel(page):
            identity = assistant.tokens.identify(token_of(page))
            portal.call(assistant.bookings.remove, identity.customer)  # the booking's id too

        yield SimpleNamespace(cancel=cancel, link=link, commands=commands, tokens=assistant.tokens)


@pytest.fixture(scope="module")
def phone(site):
    expect.set_options(timeout=30_000)
    with browser_page(320, 568, locale="en-GB", timezone_id="Asia/Shanghai") as page:
        page.clock.install()
        yield page


@pytest.fixture
def page(phone, site, shop):
    """One tab serves all the tests, since opening one is the slowest step. Each has a new customer."""
    errors = []
    phone.on("pageerror", lambda error: errors.append(error))
    phone.clock.resume()
    phone.clock.set_system_time(utc_now().timestamp())
    phone.goto(site.link())
    expect(phone.locator(".greeting")).to_contain_text("Hello")
    yield phone
    phone.goto("about:blank")
    phone.context.set_offline(False)
    for place in (phone, phone.context):
        place.unroute_all(behavior="ignoreErrors")
    assert errors == []


def write(page, text):
    page.fill("#text", text)
    page.press("#text", "Enter")


def tap(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def reply(page):
    return page.locator(".desk").last


def hold_first_request(page):
    """The first message stays in the network until the test passes it on."""
    held = []
    page.route(CHAT, lambda route: held.append(route), times=1)
    return held


def arrived(page, held):
    while not held:
        page.wait_for_timeout(10)
    return held[0], held[0].fetch()


def test_a_booked_customer_gets_in_by_button_and_by_message_with_the_model_stopped(page, shop):
    tap(page, "Open the door")
    expect(page.locator(".confirmed")).to_have_count(1)
    shop.rest()
    write(page, "唔該開門")
    expect(page.locator(".confirmed")).to_have_count(2)
    assert shop.pulses == 2


def test_the_page_names_the_store_hides_the_model_and_fits_a_thumb(page):
    expect(page.locator("h2")).to_have_text("West <i>Street</i>")
    assert "secret-model" not in page.content()
    assert all(each.bounding_box()["height"] >= 44 for each in page.locator("input, button").all())
    page.fill("#text", page.get_attribute("#text", "placeholder"))
    assert page.evaluate(
        "[text, document.documentElement].every((each) => each.scrollWidth <= each.clientWidth)"
    )


def test_a_new_link_in_the_same_tab_gives_the_new_customer_a_clean_page(page, site):
    write(page, "my bookings")
    expect(reply(page)).to_contain_text("seat")
    first = reply(page).inner_text()
    page.goto(site.link())
    expect(page.locator(".bubble")).to_have_count(0)
    write(page, "my bookings")
    expect(reply(page)).to_contain_text("seat")
    assert reply(page).inner_text() != first
    assert "token" not in page.url


@pytest.mark.parametrize("how", ["reload", "fresh link", "reload much later"])
def test_leaving_before_the_reply_keeps_the_conversation_and_that_result(page, site, shop, how):
    held = hold_first_request(page)
    write(page, "open the door")
    arrived(page, held)
    if how == "fresh link":
        page.goto(site.link(site.tokens.identify(token_of(page)).customer, 900))
    else:
        page.clock.set_system_time(utc_now().timestamp() + (600 if "later" in how else 0))
        page.reload()
    expect(page.locator(".confirmed")).to_contain_text("unlocked")
    expect(page.locator(".customer")).to_have_text("open the door")
    assert (site.commands(page), shop.pulses) == (1, 1)


def test_a_message_that_never_arrived_is_not_sent_by_a_much_later_reload(page, site):
    hold_first_request(page)
    write(page, "open the door")
    page.clock.set_system_time(utc_now().timestamp() + 600)
    page.reload()
    expect(reply(page)).to_contain_text("did not reach")
    assert site.commands(page) == 0


def test_when_every_reply_is_lost_it_says_to_try_the_door_and_retries_with_the_same_id(page, site, shop):
    ids = []

    def lose_reply(route):
        ids.append(json.loads(route.request.post_data)["id"])
        route.fetch()
        route.abort()

    page.route(CHAT, lose_reply)
    write(page, "open the door")
    expect(reply(page)).to_contain_text("open the door, try it")
    page.unroute(CHAT)
    with page.expect_request(CHAT) as retry:
        tap(page, "Try again")
    expect(page.locator(".confirmed")).to_contain_text("unlocked")
    assert ids == [json.loads(retry.value.post_data)["id"]] * 3
    assert (site.commands(page), shop.pulses) == (1, 1)


def test_try_again_does_not_send_a_lost_request_that_was_taken_back(page, site):
    page.route(CHAT, lambda route: route.abort())
    write(page, "open the door")
    expect(reply(page)).to_contain_text("No reply came")
    page.unroute(CHAT)
    write(page, "never mind")
    expect(reply(page)).to_contain_text("do nothing")
    page.route(CHAT, lambda route: route.abort())
    write(page, "my bookings")
    expect(reply(page)).to_contain_text("No reply came")
    page.unroute(CHAT)
    tap(page, "Try again")
    expect(reply(page)).to_contain_text("seat")
    assert site.commands(page) == 0


def test_three_requests_while_replies_are_slow_release_once(page, site, shop):
    held = hold_first_request(page)
    write(page, "开门")
    route, response = arrived(page, held)
    write(page, "开门")
    write(page, "快开门")
    shop.rest()
    route.fulfill(response=response)
    expect(reply(page)).to_contain_text("没有重复发送")
    assert (site.commands(page), shop.pulses) == (1, 1)


def test_a_reply_that_comes_after_11_s_says_that_the_door_has_locked_again(page, shop):
    held = hold_first_request(page)
    write(page, "open the door")
    route, response = arrived(page, held)
    shop.rest()
    page.clock.fast_forward(11_000)
    route.fulfill(response=response)
    expect(reply(page)).to_contain_text("locked again")
    assert "is unlocked" not in reply(page).inner_text()
    tap(page, "Open the door")
    expect(page.locator(".confirmed")).to_have_count(2)
    assert shop.pulses == 2


def test_a_retry_that_gets_an_old_result_offers_the_button(page, shop, monkeypatch):
    monkeypatch.setattr("gateway.assistant.tools.doors.UNLOCKED_FOR_S", 0)
    held = hold_first_request(page)
    write(page, "open the door")
    route, _ = arrived(page, held)
    shop.rest()
    route.abort()
    expect(reply(page)).to_contain_text("locked again")
    expect(page.get_by_role("button", name="Open the door")).to_be_enabled()
    assert shop.pulses == 1


def test_a_long_wait_says_what_it_is_for(page):
    page.route(CHAT, lambda route: route.fetch())  # it arrives, and its reply is held up
    tap(page, "Open the door")
    expect(reply(page)).to_contain_text("Waiting for the store")
    page.route("**/progress", lambda route: route.abort())
    expect(reply(page)).to_contain_text("Trying again")


def test_an_old_success_is_not_shown_as_news_after_a_reload(page):
    tap(page, "Open the door")
    expect(page.locator(".confirmed")).to_have_count(1)
    page.clock.set_system_time(utc_now().timestamp() + 60)
    page.reload()
    expect(reply(page)).to_contain_text("locked again")
    assert "is unlocked" not in reply(page).inner_text()


def test_an_expired_link_says_so_at_once_and_where_to_sign_in(page, site):
    page.goto(site.link(lifetime_s=-60))
    expect(page.locator(".greeting")).to_contain_text(re.compile("expired.*400-1"))
    expect(page.get_by_role("link", name="Sign in")).to_have_attribute("href", SIGN_IN)
    expect(page.locator("#text")).to_be_disabled()
    expect(page.locator("#call")).to_have_attribute("href", CALL)
    page.evaluate("sessionStorage.clear(), localStorage.clear()")
    page.reload()
    expect(page.locator(".greeting")).to_contain_text("open the link")
    expect(page.locator("#call")).to_be_in_viewport(ratio=1)


def test_a_new_tab_goes_on_with_the_link_and_each_tab_keeps_its_customer(page, site):
    second = page.context.new_page()
    second.goto(page.url)
    expect(second.locator(".greeting")).to_contain_text("Hello")
    first_token = token_of(page)
    page.goto(site.link())
    expect(page.locator(".greeting")).to_contain_text("Hello")
    second.reload()
    assert token_of(second) == first_token != token_of(page)
    second.close()


def test_a_shared_computer_keeps_no_messages_and_after_signing_out_no_token(page):
    write(page, "my bookings")
    expect(reply(page)).to_contain_text("seat")
    token = token_of(page)
    assert "my bookings" not in page.evaluate("JSON.stringify(localStorage)")
    page.click("#sign-out")
    expect(page.locator(".greeting")).to_contain_text("open the link")
    assert token not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_a_person_is_one_tap_away_also_when_no_reply_comes(page):
    tap(page, "Call a person")
    expect(page.locator("#buttons a")).to_have_attribute("href", CALL)
    page.route("**/v1/**", lambda route: route.abort())
    tap(page, "Call a person")
    expect(reply(page)).to_contain_text("may not know that you need help")
    expect(page.locator("#buttons a")).to_have_attribute("href", CALL)


def test_buttons_alone_extend_and_cancel_and_a_double_tap_lands_on_no_new_one(page, site):
    page.clock.pause_at(utc_now().timestamp() + 60)
    tap(page, "My bookings")
    expect(reply(page)).to_contain_text("seat")
    page.locator("#buttons button").last.click(force=True)
    expect(page.locator(".customer")).to_have_count(1)
    page.clock.resume()
    tap(page, "Extend by 1 hour")
    tap(page, "Yes, extend it")
    expect(reply(page)).to_contain_text("Extended")
    tap(page, "My bookings")
    tap(page, "Cancel booking")
    tap(page, "Yes, cancel it")
    expect(reply(page)).to_contain_text("Cancelled")


def test_each_door_of_a_booking_has_its_button(page, site, shop):
    page.goto(site.link(doors=(Door(id="front"), Door(id=LOCKER, name="Locker <b>12</b>"))))
    tap(page, "Locker <b>12</b>")
    expect(page.locator(".confirmed")).to_have_count(1)
    assert (shop.pulses, shop.locker_pulses) == (0, 1)


def ask_for_a_pass(page, shop):
    shop.set_broker(running=False)
    tap(page, "Open the door")
    expect(page.locator(".pass")).to_be_in_viewport(ratio=0.99)


def test_a_booked_customer_gets_in_with_the_broker_stopped_until_the_booking_is_cancelled(page, site, shop):
    ask_for_a_pass(page, shop)
    assert not re.search("unlocked|is open", reply(page).inner_text())
    page.reload()
    expect(page.locator(".pass")).to_be_in_viewport(ratio=0.99)
    (code,) = zxingcpp.read_barcodes(Image.open(io.BytesIO(page.screenshot())))
    assert shop.pulses == 0
    shop.scan(code.text)
    wait_for(lambda: shop.pulses == 1)
    site.cancel(page)
    expect(page.locator(".pass")).to_have_count(0)
    expect(reply(page)).to_contain_text("no longer valid")
    expect(reply(page)).not_to_contain_text("scanner")


def test_a_pass_outlives_a_reload_with_no_network_and_ends_by_the_servers_clock(page, shop):
    page.clock.set_system_time(utc_now().timestamp() + 86400)
    ask_for_a_pass(page, shop)
    page.evaluate("navigator.serviceWorker.ready")
    page.context.route("**", lambda route: route.abort())
    page.context.set_offline(True)
    page.reload()
    expect(page.locator(".greeting")).to_contain_text("cannot be reached")
    page.clock.fast_forward("05:00")
    expect(page.locator(".pass")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("figcaption")).to_contain_text(re.compile(r"\d:\d\d GMT\+8"))
    expect(page.locator("#call")).to_have_attribute("href", CALL)
    page.clock.fast_forward("05:10")
    expect(page.locator(".pass")).to_have_count(0)
