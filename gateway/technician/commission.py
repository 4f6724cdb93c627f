"""The steps of `commission` at a door: its lock, its sensors, and every way in which people get out."""

import asyncio
from collections.abc import Sequence

from gateway.edge.config.model import Config
from gateway.edge.core.samples import Sensor
from gateway.edge.doctor.service_socket import Service, pulse
from gateway.edge.reports import history
from gateway.errors import UserError
from gateway.protocol.names import Reason
from gateway.technician.inputs import Pin
from gateway.technician.sensor_walk import FIRE, SensorWalk, pin_names
from gateway.technician.walk import SENT, SETTLE_S, InputEnded

_SENSOR_WORDS = {
    Sensor.LOCK: "a lock sensor",
    Sensor.CONTACT: "a door contact",
    Sensor.EXIT: "an exit button",
    Sensor.OVERRIDE: "the key switch or keypad",
    FIRE: "the fire panel",
}
_WIRE_IT = "People must always be able to leave; wire the exit button to the lock"


def inputs_to_read(
    config: Config, door: str, count: int, boards: Sequence[str], pins: Sequence[int]
) -> dict[str, list[int]]:
    """By board. Raises UserError."""
    wiring, settings, numbers = config.wiring(), config.doors[door], {}
    if wiring.driver_class(settings.board).latches:
        return {settings.board: [settings.relay]}
    sensors = settings.inputs().values()
    for name in dict.fromkeys([settings.board, *(each.board for each in sensors), *boards]):
        if name not in config.boards:
            raise UserError(f"--board: no board {name!r}; use one of: {', '.join(config.boards)}")
        family = wiring.driver_class(name)
        # Pins may serve other hardware, so only those that are named are touched.
        spare = pins if family.shared_pins else family.input_numbers[:count]
        for pin in spare if family.shared_pins else ():
            if pin not in family.input_numbers or pin in wiring.relays_of(name):
                raise UserError(f"--pin: {pin} cannot be an input of board {name}")
        if wanted := sorted({*spare, *wiring.inputs_of(name)}):
            numbers[name] = wanted
    # Another board may have fewer inputs, so only this one of them is read.
    if fire := config.fire_input():
        numbers.setdefault(fire.board, [fire.number])
    return numbers


def without_exit_pulses(config: Config) -> Config:
    """The gateway's own pulse on an exit press would hide whether the button is wired to the lock."""
    doors = {
        name: door.model_copy(update={"exit_button": door.exit_button.model_copy(update={"releases": False})})
        for name, door in config.doors.items()
        if door.exit_button
    }
    return config.model_copy(update={"doors": config.doors | doors})


class DoorWalk(SensorWalk):
    """Unless the source is the service, it must run `without_exit_pulses`."""

    async def run(self, numbers: dict[str, list[int]]) -> None:
        """Raises UserError."""
        fire = self._config.fire_input()
        has_inputs = numbers not in ({}, fire and {fire.board: [fire.number]})
        async with self._inputs.following(self._source, numbers):
            await self._inputs.refresh()
            await self._at_rest()
            if not await self._pulse():
                return
            if has_inputs:
                await self._open_and_close()
                await self._way_out(await self._press_exit())
            else:
                self._note("SKIP", "sensors", "no inputs to read; name some with --board, or --pin on GPIO")
            # A script may have answers only for the steps above.
            try:
                if not has_inputs:
                    await self._way_out(set())
                await self._override()
                await self._fire()
                if has_inputs:
                    await self._ask_if_fitted()
            except InputEnded:
                self._note("SKIP", "other checks", "the answers ended, so the rest is NOT PROVEN")

    async def _pulse(self) -> bool:
        """Returns whether it makes sense to go on."""
        seconds = self._settings.pulse_s
        if not await self._agrees(f"Release {self._door} for {seconds:g} s? Keep the door shut."):
            self._note("FAIL", "pulse", "declined, so the door is not proven")
            return False
        self._inputs.moves.clear()
        answer = await pulse(self._source, self._door)
        result, now = answer["result"], asyncio.get_running_loop().time
        told = ": ".join(filter(None, [history.verdict(result), result.get("detail")]))
        if result.get("reason") not in SENT:
            self._note("FAIL", "pulse", f"{told}; run `door-gateway doctor`")
            return False
        stages_ms = result["timings_ms"]
        sent_at = answer["began_at"] + (stages_ms["verify"] + stages_ms["commit"]) / 1000
        ends_at = sent_at + stages_ms["write"] / 1000 + seconds
        await self._settle(ends_at - now() + SETTLE_S)
        lock = self._identify(Sensor.LOCK, self._inputs.moves, "moved with the pulse")
        if lock is None:
            seen = await self._agrees("No sensor showed it. Did the lock release, and then relock?")
            if seen and result.get("reason") != Reason.LOCK_DID_NOT_RELEASE:
                self._note("PASS", "pulse", f"{told}; you saw it work")
            elif seen:
                self._note("FAIL", "pulse", f"{told}, though you saw it work; check the lock sensor's wire")
            else:
                wired = f"that the lock is wired to relay {self._settings.relay} of {self._settings.board}"
                self._note(
                    "FAIL", "pulse", f"{told}; you saw it fail. Check {wired}, its power, and for a jam"
                )
            return seen
        self.travel_s = max(0.0, self._inputs.moves[lock][0] - sent_at)
        self._note("PASS", "pulse", f"the lock released in {self.travel_s:.2f} s")
        if await self._comes_to_rest(lock):
            self._note("PASS", "relock", "the lock relocked after the pulse")
            return True
        self._note("FAIL", "relock", "THE LOCK IS STILL RELEASED; look for a jam or a welded relay")
        return False

    async def _open_and_close(self) -> None:
        if await self._agrees(
            "Next you open the door. Release it again for that? With no, use its handle or key."
        ):
            result = (await pulse(self._source, self._door))["result"]
            if result.get("reason") not in SENT:
                self._note("FAIL", "second pulse", history.verdict(result))
        await self._prompt("Open the door, and let go of any button. Press Enter while it stands open.")
        await self._settle()
        contact = self._identify(Sensor.CONTACT, self._away(), "changed with the door open")
        await self._prompt("Shut the door. Then press Enter.")
        if stuck := await self._stuck():
            self._note("FAIL", "close", f"{pin_names(stuck)} did not return with the door shut")
        elif contact:
            self._note("PASS", "close", "the sensors returned with the door shut")

    async def _press_exit(self) -> set[Pin]:
        """Returns the inputs that moved."""
        moved = await self._moved_during(
            "Hold the exit button for a second, if there is one, and let go. Then press Enter."
        )
        button = self._identify(Sensor.EXIT, moved, "moved with the exit button")
        if button and not await self._comes_to_rest(button):
            self._note("FAIL", "exit", f"{pin_names([button])} stays pressed")
        return moved

    async def _way_out(self, moved_by_button: set[Pin]) -> None:
        """What a sensor saw outranks an answer."""
        lock, button = self._found.get(Sensor.LOCK), self._settings.exit_button
        service_pulses = button is not None and button.releases and isinstance(self._source, Service)
        if lock in moved_by_button and not service_pulses:
            self._note("PASS", "way out", "the exit button released the lock by wire")
            return
        by = "a handle" if lock else "a handle or a wired button"
        agrees = await self._agrees(f"Can people leave, by {by}, with the gateway off?")
        if agrees and lock and await self._opens_by_handle(lock):
            self._note("PASS", "way out", "the door opened by its handle")
        elif lock in moved_by_button:
            problem = "the service also releases on this button, so its wire is NOT PROVEN"
            self._note("FAIL", "way out", f"{problem}; stop the service, and run commission again")
        elif lock and (not agrees or Sensor.CONTACT in self._found or await self._has_exit_button()):
            seen = "the lock stayed locked, and no sensor saw the door open by a handle"
            self._note("FAIL", "way out", f"{seen}. {_WIRE_IT}")
        elif agrees:
            self._note("PASS", "way out", "on your word")
        else:
            self._note("FAIL", "way out", f"there is none. {_WIRE_IT}")

    async def _opens_by_handle(self, lock: Pin) -> bool:
        await self._stuck()
        moved = await self._moved_during(
            "Show it: use only the inside handle, open the door, and shut it again. Then press Enter."
        )
        # Without a contact, only a magnet's sensor shows an open door.
        opened = self._found.get(Sensor.CONTACT, lock) in moved
        return opened and self._found.get(Sensor.EXIT) not in moved

    async def _has_exit_button(self) -> bool:
        return Sensor.EXIT not in self._unseen or await self._agrees("Does the door have an exit button?")

    async def _override(self) -> None:
        if await self._agrees("Can you try a key switch or keypad that releases this lock by itself?"):
            instruction = "Use it for a second, and turn it off again. Keep the door shut. Then press Enter."
            await self._prove("override release", Sensor.OVERRIDE, instruction)
        else:
            self._skip("override release", Sensor.OVERRIDE)

    async def _fire(self) -> None:
        if await self._agrees(
            "Can you test a fire panel that must release this lock? Warn the building first."
        ):
            instruction = "Set off the fire panel's test, and reset it. Keep the door shut. Then press Enter."
            await self._prove("fire release", FIRE, instruction)
        else:
            self._skip("fire release", FIRE)

    def _skip(self, check: str, sensor: str) -> None:
        fitted = sensor in self._configured
        self._note("SKIP", check, f"{sensor} is configured, but NOT PROVEN" if fitted else "not tried")

    async def _prove(self, check: str, sensor: str, instruction: str) -> None:
        """The gateway only watches these, so a release shows that they are wired to the lock."""
        await self._stuck()
        moved = await self._moved_during(instruction)
        lock, what = self._found.get(Sensor.LOCK), _SENSOR_WORDS[sensor]
        self._identify(sensor, moved, f"moved with {what}")
        if lock in moved:
            self._note("PASS", check, f"{what} released the lock by wire")
        elif not lock and await self._agrees("Did the lock release?"):
            self._note("PASS", check, "on your word")
        else:
            self._note("FAIL", check, f"the lock stayed locked; wire {what} to the lock")
        if stuck := await self._stuck():
            self._note("FAIL", check, f"{pin_names(stuck)} did not return; reset {what}")

    async def _ask_if_fitted(self) -> None:
        """A cut wire looks like no sensor at all."""
        for sensor in self._unseen:
            if await self._agrees(f"No input showed {_SENSOR_WORDS[sensor]}. Is it wired to an input?"):
                self.sheet = [check for check in self.sheet if check.name != sensor]
                causes = "check its wires and the inputs' common, and --inputs and --board"
                self._note("FAIL", sensor, f"it is fitted, but no input moved; {causes}")
