"""Finding a joining store's boards, with reads only. These functions raise Stopped."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.errors import NothingSent
from gateway.edge.hardware.wires import endpoint
from gateway.technician.init.ports import serial_ports
from gateway.technician.join.stopped import Stopped
from gateway.technician.scan import FEW_UNITS, Parity, Scan, Sweep, sweeps

Table = dict[str, Any]
_ADVICE = "Check its power and its cable. `door-gateway scan` searches further."


def new_wiring(link: str | None, door: str) -> Table:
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
    # A locker board times its own pulse.
    pulse = {} if driver_class(found[0]["driver"]).latches else {"pulse_s": 3}
    return {"boards": {"main": found[0]}, "doors": {door: {"board": "main", "relay": 1, **pulse}}}


def relink(wiring: Table, link: str | None, folder: Path, *, copied: bool) -> None:
    """Gives each board the link on which it answers here. `link` is for the first board, and its bus."""
    buses: dict[str, dict[str, Table]] = {}
    for name, board in wiring["boards"].items():
        if not driver_class(board["driver"]).shared_pins:
            buses.setdefault(board["link"].strip(), {})[name] = board
    taken = [each["link"] for each in wiring.get("readers", {}).values()]
    for number, (old, boards) in enumerate(buses.items()):
        is_serial = endpoint(old).kind == "serial"
        if link and not number:
            new = _only_link([link], boards)
        elif is_serial:
            # Another model of Pi has other names for its sockets.
            same = _answers(str(folder / old), boards, [])
            new = old if same else _only_link(_ports([*taken, *buses]), boards)
        elif copied:
            message = f"The board at {old} is the other store's. Give this store's with --link."
            raise Stopped("needs_link", message, may_pass=False)
        else:
            new = _only_link([old], boards)
        taken.append(new)
        for board in boards.values():
            board["link"] = new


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
            path = Path(link)
            return "://" in link or (path.exists() and not path.name.startswith(("serial", "ttySC")))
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
