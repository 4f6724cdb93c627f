"""One boot: USB devices, GPIO, reports and the watchdog under the unit's sandbox."""

import pytest

from tests.real_os.store import EmulatedStore, eventually
from tests.support.waiting import wait_for

PIN, CARD = "48151623", "4211337"


@pytest.fixture(scope="module")
def store(image, tmp_path_factory):
    with EmulatedStore(tmp_path_factory.mktemp("devices"), image) as store:
        store.add_gpio_door("side")
        store.add_keypad("keypad")
        store.add_reader("scanner", "serial")
        store.add_reader("wall", "osdp", key_file="reader.key")
        # The sandbox is made before any adapter's driver is loaded, as when one is plugged in later.
        store.power_on(usb=False)
        store.set_up()
        store.plug()
        store.wait_for_board()
        store.grant("member", "pin", PIN)
        store.grant("staff", "card", CARD)
        yield store
        assert "Traceback" not in store.log()


def test_the_service_is_confined_on_debian_13_for_arm64(store):
    system = store.machine.run(". /etc/os-release; echo $ID $VERSION_ID $(uname -m)")
    assert system == "debian 13 aarch64"
    pid = store.service("MainPID")
    process = store.machine.run(f"grep -E 'Seccomp|Privs|Cap' /proc/{pid}/status").splitlines()
    assert {"Seccomp:\t2", "NoNewPrivs:\t1", "CapBnd:\t0000000000000000"} <= set(process)
    assert store.machine.run(f"stat --format %U /proc/{pid}") == "door-gateway"


def test_a_board_on_usb_opens_once_for_one_id(store):
    with store.one_release():
        first = store.result_token(jti="twice")
    assert store.read(first)["evidence"] == "lock"
    pulses = store.door.pulses
    assert (store.result_token(jti="twice"), store.door.pulses) == (first, pulses)


def test_adapters_that_come_back_under_other_names_work_without_a_restart(store):
    def device():
        return store.machine.run(f"readlink {store.tables['boards.main']['link']}", check=False)

    process, before, pulses = store.service("MainPID"), device(), store.door.pulses
    for name in ("main", "scanner"):
        store.machine.unplug(name)
    store.wait_for_reader("scanner", online=False)
    eventually(lambda: "board_offline" in str(store.status()), "the alarm")
    result = store.command()
    assert (result["outcome"], result["reason"], store.door.pulses) == (
        "failed",
        "device_unreachable",
        pulses,
    )

    store.plug("scanner")
    store.wait_for_reader("scanner")
    store.plug("main")
    store.wait_for_board()
    assert device() != before
    with store.one_release():
        store.confirm()
    with store.one_release():
        store.site.readers["scanner"].scan(store.issue_pass("guest", 600))
    assert store.service("MainPID") == process


def test_a_usb_keypad_opens_for_the_right_pin_also_after_replugging(store):
    store.wait_for_reader("keypad")
    with store.one_release():
        store.machine.type_keys(f"99999999#{PIN}#")
    typed = [each for each in store.events("presented") if each["reader"] == "keypad"]
    assert [each.get("reason") for each in typed] == ["unknown_credential", None]

    store.machine.unplug("keypad")
    store.wait_for_reader("keypad", online=False)
    store.plug("keypad")
    store.wait_for_reader("keypad")
    with store.one_release():
        store.machine.type_keys(f"{PIN}#")


def test_an_osdp_reader_gets_its_key_and_opens_over_the_secure_channel(store):
    reader = store.site.readers["wall"]
    store.machine.run("door-gateway readers set-key wall")
    store.wait_for_reader("wall")
    assert reader.secure
    with store.one_release():
        reader.present_card(CARD)
        wait_for(lambda: reader.light == "green", "the green light", 60)
    with store.one_release():
        reader.enter_pin(PIN, gap_s=0.3)


def test_a_door_on_gpio_is_confirmed_by_its_sensor(store):
    with store.one_release(store.site.doors["side"]):
        assert store.confirm(door="side")["evidence"] == "lock"


def test_reports_are_made_inside_the_sandbox(store):
    def report(name, key):
        page = store.confirm("inspect", None, report=name)["report"]
        found = page[key]
        while page["next"]:
            page = store.confirm("inspect", None, report=name, query=page["next"])["report"]
            found += page[key]
        return found

    with store.one_release():
        store.confirm(jti="reported")
    assert "reported" in [each.get("command_id") for each in report("history", "items")]
    assert {"member", "staff"} <= {each["credential"] for each in report("credentials", "items")}
    assert any("is ready" in line for line in report("log", "lines"))
    findings = report("doctor", "findings")
    assert findings
    assert [each for each in findings if each["level"] == "fault"] == []


def test_the_watchdog_relocks_a_door_that_has_no_timer_and_restarts_the_service(store):
    door, process, restarts = store.site.doors["side"], store.service("MainPID"), store.service("NRestarts")
    with store.one_release(door):
        answer = store.result_token(door="side", jti="frozen", duration_s=30)
        store.machine.run(f"kill -STOP {process}")
        assert door.released
    assert store.result_token(door="side", jti="frozen") == answer
    assert "Watchdog timeout" in store.log()
    assert int(store.service("NRestarts")) == int(restarts) + 1
    store.wait_for_board()
    with store.one_release(door):
        store.confirm(door="side")
