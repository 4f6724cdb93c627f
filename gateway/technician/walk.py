"""What `commission` does for any kind of door: asking questions, and keeping the sheet."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from gateway.edge.config.doors import DoorContact, LockSensor
from gateway.edge.config.model import Config
from gateway.edge.core.samples import Sensor
from gateway.edge.doctor.check_doors import FIT_A_WITNESS, NO_WITNESS
from gateway.edge.doctor.service_socket import Source
from gateway.errors import UserError
from gateway.protocol.names import Reason
from gateway.technician.config_file import Changes
from gateway.technician.inputs import Inputs

SETTLE_S = 0.3
YES = ("y", "yes")
# After these a pulse may have happened, and the inputs can tell more than the result.
SENT = (None, Reason.LOCK_DID_NOT_RELEASE, Reason.NO_READBACK)


class InputEnded(UserError):
    """Nobody is left to answer."""


class Check(NamedTuple):
    mark: Literal["PASS", "FAIL", "SKIP"]
    name: str
    detail: str


class Walk(ABC):
    """`prompt` shows a question and returns the line typed, or raises InputEnded."""

    def __init__(
        self, config: Config, door: str, source: Source, prompt: Callable[[str], Awaitable[str]]
    ) -> None:
        self.sheet: list[Check] = []
        self._config, self._door, self._settings = config, door, config.doors[door]
        self._source, self._prompt = source, prompt
        self._inputs = Inputs()

    @property
    def passed(self) -> bool:
        return all(check.mark != "FAIL" for check in self.sheet)

    @abstractmethod
    async def run(self, numbers: dict[str, list[int]]) -> None:
        """Raises UserError."""

    @abstractmethod
    def changes(self) -> Changes:
        """What it found, as settings."""

    def note_witness(self) -> None:
        """By the sensors that it found, whether or not they are saved. A failed check may have hidden one."""
        found = self.changes().get(("doors", self._door), {})
        sensors = {
            sensor.value: model.model_validate(found[sensor])
            for sensor, model in ((Sensor.LOCK, LockSensor), (Sensor.CONTACT, DoorContact))
            if sensor in found
        }
        doors = {self._door: self._settings.model_copy(update=sensors)}
        if self.passed and not self._config.model_copy(update={"doors": doors}).witness(self._door):
            self._note("SKIP", "witness", f"{NO_WITNESS}; {FIT_A_WITNESS}")

    async def _settle(self, seconds: float | None = None) -> None:
        await asyncio.sleep(SETTLE_S if seconds is None else seconds)
        await self._inputs.refresh()

    async def _agrees(self, question: str) -> bool:
        while (answer := (await self._prompt(f"{question} [y/N]")).lower()) not in (*YES, "n", "no", ""):
            question = "Type y or n."
        return answer in YES

    def _note(self, mark: Literal["PASS", "FAIL", "SKIP"], name: str, detail: str) -> None:
        self.sheet.append(Check(mark, str(name), detail))
