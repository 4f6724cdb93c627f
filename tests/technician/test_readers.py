"""`readers watch`, `readers set-key` and doctor's check of readers."""

import asyncio
import contextlib
import stat
import subprocess

import pytest
import serial

from gateway.edge.config.model import load_config
from gateway.edge.doctor.check_readers import check_readers
from tests.edge.hardware.readers.rig import KEY, PASS, PIN, add_reader
from tests.support.programs import DOOR_GATEWAY, running
from tests.support.store import Store
from tests.support.technician import run
from tests.support.waiting import wait_for


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


@contextlib.contextmanager
def watching(store):
    """Gives a function that waits for some text, and returns all output so far."""
    output = store.folder / "watch.txt"

    def shown(text, count=1):
        wait_for(lambda: " ".join(output.read_text().split()).count(text) >= count, text, 40)
        return output.read_text()

    command = (DOOR_GATEWAY, "readers", "watch", "--config", store.config)
    with output.open("w") as file, running(*command, stdout=file, stderr=subprocess.STDOUT) as watch:
        yield shown
    assert (watch.returncode, "Traceback" in output.read_text()) == (0, False)


def test_watch_shows_cards_but_no_pin_or_pass_through_a_start_and_a_stop_of_the_service(store):
    cards, keypad = add_reader(store, "cards", digits="card"), add_reader(store, "keypad", digits="pin")
    with watching(store) as shown:
        for turn, change in enumerate((store.start, store.stop, lambda: None), 1):
            shown("The service is", turn)
            shown("ready", 2 * turn)
            cards.present_card(4211337)
            keypad.enter_pin(PIN)
            keypad.scan(PASS)
            keypad.enter_pin("90210")
            for text in (
                "cards: card 4211337",
                "a PIN of 8 digits",
                "a pass of",
                "ignored a number of length 5",
            ):
                output = shown(text, turn)
            change()
    assert "service is running" in output
    assert [secret for secret in (PIN, "90210", PASS[-20:]) if secret in output + store.log()] == []
    assert "4211337" not in store.log()


def test_a_new_reader_gets_a_key_and_later_another(store):
    device, key_file = (
        add_reader(store, "wall", "osdp", {}, key_file="reader.key"),
        store.folder / "reader.key",
    )
    assert run(store, "readers", "set-key").code == 0
    assert (device.key, stat.S_IMODE(key_file.stat().st_mode)) == (key_file.read_text().strip(), 0o600)

    old = key_file.rename(store.folder / "old.key")
    for _ in range(2):  # The second is as after an interruption.
        assert run(store, "readers", "set-key", "wall", "--old-key", old).code == 0
        assert device.key == key_file.read_text().strip() != old.read_text().strip()


def test_a_reader_with_another_key_keeps_it(store):
    device = add_reader(store, "wall", "osdp", {"key": KEY}, key_file="other.key")
    done = run(store, "readers", "set-key")
    assert (done.code, device.key) == (1, KEY)
    assert "it has another key; give that with --old-key" in done.err


def test_the_wrong_reader_or_none_is_explained(store):
    assert "there is no reader" in run(store, "readers", "watch").err
    add_reader(store, "entrance")
    assert "use one of: entrance" in run(store, "readers", "watch", "side").err
    assert 'only a reader with driver = "osdp"' in run(store, "readers", "set-key").err


def findings(store, snapshot=None):
    store.write_config()
    found = asyncio.run(check_readers(load_config(store.config), snapshot))
    return {(each.subject.split()[1], each.code): f"{each.cause}. {each.fix}" for each in found}


def test_doctor_tries_each_reader_while_the_service_is_stopped(store):
    add_reader(store, "good")
    add_reader(store, "gone").unplug()
    add_reader(store, "held", digits="card")
    add_reader(store, "plain", "osdp", {}, secure=False)
    add_reader(store, "new", "osdp", {}, key_file="missing.key")
    with serial.Serial(store.tables["readers.held"]["link"], exclusive=True):
        found = findings(store)
    assert list(found) == [
        ("good", "ok"),
        ("gone", "reader_offline"),
        ("held", "reader_offline"),
        ("plain", "ok"),
        ("plain", "reader_not_secure"),
        ("new", "reader_offline"),
    ]
    assert "no such device. check the cable" in found["gone", "reader_offline"]
    assert "another program holds it" in found["held", "reader_offline"]
    assert "readers set-key" in found["new", "reader_offline"]


def test_doctor_takes_the_word_of_a_running_service(store):
    for name, link in {"entrance": "/dev/ttyACM9", "added": "port"}.items():
        store.tables[f"readers.{name}"] = {"driver": "serial", "link": link, "doors": ["front"]}
    state = {"online": True, "problem": None, "ignored": 3, "last_ignored": "digits; set digits"}
    found = findings(store, {"service": {"pid": 1}, "readers": {"entrance": state}})
    assert [code for _, code in found] == ["ok", "reader_noise", "reader_link", "reader_not_running"]
    assert found["entrance", "reader_noise"].endswith("3. The last was digits. set digits")
