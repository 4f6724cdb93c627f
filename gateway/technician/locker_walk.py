"""Commissioning one locker: its board's polarity, its lock's number, and its latch."""

from gateway.edge.doctor.service_socket import pulse
from gateway.edge.reports import history
from gateway.protocol.names import Outcome
from gateway.technician.config_file import Changes
from gateway.technician.inputs import Pin
from gateway.technician.walk import SENT, Walk

_OTHER_POLARITY = {"00": "11", "11": "00"}


class LockerWalk(Walk):
    _polarity_reversed = False

    async def run(self, numbers: dict[str, list[int]]) -> None:
        async with self._inputs.following(self._source, numbers):
            await self._inputs.refresh()
            await self._prompt(f"Push {self._door} shut. Then press Enter.")
            at_rest = await self._reads_open()
            if not await self._unlock():
                return
            opened = await self._reads_open()
            await self._prompt(f"Push {self._door} shut again. Then press Enter.")
            self._judge_latch(at_rest, opened, await self._reads_open())

    def changes(self) -> Changes:
        if not self._polarity_reversed:
            return {}
        open_when = self._config.boards[self._settings.board].model_dump()["open_when"]
        return {("boards", self._settings.board): {"open_when": _OTHER_POLARITY[open_when]}}

    async def _unlock(self) -> bool:
        """Returns whether the right locker opened."""
        if not await self._agrees(f"Open {self._door}?"):
            self._note("FAIL", "unlock", "declined, so the locker is not proven")
            return False
        result = (await pulse(self._source, self._door))["result"]
        told = ": ".join(filter(None, [history.verdict(result), result.get("detail")]))
        if result["outcome"] == Outcome.FAILED and result.get("reason") not in SENT:
            self._note("FAIL", "unlock", f"{told}; run `door-gateway doctor`")
            return False
        # The latch cannot show whether the number on the door is the number of its socket.
        if await self._agrees(f"Did {self._door} open, and no other? Leave it open."):
            self._note("PASS", "unlock", f"you saw lock {self._settings.relay} open")
            return True
        causes = f"Check that its plug is in socket {self._settings.relay}, the locks' supply, and for a jam"
        self._note("FAIL", "unlock", f"{told}; you saw it fail. {causes}")
        return False

    def _judge_latch(self, *readings: bool) -> None:
        """They are from before the unlock, with the locker open, and after it was shut again."""
        if readings == (False, True, False):
            self._note("PASS", "latch", "it read shut, open, and shut again")
        elif readings == (True, False, True):
            self._polarity_reversed = True
            self._note("FAIL", "latch", "it reads open when shut, so open_when is reversed")
        else:
            seen = ", ".join("open" if reading else "shut" for reading in readings)
            self._note("FAIL", "latch", f"it read {seen}; check the two wires of the lock's switch")

    async def _reads_open(self) -> bool:
        await self._settle()
        return self._inputs.levels[Pin(self._settings.board, self._settings.relay)]
