"""What every reason to release a lock hands to `Door.release`."""

import asyncio
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from gateway.edge.core.readback import ReadbackCheck
from gateway.edge.core.relay import ReleaseReason
from gateway.edge.core.verdict import Verdict

T_co = TypeVar("T_co", covariant=True)


class ReleaseSource(Protocol[T_co]):
    """What asked for a release, such as a command or an exit button. It keeps the record."""

    def refusal(self) -> Verdict | None:
        """Asked at admission, and again just before the write."""

    async def commit(self, refusal: Verdict | None) -> T_co | None:
        """Record the request, or its refusal. Returns the answer if nothing is to be released."""

    def end_stage(self, stage: str, /) -> None:
        """For the timings, and to know that a frame went out."""

    async def finish(self, verdict: Verdict) -> T_co:
        """Record the outcome."""


@dataclass(kw_only=True, slots=True, eq=False)
class ReleaseRequest(Generic[T_co]):
    reason: ReleaseReason
    source: ReleaseSource[T_co]
    seconds: float
    command_id: str | None = None
    # The door fills in the rest.
    admitted_at: float = 0.0
    queued_at: float = 0.0
    withdrawn: Verdict | None = None
    check: ReadbackCheck | None = None  # from the moment that the frame goes out
    rejection: str | None = None  # the board's own words
    keeps_holding: bool = False  # whether more pulses follow if the first is confirmed
    written: asyncio.Future[Verdict | None] = field(default_factory=asyncio.Future)
    decided: asyncio.Future[Verdict] = field(default_factory=asyncio.Future)


AnyRequest = ReleaseRequest[object]
