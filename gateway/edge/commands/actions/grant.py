"""`grant`: store a PIN or a card, perhaps in place of another."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.verdict import Verdict
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import Action, Reason

if TYPE_CHECKING:
    from gateway.edge.core.credentials import Credential


class Wanted(NamedTuple):
    grant: "Credential"
    code: str | None
    replaces: str | None


def read_claims(command: Command) -> Wanted:
    from gateway.edge.core.credentials import Credential
    from gateway.protocol.passes import read_id

    code = command.claims.get("code")
    replaces = None if command.claims.get("replaces") is None else read_id(command.claims, "replaces")
    if not isinstance(code, str) and (code is not None or not replaces):
        raise InvalidClaims("grant needs code: the digits, encrypted for the gateway's enc_key")
    if (grant := Credential.from_grant(command)).id == replaces:
        raise InvalidClaims("replaces must name another credential, because a grant never changes")
    return Wanted(grant, code, replaces)


async def handle(entry: OfflineEntry, job: CommandJob, wanted: Wanted) -> Answer:
    if wanted.replaces and job.command.key and (why := job.command.key.refusal(Action.REVOKE, job.door)):
        return await job.refuse(Verdict.failed(Reason.NOT_PERMITTED, why))
    return await job.commit_and_apply(partial(entry.start_credentials().grant, *wanted))
