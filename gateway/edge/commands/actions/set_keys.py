"""`set_keys`: replace all trusted keys at once."""

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.edge.system.storage import Storage
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.keys import BadKey, key_list
from gateway.protocol.names import Action, EventName, Reason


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


async def handle(
    trusted: TrustedKeys, storage: Storage, recorder: Recorder, job: CommandJob, wanted: TrustedKeys
) -> Answer:
    def refusal() -> Verdict | None:
        if wanted.version <= trusted.version:
            detail = f"keys_version must be above the current {trusted.version}"
        elif any(key.actions.difference(Action) for key in wanted.keys.values()):
            detail = "a key has an action that this gateway does not know; status lists its features"
        else:
            return job.refusal()
        return Verdict.failed(Reason.INVALID_COMMAND, detail)

    async def rotate() -> Verdict | None:
        async with storage.changing:
            # Another rotation may have gone first.
            if verdict := refusal():
                return verdict
            await storage.save(KEYS_FILE, wanted)
            trusted.keys, trusted.version = wanted.keys, wanted.version
        recorder.event(
            EventName.KEYS_CHANGED,
            command_id=job.command.id,
            key_ids=list(wanted.keys),
            keys_version=wanted.version,
        )
        return None

    if verdict := refusal():
        return await job.refuse(verdict)
    return await job.commit_and_apply(rotate)
