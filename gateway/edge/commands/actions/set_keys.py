"""`set_keys`: replace all trusted keys at once."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import commit_and_apply
from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.keys import BadKey, key_list
from gateway.protocol.names import Action, EventName, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway


def read_claims(command: Command) -> TrustedKeys:
    if (version := command.integer("keys_version")) is None:
        raise InvalidClaims("set_keys needs keys_version, an integer")
    try:
        keys = key_list(command.claims.get("keys"))
    except BadKey as error:
        raise InvalidClaims(str(error)) from None
    if all(key.refusal(Action.SET_KEYS, None) for key in keys.values()):
        raise InvalidClaims(
            "no key in the new set has set_keys among its actions and every door, so none could rotate again"
        )
    return TrustedKeys(keys, version)


async def handle(gateway: "Gateway", job: CommandJob, trusted: TrustedKeys) -> Answer:
    def refusal() -> Verdict | None:
        if trusted.version <= gateway.trusted.version:
            detail = f"keys_version must be above the current {gateway.trusted.version}"
        elif any(not key.needs <= gateway.features for key in trusted.keys.values()):
            detail = "a key has an action that this gateway does not know; status lists its features"
        else:
            return job.refusal()
        return Verdict.failed(Reason.INVALID_COMMAND, detail)

    async def rotate() -> Verdict | None:
        async with gateway.changing:
            # Another rotation may have gone first.
            if verdict := refusal():
                return verdict
            await gateway.storage.call(partial(KEYS_FILE.save, gateway.config.gateway.state_dir, trusted))
            gateway.trusted = trusted
        gateway.recorder.event(
            EventName.KEYS_CHANGED,
            command_id=job.command.id,
            key_ids=list(trusted.keys),
            keys_version=trusted.version,
        )
        return None

    if verdict := refusal():
        return await job.refuse(verdict)
    return await commit_and_apply(job, rotate)
