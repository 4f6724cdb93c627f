"""`resume`: end a hold or a lockdown."""

from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import make_safer
from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.verdict import Verdict
from gateway.protocol.names import ModeReason, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

_HOLDS_ONLY = Verdict.unknown(
    Reason.JOURNAL_UNAVAILABLE,
    "any hold was ended, but a lockdown cannot end while the journal fails or is slow",
)


async def handle(gateway: "Gateway", job: CommandJob, _claims: None) -> Answer:
    doors, name = gateway.doors_named(job.command.door), job.command.id

    def end_holds() -> None:
        for door in doors.values():
            door.end_holds(name, admitted_before=job.admitted_at)

    async def end_lockdown() -> Verdict | None:
        if job.refusal():
            return _HOLDS_ONLY
        await gateway.lockdown.end(doors.keys())
        for door in doors.values():
            door.mode.report(ModeReason.RESUME, name)
        for door in doors.values():
            await door.wait_until_ended()
        return None

    async def keep_lockdown() -> Verdict:
        # The token may be an old one, and a later lockdown must not end because of it.
        return _HOLDS_ONLY

    return await make_safer(gateway, job, end_holds, end_lockdown, without_journal=keep_lockdown)
