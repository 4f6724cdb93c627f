"""Key events as Linux reports them. No input device was at hand, so they are written out here."""

import asyncio
import contextlib
import errno
import os
from types import SimpleNamespace

import pytest
from evdev import InputEvent, ecodes

from gateway.edge.doctor.direct_readers import running_readers
from gateway.edge.hardware.readers import key_events
from gateway.edge.hardware.readers.key_events import Keys
from gateway.edge.journal.ownership import owning
from tests.edge.hardware.readers.rig import reading, settings_for


def events(script):
    """`+A` is a press, `-A` a release, `=A` a repeat and `A` a whole stroke. `!` is an overflow."""
    for word in script.split():
        if word == "!":
            yield InputEvent(0, 0, ecodes.EV_SYN, ecodes.SYN_DROPPED, 0)
            continue
        for value in {"+": [1], "-": [0], "=": [2]}.get(word[0], [1, 0]):
            yield InputEvent(0, 0, ecodes.EV_MSC, ecodes.MSC_SCAN, 0x70004)
            yield InputEvent(0, 0, ecodes.EV_KEY, ecodes.ecodes["KEY_" + word.lstrip("+-=")], value)
            yield InputEvent(0, 0, ecodes.EV_SYN, ecodes.SYN_REPORT, 0)


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("E Y +LEFTSHIFT J MINUS -LEFTSHIFT MINUS DOT 0 ENTER", b"eyJ_-.0\r"),
        ("+LEFTSHIFT +RIGHTSHIFT -LEFTSHIFT A -RIGHTSHIFT A", b"Aa"),
        ("+LEFTSHIFT +A -LEFTSHIFT +B -A -B", b"Ab"),
        ("CAPSLOCK A 1 +LEFTSHIFT A -LEFTSHIFT CAPSLOCK A", b"A1aa"),
        ("NUMLOCK KP1 NUMLOCK KP0 KPASTERISK KPENTER", b"10*\r"),
        ("+5 =5 =5 -5 +LEFTSHIFT 3", b"5#"),
        ("+LEFTCTRL J -LEFTCTRL J", b"\nj"),
        ("1 +LEFTSHIFT ! 2", b"1\xff2"),
        ("+LEFTALT KP6 KP5 -LEFTALT", b"\xff65"),
    ],
)
def test_keys_become_characters(script, text):
    assert Keys().text(events(script), 0) == text


def test_a_stray_caps_lock_does_not_spoil_the_next_pass():
    keys = Keys()
    keys.text(events("CAPSLOCK"), 0)
    assert keys.text(events("E"), 2) == b"e"


async def test_a_path_that_is_no_input_device_is_explained(tmp_path):
    (tmp_path / "reader").touch()
    async with reading(settings_for("keyboard", tmp_path)) as heard:
        assert "it is not an input device" in heard.states[0][1]


@pytest.mark.parametrize("taken", [False, True])
async def test_a_device_is_read_only_while_it_is_grabbed(taken, tmp_path, monkeypatch):
    grabbed = []

    class Device(key_events._Pipe):
        def __init__(self, path, readonly):
            super().__init__(tmp_path / "events")

        def grab(self):
            if taken:
                raise OSError(errno.EBUSY, "Device or resource busy")
            grabbed.append(self)

    os.mkfifo(tmp_path / "events")
    monkeypatch.setattr(key_events, "InputDevice", Device)
    monkeypatch.setattr(key_events, "_INPUTS", tmp_path / "sys")
    (muted := tmp_path / "sys/reader/device/inhibited").parent.mkdir(parents=True)
    muted.write_text("1")
    async with reading(settings_for("keyboard", tmp_path)) as heard:
        assert heard.is_online == bool(grabbed) == (not taken)
        assert ("another program holds it" in heard.states[0][1]) == taken
        assert muted.read_text() == str(int(taken))
    assert muted.read_text() == "1"


@pytest.mark.parametrize("service_starts", [False, True])
async def test_a_technicians_command_never_mutes_a_running_service(service_starts, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "reader")
    monkeypatch.setattr(key_events, "_INPUTS", tmp_path / "sys")
    (muted := tmp_path / "sys/reader/device/inhibited").parent.mkdir(parents=True)
    muted.write_text("1")
    config = SimpleNamespace(
        gateway=SimpleNamespace(state_dir=tmp_path), readers={"keypad": settings_for("keyboard", tmp_path)}
    )
    with contextlib.ExitStack() as service:
        async with running_readers(config, ["keypad"]) as readers, asyncio.timeout(10):
            while not readers["keypad"].online:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            if service_starts:
                service.enter_context(owning(tmp_path))
    assert muted.read_text() == ("0" if service_starts else "1")
