"""Learning which input is which sensor, from what moves while a person does one thing at a time."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from gateway.edge.config.doors import InputSettings
from gateway.edge.config.model import Config
from gateway.edge.config.wiring import Input
from gateway.edge.core.samples import Sensor
from gateway.edge.doctor.service_socket import Source
from gateway.technician.config_file import Changes
from gateway.technician.inputs import Pin
from gateway.technician.walk import Walk

FIRE = "fire_input"
_REST_S = 0.6
_RELOCK_S = 3.0
_POLARITY_KEYS = {
    Sensor.LOCK: "released_when",
    Sensor.CONTACT: "open_when",
    Sensor.EXIT: "pressed_when",
    Sensor.OVERRIDE: "active_when",
    FIRE: "active_when",
}
# One of these may serve two doors.
_SHARED = (Sensor.EXIT, Sensor.OVERRIDE)


class SensorWalk(Walk):
    """A sensor is named by its key in the configuration."""

    def __init__(
        self, config: Config, door: str, source: Source, prompt: Callable[[str], Awaitable[str]]
    ) -> None:
        super().__init__(config, door, source, prompt)
        self.travel_s: float | None = None
        self._rest: dict[Pin, bool] = {}
        self._found: dict[str, Pin] = {}
        self._unseen: list[str] = []  # neither configured nor found
        self._noisy: set[Pin] = set()
        places = {sensor: f"doors.{door}.{sensor}" for sensor in Sensor} | {FIRE: f"gateway.{FIRE}"}
        inputs = config.wiring().inputs
        self._configured: dict[str, Input] = {name: inputs[at] for name, at in places.items() if at in inputs}
        self._owners = {
            Pin(wired.board, wired.number): at for at, wired in inputs.items() if at not in places.values()
        }

    def changes(self) -> Changes:
        door: dict[str, Any] = {str(name): self._keys(name) for name in self._found if name != FIRE}
        if self.travel_s is not None:
            # Half as much again, for a cold night.
            door["lock_travel_s"] = min(30, max(0.2, math.ceil(self.travel_s * 15) / 10))
        gateway = {FIRE: self._keys(FIRE)} if FIRE in self._found else {}
        return {
            table: keys for table, keys in ((("doors", self._door), door), (("gateway",), gateway)) if keys
        }

    def _keys(self, sensor: str) -> dict[str, Any]:
        pin = self._found[sensor]
        table = self._config.gateway if sensor == FIRE else self._settings
        written: InputSettings | None = getattr(table, sensor)
        kept = (
            written.model_dump(exclude_unset=True, exclude={"board", "input", "true_when"}) if written else {}
        )
        board = {"board": pin.board} if sensor == FIRE or pin.board != self._settings.board else {}
        return {
            **board,
            "input": pin.number,
            _POLARITY_KEYS[sensor]: "off" if self._rest[pin] else "on",
            **kept,
        }

    async def _at_rest(self) -> None:
        await self._prompt("Shut the door, and leave the exit button alone. Then press Enter.")
        await self._settle()
        self._inputs.moves.clear()
        await self._settle(_REST_S)
        self._rest, self._noisy = dict(self._inputs.levels), set(self._inputs.moves)
        if noisy := self._noisy - set(self._owners):
            self._note("FAIL", "at rest", f"{pin_names(noisy)} kept changing; check the wiring")
        elif self._rest:
            self._note("PASS", "at rest", "the inputs are steady")

    async def _moved_during(self, instruction: str) -> set[Pin]:
        """The inputs that left their rest. One that only came back from an earlier step does not count."""
        away = self._away()
        self._inputs.moves.clear()
        await self._prompt(instruction)
        await self._settle()
        return {pin for pin, times in self._inputs.moves.items() if len(times) > (pin in away)}

    def _away(self) -> set[Pin]:
        return {pin for pin, on in self._inputs.levels.items() if on != self._rest[pin]}

    def _identify(self, sensor: str, moved: Collection[Pin], how: str) -> Pin | None:
        taken = {pin for pin, at in self._owners.items() if not (sensor in _SHARED and at.endswith(sensor))}
        candidates = set(moved) - set(self._found.values()) - self._noisy
        free, configured = sorted(candidates - taken), self._configured.get(sensor)
        if len(free) > 1:
            self._note("FAIL", sensor, f"{pin_names(free)} all {how}; try again, moving one thing at a time")
        elif free:
            pin = self._found[sensor] = free[0]
            if configured is None or configured[:3] == (*pin, not self._rest[pin]):
                self._note("PASS", sensor, pin_names(free))
            else:
                problem = "but the configuration has another input or polarity"
                self._note("FAIL", sensor, f"{pin_names(free)}, {problem}")
            return pin
        elif clash := sorted(candidates):
            owner = self._owners[clash[0]]
            self._note("FAIL", sensor, f"{pin_names(clash[:1])} {how}, but is configured as {owner}")
        elif configured:
            self._note("FAIL", sensor, f"it is configured, but no input {how}")
        else:
            self._unseen.append(sensor)
            self._note("SKIP", sensor, f"none found: no input {how}")
        return None

    async def _comes_to_rest(self, pin: Pin, extra_s: float = 0) -> bool:
        now = asyncio.get_running_loop().time
        give_up_at = now() + _RELOCK_S + extra_s + (self.travel_s or 0)
        await self._inputs.refresh()
        while pin in self._away() and now() < give_up_at:
            await self._settle(0.02)
        return pin not in self._away()

    async def _stuck(self) -> list[Pin]:
        """The sensors that do not come to rest. A pulse, or a timer at the lock, may still be running."""
        return [
            pin for pin in self._found.values() if not await self._comes_to_rest(pin, self._settings.pulse_s)
        ]


def pin_names(pins: Collection[Pin]) -> str:
    return ", ".join(f"input {pin.number} of {pin.board}" for pin in sorted(pins))
