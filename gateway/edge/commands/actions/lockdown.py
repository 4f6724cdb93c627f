"""`lockdown`: end what holds a door released, and refuse openings until a `resume`."""

import hashlib
from collections.abc import Mapping

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.commands.without_journal import act_without_journal
from gateway.edge.doors.door import Door
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.system.tasks import Tasks
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import COMMAND_ID, MAX_LOCKDOWN_ID_CHARS, ModeReason


def read_claims(command: Command) -> str:
    if (name := command.claims.get("lockdown_id")) is None:
        return hashlib.sha256(command.id.encode()).hexdigest()[:8]
    if not isinstance(name, str) or not COMMAND_ID.fullmatch(name) or len(name) > MAX_LOCKDOWN_ID_CHARS:
        raise InvalidClaims(f"lockdown_id must be 1 to {MAX_LOCKDOWN_ID_CHARS} of A-Z a-z 0-9 . _ : -")
    return name


async def handle(
    doors: Mapping[str, Door], lockdown: Lockdown, tasks: Tasks, job: CommandJob, lockdown_id: str
) -> Answer:
    doors, name = {job.door: doors[job.door]} if job.door else doors, job.command.id

    def act() -> None:
        lockdown.begin(name, doors.keys())
        for door in doors.values():
            door.end_for_lockdown(name)

    async def keep() -> None:
        await lockdown.keep(name, lockdown_id)
        for door in doors.values():
            await door.wait_until_ended()

    try:
        return await act_without_journal(tasks, job, act, keep, unjournalled=keep)
    finally:
        # A slow journal may say only now that the id was used before.
        if lockdown.cancel(name):
            for door in doors.values():
                door.mode.report(ModeReason.WITHDRAWN, name)
