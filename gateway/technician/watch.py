"""Snapshots as they come, from the service or else from the boards, and how they read."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator

from gateway.edge.config.model import Config
from gateway.edge.core.samples import Sensor
from gateway.edge.doctor.board_reader import Boards
from gateway.edge.doctor.service_socket import Service, Unreachable, checked, find_service
from gateway.edge.reports import history
from gateway.edge.transports.technician_api import Message
from gateway.errors import UserError
from gateway.protocol.names import Mode

# The port is free between looks, for a service that is starting.
_DIRECT_EVERY_S = 0.2
# The first snapshot waits this long for the inputs that are not configured.
_SURVEY_S = 3.0
_SURVEY_PATIENCE_S = 120
_WORDS = {
    Sensor.LOCK: ("lock", "locked", "released"),
    Sensor.CONTACT: ("door", "closed", "open"),
    Sensor.EXIT: ("exit", "idle", "pressed"),
    Sensor.OVERRIDE: ("override", "idle", "active"),
}


async def snapshots(config: Config, *, frames: bool) -> AsyncGenerator[Message]:
    """Follows the service through stops and starts. Raises Unreachable only before the first."""
    boards, begun = Boards(config, frames=frames, all_inputs=True), False
    while True:
        try:
            if service := await find_service(config.gateway.state_dir):
                async with contextlib.aclosing(_from_service(service, frames)) as stream:
                    async for snapshot in stream:
                        begun = True
                        yield snapshot
            else:
                begun = True
                yield await boards.look() | {"readers": dict.fromkeys(config.readers)}
        except Unreachable as error:
            if not begun:
                raise
            yield {
                "service": None,
                "unreachable": str(error),
                "alarms": [],
                "boards": {},
                "doors": {},
                "news": [],
            }
        await asyncio.sleep(_DIRECT_EVERY_S)


async def _from_service(service: Service, frames: bool) -> AsyncGenerator[Message]:
    inputs: Message = {}
    surveyed = asyncio.Event()

    async def survey() -> None:
        # The watch itself reports a service that has gone.
        with contextlib.suppress(UserError):
            request = {"ask": "all_inputs"}
            async with contextlib.aclosing(service.patient(_SURVEY_PATIENCE_S).answers(request)) as answers:
                async for answer in answers:
                    inputs["all_inputs"] = checked(answer)["inputs"]
                    surveyed.set()
        inputs.clear()
        surveyed.set()

    surveying = asyncio.create_task(survey())
    try:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(surveyed.wait(), _SURVEY_S)
        async with contextlib.aclosing(service.answers({"ask": "watch", "frames": frames})) as answers:
            async for snapshot in answers:
                yield checked(snapshot) | inputs
    finally:
        surveying.cancel()
        await asyncio.wait([surveying])


def state_lines(snapshot: Message, *, counting: bool) -> Iterator[str]:
    """`counting` adds the errors of a board that is offline, whose number never stands still."""
    if why := snapshot.get("unreachable"):
        yield f"service: {why}"
        return
    if service := snapshot["service"]:
        yield "service: running" + ", clock not synchronised" * (not service["status"]["clock_trusted"])
        if "mqtt" in service["problems"]:
            idle = "connected" if service["subscribed"] else "connecting"
            yield f"broker: {service['problems']['mqtt'] or idle}"
    else:
        yield "service: not running; reading boards directly"
    alarms = [f"{name} {place}".strip() for name, place in snapshot["alarms"]]
    for name, door in snapshot["doors"].items():
        readings = [] if door["relay"] is None else [f"relay {'on' if door['relay'] else 'off'}"]
        for sensor, value in door["sensors"].items():
            label, *states = _WORDS[Sensor(sensor)]
            state = (
                "chattering"
                if sensor in door["chattering"]
                else "unknown"
                if value is None
                else states[value]
            )
            readings.append(f"{label} {state}")
        mode = [] if door["mode"] == Mode.NORMAL else [door["mode"]]
        yield f"{name}: {', '.join(mode + readings) or 'no readings'}"
        alarms += [f"{alarm} {name}" for alarm in door["alarms"]]
    yield from _board_lines(snapshot, counting)
    for name, reader in snapshot.get("readers", {}).items():
        yield f"reader {name}: {_reader_state(reader)}"
    yield f"ALARMS: {', '.join(alarms)}" if alarms else "alarms: none" if service else "alarms: not watched"


def _board_lines(snapshot: Message, counting: bool) -> Iterator[str]:
    boards, all_inputs = snapshot["boards"], snapshot.get("all_inputs", {})
    for name in boards | all_inputs:
        inputs = all_inputs.get(name, {})
        if board := boards.get(name):
            health = {True: "online", False: f"OFFLINE ({board['error']})", None: "starting"}[board["online"]]
            if counting or board["online"]:
                health += f", {board['errors']} error{'s' * (board['errors'] != 1)}"
            yield f"board {name}: {health}"
            yield from (f"board {name}: {channel}: {why}" for channel, why in board["unreadable"].items())
            inputs = inputs | board["inputs"]
        else:
            yield f"board {name}: no door uses it"
        if inputs:
            levels = " ".join(f"{n}:{'on' if inputs[n] else 'off'}" for n in sorted(inputs, key=int))
            yield f"board {name}: inputs {levels}"


def _reader_state(reader: Message | None) -> str:
    if reader is None:
        return "not read; use `door-gateway readers watch`"
    state = {True: "online", False: f"OFFLINE ({reader['problem']})", None: "starting"}[reader["online"]]
    ignored = f", ignored {reader['ignored']}, the last was {reader['last_ignored']}"
    return state + ignored * bool(reader["ignored"])


def news_lines(snapshot: Message) -> Iterator[str]:
    if missed := snapshot.get("missed"):
        yield f"({missed} lines were skipped to keep up)"
    for item in snapshot["news"]:
        if "record" in item:
            yield history.sentence(item["record"])
        else:
            yield f"{item['link']} {'>' if item['direction'] == 'sent' else '<'} {item['frame']}"
