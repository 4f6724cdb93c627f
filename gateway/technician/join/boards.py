"""Finding a joining store's boards and readers, with reads only. These functions raise Stopped."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.errors import NothingSent
from gateway.edge.hardware.wires import endpoint
from gateway.technician.init.ports import keyboards, serial_ports
from gateway.technician.join.stopped import Stopped
from gateway.technician.scan import FEW_UNITS, Parity, Scan, Sweep, sweeps

Table = dict[str, Any]
_ADVICE = "Check its power and its cable. `door-gateway scan` searches further."


def new_wiring(link: str | None, door: str, sensors: Table) -> Table:
    """One door on relay 1 of the only board."""
    found: list[Table] = []
    troubles: list[str] = []
    for each in (links := [link] if link else _ports(taken=[])):
        plan = [sweep for sweep in sweeps(each, [], []) if len(sweep.units) <= FEW_UNITS]
        found += _scan(each, plan, "N", troubles, usb_relays=True)
    if not found:
        raise _no_board("No board", links, troubles)
    if len(found) > 1:
        places = "; ".join(f"unit {each.get('unit', 1)} on {each['link']}" for each in found)
        raise Stopped(
            "several_boards",
            f"Several boards answer: {places}. Connect only the door's board, or name its port with --link. "
            "Add the others afterwards.",
        )
    board = found[0]
    latches = driver_class(board["driver"]).latches
    scan = Scan(board["link"], parity="N", timeout_s=0.5, tried=troubles.append, say=troubles.append)
    if sensors and (latches or not asyncio.run(scan.reads_inputs(board))):
        message = f"The board on {board['link']} has no inputs for sensors. Get a code without sensors."
        raise Stopped("no_inputs", message)
    pulse = {} if latches else {"pulse_s": 3}  # A locker board times its own.
    return {"boards": {"main": board}, "doors": {door: {"board": "main", "relay": 1, **pulse, **sensors}}}


def relink(wiring: Table, link: str | None, folder: Path, *, copied: bool) -> None:
    """Gives each board and reader its link on this Pi. `link` is for the first board, and its bus."""
    buses: dict[str, dict[str, Table]] = {}
    for name, board in wiring["boards"].items():
        if not driver_class(board["driver"]).shared_pins:
            buses.setdefault(board["link"].strip(), {})[name] = board
    readers, taken = list(wiring.get("readers", {}).values()), list[str]()
    for number, (old, boards) in enumerate(buses.items()):
        is_serial = endpoint(old).kind == "serial"
        if link and not number:
            new = _only_link([link], boards)
        elif is_serial:
            # Another model of Pi has other names for its sockets.
            same = _answers(str(folder / old), boards, [])
            # A board that answers is also known in a socket that a reader had.
            is_silent = not all(driver_class(each["driver"]).protocol for each in boards.values())
            others = [*taken, *buses, *(each["link"] for each in readers if is_silent)]
            new = old if same else _only_link(_ports(others), boards)
        elif copied:
            message = f"The board at {old} is the other store's. Give this store's with --link."
            raise Stopped("needs_link", message, may_pass=False)
        else:
            new = _only_link([old], boards)
        taken.append(new)
        for board in boards.values():
            board["link"] = new
    _relink_readers(readers, [str(folder / each) for each in taken], folder)


def _relink_readers(readers: list[Table], boards: list[str], folder: Path) -> None:
    """Most readers cannot be asked, so one moves only to the only free device. `doctor` names the others."""
    places = [os.path.realpath(folder / each["link"]) for each in readers]
    used = set(map(os.path.realpath, boards))
    lost = [each for each, at in zip(readers, places, strict=True) if at in used or not Path(at).exists()]
    ports = [each for each in serial_ports() if not _is_built_in(each)]
    # Someone at a terminal may be typing on the only keyboard, which the service would silence.
    for is_keyboard, devices in ((False, ports), (True, [] if os.isatty(0) else keyboards())):
        free = [each for each in devices if os.path.realpath(each) not in {*used, *places}]
        seeking = [each for each in lost if (each["driver"] == "keyboard") == is_keyboard]
        if len(seeking) == len(free) == 1:
            seeking[0]["link"] = free[0]


def _is_built_in(port: str) -> bool:
    return Path(port).name.startswith(("serial", "ttySC"))


def _only_link(links: Sequence[str], boards: dict[str, Table]) -> str:
    troubles: list[str] = []
    found = [each for each in links if _answers(each, boards, troubles)]
    if not found:
        wanted = " and ".join(f'"{name}" ({each["driver"]})' for name, each in boards.items())
        raise _no_board(f"No board that fits {wanted}", links, troubles)
    if len(found) > 1:
        message = f"Several boards fit, on {' and '.join(found)}. Name the right port with --link."
        raise Stopped("several_boards", message)
    return found[0]


def _answers(link: str, boards: dict[str, Table], troubles: list[str]) -> bool:
    for board in boards.values():
        family = driver_class(board["driver"])
        if not family.protocol:
            # Many USB relays never answer, so it is enough that the port is there, and not built in.
            return "://" in link or (Path(link).exists() and not _is_built_in(link))
        settings: Any = family.settings_model.model_validate(board)
        quirks = (False, True) if board.keys() & {"gap_s", "warm_up_s", "coil_count"} else (False,)
        plans = ([Sweep(family.protocol, settings.baud, [settings.unit], each)] for each in quirks)
        if not any(_scan(link, plan, settings.parity, troubles, usb_relays=False) for plan in plans):
            return False
    return True


def _scan(
    link: str, plan: list[Sweep], parity: Parity, troubles: list[str], *, usb_relays: bool
) -> list[Table]:
    timeout_s = 0.1 if usb_relays else 0.5  # A search waits for many units, and a known board for one.
    scan = Scan(link, parity=parity, timeout_s=timeout_s, tried=lambda _: None, say=troubles.append)
    try:
        scan.run(plan, everything=False, usb_relays=usb_relays)
    except NothingSent as error:
        troubles.append(f"{error}.")
    return [dict(each.table) for each in scan.found]


def _ports(taken: Sequence[str]) -> list[str]:
    used = set(map(os.path.realpath, taken))
    # On a Pi, serial1 is the Bluetooth chip.
    return [each for each in serial_ports() if os.path.realpath(each) not in used and each != "/dev/serial1"]


def _no_board(what: str, links: Sequence[str], troubles: list[str]) -> Stopped:
    if not links:
        message = f"{what} was found. Plug in its adapter, or give its address with --link tcp://HOST:502."
        return Stopped("no_board", message)
    return Stopped("no_board", " ".join([f"{what} answers on {', '.join(links)}.", *troubles[:2], _ADVICE]))
