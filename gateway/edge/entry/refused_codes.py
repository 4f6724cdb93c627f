"""The events for codes that a reader's door refused, written so that a flood cannot fill the disk."""

import asyncio
from dataclasses import dataclass

from gateway.edge.core.verdict import Verdict
from gateway.edge.events.recorder import Recorder
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import EventName
from gateway.protocol.tokens import Claims

# People do not use up this allowance.
BURST = 100
_ONE_MORE_EVERY_S = 30.0
SUMMARY_EVERY_S = 60.0


@dataclass(slots=True)
class _HeldBack:
    claims: Claims  # those that all of them share
    count: int = 0


class RefusedCodes:
    """Each refusal has its own event while the allowance lasts. The rest are summed up once a minute."""

    def __init__(self, recorder: Recorder, tasks: Tasks) -> None:
        self._recorder, self._tasks = recorder, tasks
        self._time = asyncio.get_running_loop().time
        self._allowance, self._allowance_at = float(BURST), self._time()
        self._held_back: dict[tuple[str, str | None], _HeldBack] = {}  # by via and reason
        recorder.on_stop.append(self._sum_up)

    def report(self, presented: Claims, verdict: Verdict) -> None:
        now, claims = self._time(), {**presented, **verdict.claims()}
        self._allowance = min(BURST, self._allowance + (now - self._allowance_at) / _ONE_MORE_EVERY_S)
        self._allowance_at = now
        if self._allowance >= 1:
            self._allowance -= 1
            self._recorder.event(EventName.PRESENTED, **claims)
            return
        if not self._held_back:
            self._tasks.call_at(now + SUMMARY_EVERY_S, self._sum_up)
        held = self._held_back.setdefault((claims["via"], verdict.reason), _HeldBack(claims))
        held.claims = dict(item for item in held.claims.items() if item in claims.items())
        held.count += 1

    def _sum_up(self) -> None:
        held_back, self._held_back = self._held_back, {}
        for held in held_back.values():
            self._recorder.event(EventName.PRESENTED, **held.claims, count=held.count)
