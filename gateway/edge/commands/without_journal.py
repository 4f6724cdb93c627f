"""The order for an action that only takes access away, and so must not wait for a failing disk."""

import asyncio
from collections.abc import Callable

from gateway.edge.commands.job import EXPIRED_WAITING, Answer, Apply, CommandJob, verdict_of
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.tasks import Tasks

# A healthy journal says within this time whether an id is new. A repeated token must not act again.
JOURNAL_TIMEOUT_S = 0.1


async def act_without_journal(
    tasks: Tasks, job: CommandJob, act: Callable[[], None], apply: Apply, unjournalled: Apply
) -> Answer:
    """Like `commit_and_apply`, but the doors do not depend on the disk.

    `act` runs at most once, and also while the journal is slow, failing or lost. `apply` follows it if the
    id was committed, and `unjournalled` if nothing can say whether the id is new.
    """
    acted = False

    def act_once() -> None:
        nonlocal acted
        if not acted and (job.accepted or not job.repeated) and not job.refusal():
            acted = True
            act()

    timer = tasks.call_at(asyncio.get_running_loop().time() + JOURNAL_TIMEOUT_S, act_once)
    try:
        answer = await job.commit(job.refusal())
    except JournalError:
        act_once()
        if not acted:
            raise
        # The result is stored when the journal returns, so that settling cannot deny what was done.
        return await job.finish(await verdict_of(unjournalled))
    finally:
        timer.cancel()
    if answer is None:
        act_once()
        return await job.finish(await verdict_of(apply) if acted else EXPIRED_WAITING)
    if job.forgotten:
        act_once()
        if acted:
            await verdict_of(unjournalled)
    return answer
