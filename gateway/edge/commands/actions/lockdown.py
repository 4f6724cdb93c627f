"""`lockdown`: end what holds a door released, and refuse openings until a `resume`."""

from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import make_safer
from gateway.edge.commands.job import Answer, CommandJob
from gateway.protocol.names import ModeReason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway


async def handle(gateway: "Gateway", job: CommandJob, _claims: None) -> Answer:
    doors, name = gateway.doors_named(job.command.door), job.command.id

    def act() -> None:
        gateway.lockdown.begin(name, doors.keys())
        for door in doors.values():
            door.end_for_lockdown(name)

    async def keep() -> None:
        await gateway.lockdown.keep(name)
        for door in doors.values():
            await door.wait_until_ended()

    try:
        return await make_safer(gateway, job, act, keep, without_journal=keep)
    finally:
        # A slow journal may say only now that the id was used before.
        if gateway.lockdown.cancel(name):
            for door in doors.values():
                door.mode.report(ModeReason.WITHDRAWN, name)
