"""One token on its way through the gateway: its commits, and its answer."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from gateway.edge.core.freshness import Deadline
from gateway.edge.core.journal_span import JournalSpan
from gateway.edge.core.messages import Result
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal.journal import Entry, Known, Record
from gateway.protocol.commands import Command
from gateway.protocol.names import Kind, Outcome, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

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


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    token: str
    just_stored: bool = False  # and so already on its way to the broker


class CommandJob:
    """Its methods that wait for the disk raise JournalError."""

    def __init__(
        self, gateway: "Gateway", command: Command, entry: Entry, *, retained: bool, received_at: float
    ) -> None:
        self.command = command
        self.entry = entry
        self.received_at = self.admitted_at = received_at
        self.deadline: Deadline | None = None
        self.accepted = False  # whether the id is now this command's
        self.repeated = False  # whether a token of this id was judged a moment ago
        self.forgotten = False  # whether the journal cannot say if the id was used
        self._gateway = gateway
        self.retained = retained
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
        return EXPIRED_WAITING if self.deadline and self.deadline.passed(self._gateway.clock.now()) else None

    async def commit(self, refusal: Verdict | None) -> Answer | None:
        """Store the id, with its refusal if it has one. Returns the answer, unless the command is to act.

        Admission has judged the id as if it were new, so that one trip to the disk can both check and commit.
        """
        storage = self._gateway.storage
        result = self.result(refusal) if refusal else None
        found = await storage.call(
            partial(storage.journal.reserve_id, self.entry, self._answer_if_id_may_be_lost, result)
        )
        if found is not None:
            return await self._answer_from(found)
        self.accepted = True
        self.end_stage("commit")
        return None

    async def refuse(self, refusal: Verdict) -> Answer:
        answer = await self.commit(refusal)
        assert answer is not None
        return answer

    async def look_up(self) -> Answer | None:
        """The answer if the id is known or may have been forgotten. Stores nothing."""
        storage = self._gateway.storage
        found = await storage.call(
            partial(storage.journal.look_up, self.command.id, self._answer_if_id_may_be_lost)
        )
        return None if found is None else await self._answer_from(found)

    async def finish(self, verdict: Verdict) -> Answer:
        return self._stored(await self._gateway.results.store(self.entry, self.result(verdict)))

    def answer(self, verdict: Verdict, **more: Any) -> Answer:
        """An answer that is not stored."""
        result = self.result(verdict, **more)
        _log(self.entry, verdict)
        for listener in self._gateway.results.on_unstored:
            listener(result)
        return Answer(verdict.outcome, self._gateway.signer.sign(Kind.RESULT, result.claims()))

    def result(self, verdict: Verdict, **more: Any) -> Result:
        total_ms = round((self._loop.time() - self.received_at) * 1000, 2)
        return self._gateway.results.make(self.entry, verdict, {**self._timings_ms, "total": total_ms}, more)

    async def _answer_from(self, found: Known | Verdict | Record) -> Answer:
        results = self._gateway.results
        if isinstance(found, Record):
            return self._stored(found)
        if isinstance(found, Verdict):
            self.forgotten = True
            return self.answer(found)
        if found.entry.subject != self.entry.subject:
            return self.answer(CONFLICT)
        return self._stored(found.result or await results.store_late(found.entry))

    def _answer_if_id_may_be_lost(self, span: JournalSpan) -> Verdict | None:
        # A local test's id was made just now, so no journal can have known it.
        return None if self.entry.via == LOCAL else span.answer_if_id_may_be_lost(self.command)

    def _stored(self, record: Record) -> Answer:
        new = record.message if isinstance(record.message, Result) else None
        verdict = new.verdict if new else Verdict(Outcome(record.name), detail="the stored result")
        self._loop.call_later(_LOG_AFTER_S, _log, self.entry, verdict)
        return Answer(verdict.outcome, record.token, just_stored=new is not None)


def _log(entry: Entry, verdict: Verdict) -> None:
    level = logging.WARNING if verdict.outcome in (Outcome.FAILED, Outcome.UNKNOWN) else logging.INFO
    why = " ".join(filter(None, (verdict.evidence, verdict.reason, verdict.detail)))
    log.log(
        level, "%s: %r %r by %s: %s %s", entry.id, entry.action, entry.door, entry.via, verdict.outcome, why
    )
