"""Fetching from a store the records that did not arrive."""

import asyncio
import dataclasses
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any

from gateway.client.messages import Event, Result, read_record
from gateway.client.notices import Gap
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.names import Outcome, Reason, Report

InspectPages = Callable[[str, str, Mapping[str, Any]], AsyncIterator[Result]]
# Asking again at once would get the same.
REFUSALS = (Reason.NOT_PERMITTED, Reason.INVALID_COMMAND)
# After a broker's crash, every store has a gap at the same moment.
_STORES_AT_ONCE = 32
_MAX_GAPS_PER_STORE = 100


class Backfill:
    """Fills each store's gaps in order. Use it on one event loop.

    deliver(records): hands over verified records, and waits while the reader is far behind.
    report(gap): these records were not fetched, for the reason in `detail`.
    """

    def __init__(
        self,
        inspect_pages: InspectPages,
        enrolments: Mapping[str, Enrolment],
        deliver: Callable[[list[Event | Result]], Awaitable[None]],
        report: Callable[[Gap], None],
    ) -> None:
        self._inspect_pages, self._enrolments = inspect_pages, enrolments
        self._deliver, self._report = deliver, report
        self._gaps: dict[str, deque[Gap]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._turn = asyncio.Semaphore(_STORES_AT_ONCE)

    def fill(self, gap: Gap) -> None:
        gaps = self._gaps.setdefault(gap.gateway, deque())
        if len(gaps) < _MAX_GAPS_PER_STORE:
            gaps.append(gap)
        elif (last := gaps[-1]).epoch == gap.epoch:
            # The records between the two come a second time.
            first_seq, last_seq = min(last.first_seq, gap.first_seq), max(last.last_seq, gap.last_seq)
            gaps[-1] = dataclasses.replace(last, first_seq=first_seq, last_seq=last_seq)
        else:
            self._report(dataclasses.replace(gap, detail="the store has too many gaps to fetch them all"))
        self.resume(gap.gateway)

    def resume(self, gateway: str) -> None:
        """The store seems to be online, so the gaps that wait for it can be tried again."""
        if gateway in self._gaps and gateway not in self._tasks:
            self._tasks[gateway] = asyncio.create_task(self._fill_all(gateway))

    def waiting(self, gateway: str) -> Iterable[Gap]:
        """What has been neither delivered nor given up."""
        return self._gaps.get(gateway, ())

    def forget(self, gateway: str) -> None:
        self._gaps.pop(gateway, None)
        if task := self._tasks.pop(gateway, None):
            task.cancel()

    def close(self) -> None:
        for gateway in list(self._gaps):
            self.forget(gateway)

    async def _fill_all(self, gateway: str) -> None:
        gaps = self._gaps[gateway]
        async with self._turn:
            while gaps and not (trouble := await self._fill_first(gaps)):
                gaps.popleft()
        del self._tasks[gateway]
        if not gaps:
            del self._gaps[gateway]
        for index, gap in enumerate(list(gaps)):
            if not gap.retrying:
                gaps[index] = dataclasses.replace(gap, detail=trouble, retrying=True)
                self._report(gaps[index])

    async def _fill_first(self, gaps: deque[Gap]) -> str | None:
        """Moves the first gap's start on as records come. Returns any trouble that may pass."""
        gap, lost = gaps[0], "the store no longer has them, or signed them with a key that is not enrolled"
        query = {"epoch": gap.epoch, "after_seq": gap.first_seq - 1}
        try:
            async for page in self._inspect_pages(gap.gateway, Report.MESSAGES, query):
                if page.report is None:
                    cause = ": ".join(filter(None, [page.reason, page.detail]))
                    refused = page.reason in REFUSALS
                    if page.outcome != Outcome.FAILED or not refused:
                        return f"the store did not send them ({cause})"
                    lost = f"the store refused to send them ({cause})"
                elif await self._take(gaps, page.report.get("messages", ()), lost):
                    break
        except Exception as error:  # A signer may raise anything.
            return f"they could not be asked for ({error!r})"
        self._lose(gaps[0], gap.last_seq, lost)
        return None

    async def _take(self, gaps: deque[Gap], tokens: list[str], lost: str) -> bool:
        """Whether the page reached the end of the first gap."""
        gap, found, ended = gaps[0], list[Event | Result](), False
        for token in tokens:
            record = read_record(token, self._enrolments[gap.gateway])
            if record is None or record.seq is None:
                continue
            if ended := record.epoch != gap.epoch or record.seq > gap.last_seq:
                break
            if record.seq >= gap.first_seq:
                self._lose(gap, record.seq - 1, lost)
                gap = dataclasses.replace(gap, first_seq=record.seq + 1)
                found.append(record)
        if found:
            await self._deliver(found)
        gaps[0] = gap
        return ended or gap.first_seq > gap.last_seq

    def _lose(self, gap: Gap, last_seq: int, detail: str) -> None:
        if gap.first_seq <= last_seq:
            self._report(dataclasses.replace(gap, last_seq=last_seq, detail=detail, retrying=False))
