"""The order that every action follows which stores something: commit, apply, commit."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from gateway.edge.commands.job import EXPIRED_WAITING, Answer, CommandJob
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal.journal import JournalError
from gateway.protocol.names import Evidence, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

Apply = Callable[[], Awaitable[Verdict | None]]  # returns a refusal, or raises JournalError

# A healthy journal says within this time whether an id is new. A repeated token must not act again.
JOURNAL_TIMEOUT_S = 0.1


async def commit_and_apply(job: CommandJob, apply: Apply) -> Answer:
    if answer := await job.commit(job.refusal()):
        return answer
    return await job.finish(job.refusal() or await _verdict_of(apply))


async def make_safer(
    gateway: "Gateway", job: CommandJob, act: Callable[[], None], apply: Apply, without_journal: Apply
) -> Answer:
    """Like `commit_and_apply`, but the doors do not depend on the disk.

    `act` runs at most once, and also while the journal is slow, failing or lost. `apply` follows it if the
    id was committed, and `without_journal` if nothing can say whether the id is new.
    """
    acted = False

    def act_once() -> None:
        nonlocal acted
        if not acted and (job.accepted or not job.repeated) and not job.refusal():
            acted = True
            act()

    timer = gateway.tasks.call_at(asyncio.get_running_loop().time() + JOURNAL_TIMEOUT_S, act_once)
    try:
        answer = await job.commit(job.refusal())
    except JournalError:
        act_once()
        if not acted:
            raise
        # The result is stored when the journal returns, so that settling cannot deny what was done.
        return await job.finish(await _verdict_of(without_journal))
    finally:
        timer.cancel()
    if answer is None:
        act_once()
        return await job.finish(await _verdict_of(apply) if acted else EXPIRED_WAITING)
    if job.forgotten:
        act_once()
        if acted:
            await _verdict_of(without_journal)
    return answer


async def _verdict_of(apply: Apply) -> Verdict:
    try:
        return await apply() or Verdict.confirmed(Evidence.STORED)
    except JournalError as error:
        return Verdict.unknown(Reason.JOURNAL_UNAVAILABLE, f"{error}; a restart may undo or complete this")
