"""What a technician may ask of a running gateway. Only `test` can release a lock."""

import asyncio
import contextlib
import hashlib
import os
import time
import tomllib
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from gateway.common.files import read_text
from gateway.edge.doors.board import Board
from gateway.edge.doors.door import Door
from gateway.edge.gateway import Gateway
from gateway.edge.hardware.boards.base import Channel, Driver
from gateway.edge.hardware.errors import BoardError, Rejected
from gateway.edge.hardware.turns import Priority
from gateway.edge.journal.journal import Record
from gateway.edge.transports.input_survey import follow_inputs, survey_inputs
from gateway.errors import UserError
from gateway.protocol.tokens import stored_claims

Message = dict[str, Any]
FORMAT = 1
MAX_NEWS = 256
_WATCH_EVERY_S = 0.1
_RELOCK_MARGIN_S = 0.5
_PROBE_S = 0.15


class Transport(Protocol):
    @property
    def problem(self) -> str | None: ...

    async def start(self) -> None: ...

    async def stop(self) -> None: ...


def fingerprint(config_file: Path) -> str | None:
    """Changes with the settings, and not with comments."""
    try:
        return hashlib.sha256(repr(tomllib.loads(read_text(config_file))).encode()).hexdigest()
    except (UserError, ValueError):
        return None


async def answers_as(driver: Driver, **changes: int) -> bool:
    """Whether some board on the driver's link answers a read made with other settings."""
    settings = driver.settings.model_copy(update={"timeout_s": _PROBE_S, **changes})
    other = type(driver)(settings, driver.link, [driver.relay_numbers[0]], [])
    try:
        async with other.link.turn(Priority.POLL):
            await other.probe()
    except BoardError as error:
        return isinstance(error, Rejected)
    return True


class TechnicianApi:
    def __init__(self, gateway: Gateway, config_file: Path, transports: Mapping[str, Transport]) -> None:
        self._gateway = gateway
        self._transports = transports
        self._fingerprint = fingerprint(config_file)

    async def answers(self, request: object) -> AsyncGenerator[Message]:
        gateway, stream = self._gateway, None
        match request:
            case {"ask": "snapshot"}:
                yield self._snapshot()
            case {"ask": "probe_broker"} if probe := getattr(self._transports.get("mqtt"), "probe", None):
                yield {"probe": await probe()}
            case {"ask": "examine"}:
                answered = await asyncio.gather(*map(_examine, gateway.boards.values()))
                yield self._snapshot() | {"answered": dict(zip(gateway.boards, answered, strict=True))}
            case {"ask": "test", "by": float(by)} if not time.monotonic() <= by:
                # It waited in the socket while we were stalled, and whoever asked may have left.
                yield {"error": "the service was stalled, so nothing was released; try again"}
            case {"ask": "test", "door": str(door), "by": float()} if door in gateway.doors:
                began_at = asyncio.get_running_loop().time()
                answer = await asyncio.shield(gateway.dispatcher.test(door))
                yield {"result": stored_claims(answer.token), "token": answer.token, "began_at": began_at}
            case {"ask": "unit", "board": str(name), "unit": int(unit)} if (
                name in gateway.boards and unit in gateway.boards[name].driver.units
            ):
                yield {"answers": await self._try_unit(gateway.boards[name], unit)}
            case {"ask": "quirks", "board": str(name)} if name in gateway.boards:
                yield {"changes": await self._find_quirks(gateway.boards[name])}
            case {"ask": "watch", "frames": bool(frames)}:
                stream = self._watch(frames)
            case {"ask": "all_inputs"}:
                stream = survey_inputs(gateway.config.wiring(), gateway.boards)
            case {"ask": "codes"}:
                stream = self._codes()
            case {"ask": "inputs", "board": str(name), "numbers": [_, *_] as numbers} if self._can_read(
                name, numbers
            ):
                stream = follow_inputs(gateway.config.wiring(), gateway.boards, name, sorted(set(numbers)))
            case _:
                yield {"error": "the service does not know this request, door or board; restart it"}
        if stream:
            async with contextlib.aclosing(stream):
                async for message in stream:
                    yield message

    def _snapshot(self) -> Message:
        gateway = self._gateway
        return {
            "format": FORMAT,
            "service": {
                "pid": os.getpid(),
                "uid": os.geteuid(),
                "config": self._fingerprint,
                "status": gateway.status(),
                "refusals": dict(gateway.dispatcher.rejected.counts),
                "problems": {name: each.problem for name, each in self._transports.items()},
                "subscribed": getattr(self._transports.get("mqtt"), "subscribed", False),
            },
            "alarms": sorted(gateway.recorder.alarms),
            "boards": {name: _board(board) for name, board in gateway.boards.items()},
            "doors": {name: _door(door) for name, door in gateway.doors.items()},
            "readers": {name: each.reader.state() for name, each in gateway.entry.readers.items()},
        }

    async def _try_unit(self, board: Board, unit: int) -> bool:
        # A neighbour's own driver could take our late reply for a fresh one.
        drivers = [each.driver for each in self._gateway.boards.values()]
        taken = {each.address(each.settings) for each in drivers if each.link is board.driver.link}
        return unit not in taken and await answers_as(board.driver, unit=unit)

    async def _find_quirks(self, board: Board) -> Mapping[str, float]:
        from gateway.edge.hardware.quirks import find_quirks

        # Trying a warm-up keeps the link silent for seconds, which no working door may have to wait for.
        on_link = [each for each in self._gateway.boards.values() if each.driver.link is board.driver.link]
        return await find_quirks(board.driver, may_reconnect=not any(each.online for each in on_link))

    async def _watch(self, frames: bool) -> AsyncGenerator[Message]:
        news: deque[Message] = deque(maxlen=MAX_NEWS)
        count = 0

        def note(item: Message) -> None:
            nonlocal count
            count += 1
            news.append(item)

        def stored(record: Record) -> None:
            note(
                {"record": {"type": "result" if record.is_result else "event", **stored_claims(record.token)}}
            )

        def tap(name: str, direction: str, data: bytes) -> None:
            note({"link": name, "direction": direction, "frame": data[:256].hex(" ")})

        links = {board.driver.link: name for name, board in reversed(self._gateway.boards.items())}
        hooks: list[tuple[list[Any], Any]] = [(self._gateway.storage.on_record, stored)]
        hooks += [(link.taps, partial(tap, name)) for link, name in links.items() if frames]
        with _listening(hooks):
            while True:
                message = self._snapshot() | {"news": list(news), "missed": count - len(news)}
                news.clear()
                count = 0
                yield message
                await asyncio.sleep(_WATCH_EVERY_S)

    async def _codes(self) -> AsyncGenerator[Message]:
        """Apart from `watch` and the snapshot, which a bundle may hold."""
        from gateway.edge.transports.reader_codes import CodeNotes

        notes, workers = CodeNotes(), self._gateway.entry.readers
        with _listening([(worker.taps, partial(notes.add, name)) for name, worker in workers.items()]):
            while True:
                yield {"format": FORMAT} | notes.message(
                    {name: each.reader for name, each in workers.items()}
                )
                await asyncio.sleep(_WATCH_EVERY_S)

    def _can_read(self, name: str, numbers: list[Any]) -> bool:
        wiring = self._gateway.config.wiring()
        if name not in wiring.boards:
            return False
        family = wiring.driver_class(name)
        outputs = wiring.relays_of(name) if family.shared_pins else set()
        return all(type(n) is int and n in family.input_numbers and n not in outputs for n in numbers)


@contextlib.contextmanager
def _listening(hooks: list[tuple[list[Any], Any]]) -> Iterator[None]:
    """Each hook is a list of listeners, and the one to add to it for a while."""
    with contextlib.ExitStack() as added:
        for listeners, listener in hooks:
            listeners.append(listener)
            added.callback(listeners.remove, listener)
        yield


async def _examine(board: Board) -> bool:
    """A fresh word on the board: it takes a while to be declared offline, and its modes are read once."""
    answered = await board.probe(Priority.POLL) or await board.probe(Priority.POLL)
    if answered:
        await board.inspect()
    return answered


def _board(board: Board) -> Message:
    return {
        "online": board.online,
        "error": board.last_error,
        "exchanges": board.exchanges,
        "errors": board.errors,
        "unreadable": {
            "relays" if kind is Channel.RELAYS else "inputs": why for kind, why in board.unreadable.items()
        },
        "problems": list(board.problems.values()),
        **{channel.value: {str(n): on for n, on in board.levels(channel).items()} for channel in Channel},
    }


def _door(door: Door) -> Message:
    now, supervisor = asyncio.get_running_loop().time(), door.supervisor
    settling_s = door.settings.lock_travel_s + _RELOCK_MARGIN_S
    signals = {sensor.value: supervisor.signals[sensor] for sensor in door.settings.inputs()}
    return {
        "mode": door.mode.current.value,
        "relay": door.relay.on,
        "releasing": door.relay.releasing or now < door.relay.ended_at + settling_s,
        "leaving": supervisor.someone_leaving(now),
        "sensors": {name: signal.raw for name, signal in signals.items()},
        "chattering": [name for name, signal in signals.items() if signal.chattering],
        "alarms": sorted(supervisor.alarms),
    }
