"""`set_schedule`: replace or remove the hours in which a door stays released."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import commit_and_apply
from gateway.edge.commands.job import Answer, CommandJob
from gateway.protocol.commands import Command, InvalidClaims

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway
    from gateway.edge.journal.state_files import StoredSchedule


def read_claims(command: Command) -> "StoredSchedule":
    from gateway.edge.core.trust import Signer
    from gateway.edge.journal.state_files import StoredSchedule
    from gateway.protocol.hours import Hours

    if (version := command.integer("schedule_version")) is None:
        raise InvalidClaims("set_schedule needs schedule_version, an integer")
    claim = command.claims.get("hours")
    hours = None if claim is None else Hours.from_claim(claim).to_claim()
    assert command.key is not None
    return StoredSchedule(version, hours, Signer.of(command.key))


async def handle(gateway: "Gateway", job: CommandJob, wanted: "StoredSchedule") -> Answer:
    command = job.command
    return await commit_and_apply(
        job, partial(gateway.entry.schedules.set, command.door or "", wanted, command.id)
    )
