"""A running store changes from the last release to this one, and goes back.

Both were installed when the image was built. `--rollback` switches between them with an upgrade's own code.
"""

import pytest

from tests.real_os.store import EmulatedStore

OPT = "/opt/door-gateway"
PIN = "48151623"


@pytest.fixture
def store(image, tmp_path):
    with EmulatedStore(tmp_path, image) as store:
        yield store


def test_an_upgrade_and_the_way_back_keep_outcomes_codes_and_lockdown(store):
    run, answers = store.machine.run, {}
    scanner = store.add_reader("scanner", "serial", digits="pin")
    store.add_door("back", 2)
    store.power_on()
    last, today = run(f"realpath {OPT}/previous {OPT}/current").split()

    def switch_to(release):
        run(f"{today}/systemd/install.sh --rollback")
        assert run(f"realpath {OPT}/current") == release
        run(f"cmp {release}/systemd/door-gateway.service /etc/systemd/system/door-gateway.service")

    def use(release):
        assert release in run(f"cat /proc/{store.service('MainPID')}/cmdline")
        store.wait_for_board()
        store.wait_for_reader("scanner")
        with store.one_release():
            assert {name: store.result_token(jti=name) for name in answers} == answers
            name = f"opening-{len(answers)}"
            answers[name] = store.result_token(jti=name)
        assert store.read(answers[name])["outcome"] == "confirmed"
        for code in (f"{PIN}#", token):
            with store.one_release():
                scanner.scan(code)
        assert store.command(door="back")["reason"] == "lockdown"

    switch_to(last)
    store.set_up()
    store.grant("member", "pin", PIN)
    store.confirm("lockdown", "back")
    token = store.issue_pass("guest", 3600)
    use(last)
    for release in (today, last):
        switch_to(release)
        use(release)

    records = [store.read(each) for each in store.stored()]
    assert [each["seq"] for each in records] == list(range(1, len(records) + 1))
    assert len({each["epoch"] for each in records}) == 1
    assert store.site.doors["back"].pulses == 0
    assert "Traceback" not in store.log()
