"""`set_schedule`: replace or remove the hours in which a door stays released."""

from functools import partial

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.trust import Signer
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.edge.journal.state_files import StoredSchedule
from gateway.protocol.commands import Command, InvalidClaims


def read_claims(command: Command) -> StoredSchedule:
    from gateway.protocol.hours import Hours

    if (version := command.integer("schedule_version")) is None:
        raise InvalidClaims("set_schedule needs schedule_version, an integer")
    claim = command.claims.get("hours")
    hours = None if claim is None else Hours.from_claim(claim).to_claim()
    assert command.key is not None
    return StoredSchedule(version, hours, Signer.of(command.key))


async def handle(entry: OfflineEntry, job: CommandJob, wanted: StoredSchedule) -> Answer:
    return await job.commit_and_apply(partial(entry.start_schedules().set, job.door, wanted, job.command.id))
