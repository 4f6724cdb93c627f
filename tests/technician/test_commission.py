"""`test` and `commission`, with the test playing the person at the door."""

import asyncio
import json
import os
import pty
import signal
import subprocess
import time
import tomllib

import pytest

from firmware_sim import Wire
from gateway.edge.config.model import load_config
from gateway.edge.doctor.account import Account
from gateway.errors import UserError
from gateway.technician import commission, sensor_walk
from gateway.technician.local_gateway import local_gateway
from tests.support import fake_gpiod
from tests.support.programs import DOOR_GATEWAY, running
from tests.support.store import SENSORS, WIRES
from tests.support.technician import NOBODY, run
from tests.support.waiting import wait_for


def results(store):
    return [each for each in json.loads(run(store, "history", "--json").out) if "outcome" in each]


def test_a_test_asks_first(make_store):
    store = make_store()
    refused = store.cli("test", "front", input="y\n")
    assert (refused.returncode, "--yes" in refused.stderr) == (1, True)
    for answer, code, pulses in ((b"\n", 1, 0), (b"y\n", 0, 1)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        assert (store.cli("test", "front", stdin=terminal).returncode, store.door.pulses) == (code, pulses)
        os.close(keyboard)
        os.close(terminal)
    assert "front" in run(store, "test", "frnot", "--yes").err


def test_a_test_without_the_service_is_a_whole_journalled_pulse(make_store):
    store = make_store(driver="modbus", link="pty", door={"pulse_s": 0.6})
    report = run(store, "test", "front", "--yes", "--json")
    on, off = (change.time for change in store.site.changes if change.kind == "relay")
    assert off - on > 0.5
    assert report.code == 0
    assert [each["command_id"] for each in results(store)] == [json.loads(report.out)["command_id"]]


def test_a_test_through_the_service_exits_as_open_does(make_store):
    store = make_store(link="pty").start()
    store.command("lockdown")
    assert (run(store, "test", "front", "-y").code, store.door.pulses) == (3, 0)
    store.command("resume")
    assert (run(store, "test", "front", "-y").code, store.door.pulses) == (0, 1)
    blind = make_store("blind", driver="lcus", link="pty", sensors=())
    assert (run(blind, "test", "front", "-y").code, blind.door.pulses) == (4, 1)


def test_a_dropped_ssh_session_relocks_a_board_without_a_timer(make_store):
    store = make_store(driver="modbus", door={"pulse_s": 30})
    with running(
        DOOR_GATEWAY, "test", "front", "-y", "--config", store.config, stdout=subprocess.PIPE
    ) as test:
        test.stdout.readline()
        assert store.board.relay(1)
        test.send_signal(signal.SIGHUP)
        assert test.wait(20) == 0
    assert not store.board.relay(1)


def test_root_leaves_every_file_to_the_service_user(make_store):
    store = make_store()
    owner = NOBODY if os.geteuid() == 0 else os.geteuid()
    os.chown(store.folder / "gateway.jwk", owner, -1)

    def owners():
        return {path.stat().st_uid for path in (store.state_dir, *store.state_dir.iterdir())}

    with running(
        DOOR_GATEWAY, "commission", "-c", store.config, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as walk:
        walk.stdout.read(1)
        walk.kill()
    assert (store.state_dir / "journal.sqlite-wal").exists()
    assert owners() == {owner}
    for command in (["history"], ["doctor"], ["test", "front", "-y"], ["history"]):
        run(store, *command)
        assert owners() == {owner}
    assert store.door.pulses == 1


def test_no_other_users_link_is_written_through(make_store, monkeypatch):
    store = make_store()
    store.state_dir.mkdir()
    (store.state_dir / "journal.sqlite").symlink_to(store.folder / "elsewhere")
    monkeypatch.setattr("gateway.technician.local_gateway.service_account", lambda _: Account(NOBODY, NOBODY))
    refused = run(store, "test", "front", "-y")
    assert (refused.code, "a link" in refused.err) == (1, True)
    assert ((store.folder / "elsewhere").exists(), store.door.pulses) == (False, 0)


NOT_THERE = ("Can you", "No input showed", "Does the door have")


def act(site, door, question):
    """Do as told, and answer yes."""
    if question.startswith("Open the door"):
        wait_for(door.push, "a release") if door.pulses > 1 else door.force()
    elif question.startswith("Shut the door"):
        door.close()
    elif question.startswith("Hold the exit"):
        for_a_moment(door.press_exit, door.release_exit, door)
    elif question.startswith("Use it for"):
        for_a_moment(lambda: door.set_override(True), lambda: door.set_override(False), door)
    elif question.startswith("Set off"):
        for_a_moment(lambda: site.set_fire(True), lambda: site.set_fire(False), door)
    elif question.startswith("Show it") and door.lock == "strike":
        for_a_moment(door.force, door.close, door)
    return "y" if "[y/N]" in question else ""


def for_a_moment(begin, end, door):
    """Until the board has been read a few times since the lock could move."""
    begin()
    time.sleep(door.travel_s)
    reads = door.board.reads
    if door.board.kind == "gpio":
        time.sleep(0.3)  # Its reads are not counted.
    else:
        wait_for(lambda: door.board.reads > reads + 12)
    end()


def talk(store, door, no=()):
    """Run the command. Returns its exit code and all that it showed."""
    command = DOOR_GATEWAY, "commission", "--config", store.config
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as walk:
        screen = ""
        while letter := walk.stdout.read(1):
            screen += letter
            question = screen.rpartition("\n\n")[2].replace("\n", " ")
            if letter == " " and question.endswith(("[y/N] ", "press Enter. ", "stands open. ")):
                answer = "n" if question.startswith(no) else act(store.site, door, question.strip())
                print(answer, file=walk.stdin, flush=True)
        return walk.wait(), screen


def test_commission_finds_and_saves_sensors_that_are_not_configured_while_the_service_runs(make_store):
    store = make_store(link="pty", sensors=(), door={"pulse_s": 1, "relay": 2})
    wires = {"lock_sensor": Wire(7, "off"), "door_contact": Wire(2, "on"), "exit_button": Wire(5, "off")}
    door = store.site.add_door("real", store.board, 2, "maglock", 0.3, override=Wire(3, "on"), **wires)
    store.site.add_fire_input(Wire(8, "off", store.board))
    store.start()
    before = store.config.read_text()
    code, screen = talk(store, door)
    assert (code, screen.endswith("Result: PASS\n"), "SKIP" in screen) == (0, True, False), screen
    keys = tomllib.loads("".join(line for line in screen.splitlines(keepends=True) if " = " in line))
    saved = tomllib.loads(store.config.read_text())
    assert (saved["doors"]["front"] | saved["gateway"]).items() >= keys.items()
    assert 0.4 < keys.pop("lock_travel_s") < 1.5
    assert keys == {
        "lock_sensor": {"input": 7, "released_when": "off"},
        "door_contact": {"input": 2, "open_when": "on"},
        "exit_button": {"input": 5, "pressed_when": "off"},
        "override": {"input": 3, "active_when": "on"},
        "fire_input": {"board": "main", "input": 8, "active_when": "off"},
    }
    assert door.pulses == len(results(store)) == 2
    assert (store.folder / "gateway.toml.bak1").read_text() == before


def test_a_script_that_answers_only_the_first_questions_saves_nothing(make_store):
    store = make_store(driver="eletechsup", sensors=(), door={"pulse_s": 1})
    before = store.config.read_text()
    done = store.cli("commission", input="\ny\ny\n")
    assert (done.returncode, store.config.read_text()) == (0, before)
    assert "NOT PROVEN" in " ".join(done.stdout.split())


def test_a_button_that_the_running_service_answers_proves_no_way_out(make_store):
    store, door = other_door(make_store, "maglock", exit_wired=False)
    store.tables["doors.front"]["exit_button"] = SENSORS["exit_button"] | {"releases": True}
    store.start()
    before = store.config.read_text()
    code, screen = talk(store, door, no=("Next you open", "Save", *NOT_THERE))
    assert (code, store.config.read_text()) == (1, before)
    assert "FAIL  way out: the service also releases" in screen


def other_door(make_store, lock="strike", sensors=tuple(SENSORS), **options):
    """A store whose door is wired in another way."""
    store = make_store(sensors=(), door={"relay": 2})
    wires = {name: WIRES[name] for name in sensors}
    return store, store.site.add_door("real", store.board, 2, lock, **wires, **options)


@pytest.fixture
def walk(monkeypatch):
    """Gives the failures by name, and the door's new keys."""
    monkeypatch.setattr(sensor_walk, "_REST_S", 0.05)
    monkeypatch.setattr(sensor_walk, "_RELOCK_S", 0.5)
    monkeypatch.setattr("gateway.technician.walk.SETTLE_S", 0.05)

    async def walk(store, door, *, no=NOT_THERE, count=8, pins=()):
        async def prompt(question):
            if question.startswith(("Next you open", *no)):
                return "n"
            return await asyncio.to_thread(act, store.site, door, question)

        store.write_config()
        config = load_config(store.config)
        async with local_gateway(store.config, commission.without_exit_pulses(config)) as source:
            walking = commission.DoorWalk(config, "front", source, prompt)
            await walking.run(commission.inputs_to_read(config, "front", count, (), pins))
        failed = {check.name: check.detail for check in walking.sheet if check.mark == "FAIL"}
        return failed, walking.changes().get(("doors", "front"))

    return walk


async def test_a_reversed_polarity_and_a_cut_wire_fail_and_other_keys_are_kept(make_store, walk):
    store = make_store()
    door = store.tables["doors.front"]
    door["lock_sensor"] = SENSORS["lock_sensor"] | {"released_when": "off"}
    door["door_contact"] = SENSORS["door_contact"] | {"debounce_s": 0.1}
    store.door.cut_wire("exit_button")
    failed, keys = await walk(store, store.door)
    assert failed.keys() == {"lock_sensor", "exit_button"}
    assert (keys["lock_sensor"], keys["door_contact"]) == (SENSORS["lock_sensor"], door["door_contact"])


@pytest.mark.parametrize(
    ("lock", "sensors", "releases", "leaves"),
    [
        ("maglock", tuple(SENSORS), False, False),
        ("maglock", tuple(SENSORS), True, False),
        ("maglock", ("lock_sensor",), False, False),
        ("strike", tuple(SENSORS), False, True),
    ],
)
async def test_an_exit_button_that_is_not_wired_to_the_lock_fails_unless_a_handle_is_seen_to_work(
    make_store, walk, lock, sensors, releases, leaves
):
    store, door = other_door(make_store, lock, sensors, exit_wired=False)
    if releases:
        store.tables["doors.front"]["exit_button"] = SENSORS["exit_button"] | {"releases": True}
    failed, _ = await walk(store, door, no=("Can you", "No input"))
    assert list(failed) == ([] if leaves else ["way out"])


def test_a_door_without_a_witness_passes_and_is_told_so(make_store):
    store, door = other_door(make_store, sensors=("lock_sensor", "exit_button"))
    code, screen = talk(store, door, no=("Next you open", "Save", *NOT_THERE))
    assert (code, "SKIP  witness" in screen) == (0, True), screen


async def test_a_fire_panel_that_does_not_release_the_lock_fails(make_store, walk):
    store = make_store(gateway={"fire_input": {"input": 8, "active_when": "off"}})
    store.site.add_fire_input(Wire(8, "off", store.board))
    assert list((await walk(store, store.door, no=("Can you try",)))[0]) == ["fire release"]


async def test_a_fire_input_on_a_small_board_of_its_own_is_proven(make_store, walk):
    store = make_store(
        lock="maglock", gateway={"fire_input": {"board": "b", "input": 2, "active_when": "off"}}
    )
    store.tables["boards.b"] = {"driver": "modbus", "link": store.link, "unit": 2}
    store.site.add_fire_input(Wire(2, "off", store.bus.add_board("b", "modbus", unit=2, inputs=2)))
    assert (await walk(store, store.door, no=("Can you try",)))[0] == {}


async def test_a_key_switch_that_only_the_board_sees_fails(make_store, walk):
    store = make_store()
    store.door.set_override = lambda active: store.board.set_input(4, active)
    assert list((await walk(store, store.door, no=("Can you test",)))[0]) == ["override release"]


async def test_sensors_that_are_fitted_but_cut_fail(make_store, walk):
    store, door = other_door(make_store)
    door.cut_wire("lock_sensor")
    door.cut_wire("door_contact")
    failed, _ = await walk(store, door, no=("Can you",))
    assert failed.keys() == {"lock_sensor", "door_contact"}
    assert "it is fitted" in failed["lock_sensor"]


async def test_a_lock_on_another_relay_names_the_relay_among_the_causes(make_store, walk):
    store = make_store(door={"relay": 4})
    failed, _ = await walk(store, store.door, no=("No sensor showed",))
    assert "wired to relay 4 of main" in failed["pulse"]


async def test_a_lock_that_sticks_released_fails(make_store, walk):
    store = make_store()
    store.door.jam("after_release")
    assert list((await walk(store, store.door))[0]) == ["relock"]


async def test_no_pulse_without_a_yes(make_store, walk):
    store = make_store()
    failed, keys = await walk(store, store.door, no=("Release",))
    assert (list(failed), keys, store.door.pulses) == (["pulse"], None, 0)


def test_no_pulse_when_the_input_ends(make_store):
    store = make_store()
    assert (store.cli("commission", input="\n").returncode, store.door.pulses) == (1, 0)


async def test_a_board_with_fewer_inputs_names_the_flag(make_store, walk, monkeypatch):
    monkeypatch.setattr("gateway.technician.inputs._PATIENCE_S", 0.5)
    store = make_store(board_options={"inputs": 4})
    with pytest.raises(UserError, match="--inputs"):
        await walk(store, store.door)
    assert store.door.pulses == 0


async def test_gpio_sensors_are_found_among_the_named_pins(make_store, walk, monkeypatch, tmp_path):
    store = make_store(sensors=(), door={"relay": 17})
    bus = store.site.add_bus("header")
    board = bus.add_board("pi", "gpio")
    door = store.site.add_door("real", board, 17, lock_sensor=Wire(5, "off"), door_contact=Wire(6, "on"))
    kernel = fake_gpiod.Kernel(bus, board, tmp_path)
    fake_gpiod.install(kernel, monkeypatch.setattr)
    store.tables["boards.main"] = {"driver": "gpio", "link": fake_gpiod.LABEL, "relay_on_when": "high"}
    failed, keys = await walk(store, door, pins=(5, 6, 13))
    assert not failed
    assert keys["lock_sensor"] == {"input": 5, "released_when": "off"}
    assert keys["door_contact"] == {"input": 6, "open_when": "on"}
    assert not kernel.held()
