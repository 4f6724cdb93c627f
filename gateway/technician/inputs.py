"""Following every input of some boards, configured or not."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from gateway.edge.doctor.service_socket import Source, checked
from gateway.errors import UserError

_PATIENCE_S = 3.0


class Pin(NamedTuple):
    board: str
    number: int


class Inputs:
    def __init__(self) -> None:
        self.levels: dict[Pin, bool] = {}
        self.moves: defaultdict[Pin, list[float]] = defaultdict(list)  # monotonic, since it was last cleared
        self._read_at: dict[str, float] = {}
        self._trouble: dict[str, str] = {}

    @contextlib.asynccontextmanager
    async def following(self, source: Source, numbers: Mapping[str, list[int]]) -> AsyncIterator[None]:
        self._read_at = dict.fromkeys(numbers, 0.0)
        tasks = [asyncio.create_task(self._follow(source, *each)) for each in numbers.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def refresh(self) -> None:
        """Wait until every board has been read anew. Raises UserError."""
        now = asyncio.get_running_loop().time
        began_at = now()
        # Twice, since a read that ends now may have begun before.
        for _ in range(2):
            since = now()
            while stale := [board for board, at in self._read_at.items() if at < since]:
                if now() - began_at > _PATIENCE_S:
                    why = self._trouble.get(stale[0], "no answer")
                    raise UserError(
                        f"board {stale[0]}: its inputs cannot be read: {why}. "
                        "If it has fewer, say how many with --inputs; otherwise run `door-gateway doctor`"
                    )
                await asyncio.sleep(0.01)

    async def _follow(self, source: Source, board: str, numbers: list[int]) -> None:
        try:
            request = {"ask": "inputs", "board": board, "numbers": numbers}
            async with contextlib.aclosing(source.answers(request)) as answers:
                async for answer in answers:
                    if "unreadable" in checked(answer):
                        self._trouble[board] = answer["unreadable"]
                    for number, on in answer.get("levels", {}).items():
                        pin = Pin(board, int(number))
                        if self.levels.get(pin, on) != on:
                            self.moves[pin].append(answer["at"])
                        self.levels[pin], self._read_at[board] = on, answer["at"]
        except UserError as error:
            self._trouble[board] = str(error)
