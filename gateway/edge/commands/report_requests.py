"""How often reports may be asked for, and how long a command waits for one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from gateway.edge.core.verdict import Verdict
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import Reason, Report

Page = dict[str, Any]

BURST, PAGES_PER_S = 40, 2.0
# A new run of doctor reads the boards, so it counts as several pages.
DOCTOR_PAGES = 5
# Less than the 10 s that a client usually waits.
PATIENCE_S = 6.0
_MAX_UNFINISHED = BURST
_KEPT_S = 30.0
_KEPT_FOR_COPIES_S = 5.0

_LISTS = {
    Report.DOCTOR: "findings",
    Report.HISTORY: "items",
    Report.MESSAGES: "messages",
    Report.CREDENTIALS: "items",
    Report.LOG: "lines",
}
_TOO_OFTEN = Verdict.failed(
    Reason.RATE_LIMITED, f"a gateway gives {PAGES_PER_S:g} pages of reports a second; wait, and ask again"
)
_NO_REPORTS = Verdict.failed(Reason.BUSY, "the gateway is starting or stopping")


class ReportRequest(NamedTuple):
    report: Report
    query: dict[str, Any]


class _Answered(NamedTuple):
    request: ReportRequest
    at: float
    page: Page | Verdict


class ReportRequests:
    def __init__(self, tasks: Tasks) -> None:
        self.make: Callable[[ReportRequest], Awaitable[Page | Verdict]] | None = None  # set by the service
        self._tasks = tasks
        self._loop = asyncio.get_running_loop()
        self._allowance, self._counted_at = float(BURST), self._loop.time()
        self._slow: dict[str, asyncio.Task[Page | Verdict]] = {}  # by request, until they are collected
        self._answered: dict[str, _Answered] = {}  # by command id

    async def page(self, request: ReportRequest, command_id: str, received_at: float) -> Page | Verdict:
        """A client repeats its token while it waits. Those copies share the first one's page."""
        earlier = self._answered.get(command_id)
        if earlier and earlier.request == request and received_at < earlier.at:
            return earlier.page if self._allows(1) else _TOO_OFTEN
        page = await self._new_page(request)
        if page is not _TOO_OFTEN:
            self._answered[command_id] = _Answered(request, self._loop.time(), page)
            self._loop.call_later(_KEPT_FOR_COPIES_S, self._answered.pop, command_id, None)
        return page

    async def _new_page(self, request: ReportRequest) -> Page | Verdict:
        """A page that takes long is answered with `pending`, and its `next` collects the real one."""
        query = dict(request.query)
        waited = query.pop("waited", None)
        request = ReportRequest(request.report, query)
        key = repr((request.report, sorted(query.items())))
        making = self._slow.get(key)
        if making and making.done() and not waited:
            making = None
        new_doctor = request.report is Report.DOCTOR and not making and "run" not in query
        if not self._allows(DOCTOR_PAGES if new_doctor else 1):
            return _TOO_OFTEN
        if not making:
            if sum(not each.done() for each in self._slow.values()) >= _MAX_UNFINISHED:
                return _TOO_OFTEN
            making = self._tasks.spawn(self._make(request))
        await asyncio.wait([making], timeout=PATIENCE_S)
        if making.done():
            self._forget(key, making)
            return making.result()
        if self._slow.get(key) is not making:
            self._slow[key] = making
            making.add_done_callback(lambda task: self._loop.call_later(_KEPT_S, self._forget, key, task))
        empty: Page = {_LISTS[request.report]: []} if request.report in _LISTS else {}
        count = waited + 1 if type(waited) is int else 1
        return {**empty, "pending": True, "next": {**query, "waited": count}}

    async def _make(self, request: ReportRequest) -> Page | Verdict:
        return await self.make(request) if self.make else _NO_REPORTS

    def _allows(self, pages: int) -> bool:
        now = self._loop.time()
        self._allowance = min(BURST, self._allowance + (now - self._counted_at) * PAGES_PER_S)
        self._counted_at = now
        if self._allowance < pages:
            return False
        self._allowance -= pages
        return True

    def _forget(self, key: str, task: asyncio.Task[Page | Verdict]) -> None:
        if self._slow.get(key) is task:
            del self._slow[key]
