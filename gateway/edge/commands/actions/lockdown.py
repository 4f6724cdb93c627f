"""`lockdown`: end what holds a door released, and refuse openings until a `resume`."""

from collections.abc import Mapping

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.commands.without_journal import act_without_journal
from gateway.edge.doors.door import Door
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import ModeReason


async def handle(
    doors: Mapping[str, Door], lockdown: Lockdown, tasks: Tasks, job: CommandJob, _claims: None
) -> Answer:
    doors, name = {job.door: doors[job.door]} if job.door else doors, job.command.id

    def act() -> None:
        lockdown.begin(name, doors.keys())
        for door in doors.values():
            door.end_for_lockdown(name)

    async def keep() -> None:
        await lockdown.keep(name)
        for door in doors.values():
            await door.wait_until_ended()

    try:
        return await act_without_journal(tasks, job, act, keep, unjournalled=keep)
    finally:
        # A slow journal may say only now that the id was used before.
        if lockdown.cancel(name):
            for door in doors.values():
                door.mode.report(ModeReason.WITHDRAWN, name)
