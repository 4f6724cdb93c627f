"""One token on its way through the gateway: its commits, and its answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from gateway.edge.commands.results import Results
from gateway.edge.core.freshness import Deadline
from gateway.edge.core.journal_span import JournalSpan
from gateway.edge.core.messages import Result
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal.journal import Entry, JournalError, Known, Record
from gateway.edge.system.clock import Clock
from gateway.protocol.commands import Command
from gateway.protocol.names import Evidence, Outcome, Reason

log = logging.getLogger(__name__)

LOCAL = "local"
CONFLICT = Verdict.failed(
    Reason.ID_CONFLICT,
    "this id already belongs to a command with another action, door, sub, credential or version",
)
_RETAINED = Verdict.failed(
    Reason.RETAINED, "the broker retained this message; publish commands without retain"
)
EXPIRED_WAITING = Verdict.failed(Reason.EXPIRED, "exp passed while the command waited in the gateway")
# A log line costs more than any other step of an answer, so it is written afterwards.
_LOG_AFTER_S = 0.002

Apply = Callable[[], Awaitable[Verdict | None]]  # returns a refusal, or raises JournalError


class Answer(NamedTuple):
    outcome: Outcome
    token: str
    just_stored: bool = False  # and so already on its way to the broker


class CommandJob:
    """Its methods that wait for the disk raise JournalError."""

    def __init__(
        self,
        command: Command,
        entry: Entry,
        results: Results,
        clock: Clock,
        *,
        retained: bool,
        received_at: float,
    ) -> None:
        self.command = command
        self.entry = entry
        self.door = command.door or ""
        self.received_at = self.admitted_at = received_at
        self.deadline: Deadline | None = None
        self.accepted = False  # whether the id is now this command's
        self.repeated = False  # whether a token of this id was judged a moment ago
        self.forgotten = False  # whether the journal cannot say if the id was used
        self.findings: dict[str, Any] = {}  # further claims of its result
        self.retained = retained
        self._results, self._storage, self._clock = results, results.storage, clock
        self._loop = asyncio.get_running_loop()
        self._timings_ms: dict[str, float] = {}
        self._stage_began_at = received_at

    def end_stage(self, stage: str) -> None:
        at = self._loop.time()
        self._timings_ms[stage] = round((at - self._stage_began_at) * 1000, 2)
        self._stage_began_at = at

    def refusal(self) -> Verdict | None:
        """Why it may not act at this moment."""
        if self.retained:
            return _RETAINED
        return EXPIRED_WAITING if self.deadline and self.deadline.passed(self._clock.now()) else None

    async def commit(self, refusal: Verdict | None) -> Answer | None:
        """Store the id, with its refusal if it has one. Returns the answer, unless the command is to act.

        Admission has judged the id as if it were new, so that one trip to the disk can both check and commit.
        """
        result = self.result(refusal) if refusal else None
        found = await self._storage.call(
            self._storage.journal.reserve_id, self.entry, self._answer_if_id_may_be_lost, result
        )
        if found is not None:
            return await self._answer_from(found)
        self.accepted = True
        self.end_stage("commit")
        return None

    async def commit_and_apply(self, apply: Apply) -> Answer:
        """The order for every action that stores something: commit, apply, commit."""
        if answer := await self.commit(self.refusal()):
            return answer
        return await self.finish(self.refusal() or await verdict_of(apply))

    async def refuse(self, refusal: Verdict) -> Answer:
        answer = await self.commit(refusal)
        assert answer is not None
        return answer

    async def look_up(self) -> Answer | None:
        """The answer if the id is known or may have been forgotten. Stores nothing."""
        found = await self._storage.call(
            self._storage.journal.look_up, self.command.id, self._answer_if_id_may_be_lost
        )
        return None if found is None else await self._answer_from(found)

    async def finish(self, verdict: Verdict) -> Answer:
        return self._stored(await self._results.store(self.entry, self.result(verdict, **self.findings)))

    def answer(self, verdict: Verdict, **more: Any) -> Answer:
        """An answer that is not stored."""
        result = self.result(verdict, **more)
        _log(self.entry, verdict)
        return Answer(verdict.outcome, self._results.sign_unstored(result))

    def result(self, verdict: Verdict, **more: Any) -> Result:
        total_ms = round((self._loop.time() - self.received_at) * 1000, 2)
        return self._results.make(self.entry, verdict, {**self._timings_ms, "total": total_ms}, more)

    async def _answer_from(self, found: Known | Verdict | Record) -> Answer:
        if isinstance(found, Record):
            return self._stored(found)
        if isinstance(found, Verdict):
            self.forgotten = True
            return self.answer(found)
        if found.entry.subject != self.entry.subject:
            return self.answer(CONFLICT)
        return self._stored(found.result or await self._results.store_late(found.entry))

    def _answer_if_id_may_be_lost(self, span: JournalSpan) -> Verdict | None:
        # A local test's id was made just now, so no journal can have known it.
        return None if self.entry.via == LOCAL else span.answer_if_id_may_be_lost(self.command)

    def _stored(self, record: Record) -> Answer:
        new = record.message if isinstance(record.message, Result) else None
        verdict = new.verdict if new else Verdict(Outcome(record.name), detail="the stored result")
        self._loop.call_later(_LOG_AFTER_S, _log, self.entry, verdict)
        return Answer(verdict.outcome, record.token, just_stored=new is not None)


async def verdict_of(apply: Apply) -> Verdict:
    try:
        return await apply() or Verdict.confirmed(Evidence.STORED)
    except JournalError as error:
        return Verdict.unknown(Reason.JOURNAL_UNAVAILABLE, f"{error}; a restart may undo or complete this")


def _log(entry: Entry, verdict: Verdict) -> None:
    level = logging.WARNING if verdict.outcome in (Outcome.FAILED, Outcome.UNKNOWN) else logging.INFO
    why = " ".join(filter(None, (verdict.evidence, verdict.reason, verdict.detail)))
    log.log(
        level, "%s: %r %r by %s: %s %s", entry.id, entry.action, entry.door, entry.via, verdict.outcome, why
    )
