"""`revoke`: end a grant or a pass for good."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import commit_and_apply
from gateway.edge.commands.job import Answer, CommandJob
from gateway.protocol.commands import Command

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway


def read_claims(command: Command) -> str:
    from gateway.protocol.passes import read_id

    return read_id(command.claims, "credential")


async def handle(gateway: "Gateway", job: CommandJob, credential: str) -> Answer:
    return await commit_and_apply(
        job, partial(gateway.entry.credentials.revoke, credential, job.command.door)
    )
