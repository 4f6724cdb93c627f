"""`grant`: store a PIN or a card."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.protocol.commands import Command, InvalidClaims

if TYPE_CHECKING:
    from gateway.edge.core.credentials import Credential


def read_claims(command: Command) -> tuple["Credential", str]:
    from gateway.edge.core.credentials import Credential

    if not isinstance(code := command.claims.get("code"), str):
        raise InvalidClaims("grant needs code: the digits, encrypted for the gateway's enc_key")
    return Credential.from_grant(command), code


async def handle(entry: OfflineEntry, job: CommandJob, claims: tuple["Credential", str]) -> Answer:
    return await job.commit_and_apply(partial(entry.start_credentials().grant, *claims))
