"""`revoke`: end a grant or a pass for good."""

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.protocol.commands import Command


def read_claims(command: Command) -> str:
    from gateway.protocol.passes import read_id

    return read_id(command.claims, "credential")


async def handle(entry: OfflineEntry, job: CommandJob, credential: str) -> Answer:
    async def revoke() -> None:
        job.findings["matched"] = await entry.start_credentials().revoke(credential, job.command.door)

    return await job.commit_and_apply(revoke)
