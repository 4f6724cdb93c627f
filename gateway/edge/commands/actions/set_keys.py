"""`set_keys`, and a signed key set: replace all trusted keys at once."""

from gateway.edge.commands.job import Answer, CommandJob, verdict_of
from gateway.edge.core.trust import Signer, TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.core.versions import version_refusal
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.edge.system.storage import Storage
from gateway.protocol.commands import Command
from gateway.protocol.key_sets import KeySet
from gateway.protocol.names import Action, EventName, Reason


def read_claims(command: Command) -> TrustedKeys:
    _, version, keys = KeySet.of(command)
    return TrustedKeys(keys, version)


async def handle(
    trusted: TrustedKeys, storage: Storage, recorder: Recorder, job: CommandJob, wanted: TrustedKeys
) -> Answer:
    command = job.command

    def refusal() -> Verdict | None:
        stale = Reason.STALE_VERSION if command.is_key_set else Reason.INVALID_COMMAND
        if verdict := version_refusal("keys_version", wanted.version, trusted.version, stale):
            return verdict
        if any(key.actions.difference(Action) for key in wanted.keys.values()):
            detail = "a key has an action that this gateway does not know; status lists its features"
            return Verdict.failed(Reason.INVALID_COMMAND, detail)
        if command.key and (why := Signer.of(command.key).refusal(trusted.keys, Action.SET_KEYS, None)):
            return Verdict.failed(Reason.NOT_PERMITTED, why)
        return None if command.is_key_set else job.refusal()

    async def rotate() -> Verdict | None:
        async with storage.changing:
            if command.is_key_set and (wanted.version, wanted.hash) == (trusted.version, trusted.hash):
                return None
            # Another rotation may have gone first, and removed this one's signer.
            if verdict := refusal():
                return verdict
            await storage.save(KEYS_FILE, wanted)
            trusted.replace(wanted.keys, wanted.version)
        recorder.event(
            EventName.KEYS_CHANGED,
            command_id=command.id,
            key_ids=list(wanted.keys),
            keys_version=wanted.version,
        )
        if command.is_key_set:
            await recorder.flush()  # this event is its only record
        return None

    if command.is_key_set:
        # Anybody can repeat it, so its answers must not fill the journal, nor a refusal stand for good.
        return job.answer(await verdict_of(rotate))
    if verdict := refusal():
        return await job.refuse(verdict)
    return await job.commit_and_apply(rotate)
