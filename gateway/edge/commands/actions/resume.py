"""`resume`: end a hold or a lockdown."""

from collections.abc import Mapping

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.commands.without_journal import act_without_journal
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.system.tasks import Tasks
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import ModeReason, Reason

_HOLDS_ONLY = Verdict.unknown(
    Reason.JOURNAL_UNAVAILABLE,
    "any hold was ended, but a lockdown cannot end while the journal fails or is slow",
)


def read_claims(command: Command) -> list[str] | None:
    ends = command.claims.get("ends")
    if ends is not None and not (isinstance(ends, list) and all(isinstance(each, str) for each in ends)):
        raise InvalidClaims("ends must be a list of the ids of lockdowns")
    return ends


async def handle(
    doors: Mapping[str, Door], lockdown: Lockdown, tasks: Tasks, job: CommandJob, ends: list[str] | None
) -> Answer:
    doors, name = {job.door: doors[job.door]} if job.door else doors, job.command.id

    def end_holds() -> None:
        for door in doors.values():
            door.end_holds(name, admitted_before=job.admitted_at)

    async def end_lockdown() -> Verdict | None:
        if job.refusal():
            return _HOLDS_ONLY
        kept = await lockdown.end(doors.keys(), ends)
        for door in doors.values():
            door.mode.report(ModeReason.RESUME, name)
        for door in doors.values():
            await door.wait_until_ended()
        if kept:
            detail = f"door {kept[0]!r} stays in a lockdown that this resume does not name"
            return Verdict.failed(Reason.LOCKDOWN, detail)
        return None

    async def keep_lockdown() -> Verdict:
        # The token may be an old one, and a later lockdown must not end because of it.
        return _HOLDS_ONLY

    return await act_without_journal(tasks, job, end_holds, end_lockdown, unjournalled=keep_lockdown)
