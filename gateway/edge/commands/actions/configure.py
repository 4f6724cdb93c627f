"""`configure`: replace all remote settings at once."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.edge.commands.actions.storing import commit_and_apply
from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.config.remote import door_values, judge
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.settings import summary
from gateway.edge.journal.state_files import SETTINGS_FILE, StoredSettings
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.names import EventName, Reason

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway


def read_claims(command: Command) -> StoredSettings:
    if (version := command.integer("config_version")) is None:
        raise InvalidClaims("configure needs config_version, an integer")
    try:
        door_values(command.claims.get("settings"))
    except ValueError as error:
        raise InvalidClaims(str(error)) from None
    return StoredSettings(version, command.claims["settings"])


async def handle(gateway: "Gateway", job: CommandJob, wanted: StoredSettings) -> Answer:
    settings = gateway.settings
    in_force, mistakes = judge(gateway.config, door_values(wanted.settings))

    async def replace() -> Verdict | None:
        async with gateway.changing:
            if wanted == settings.stored:
                return None
            if mistakes:
                return Verdict.failed(Reason.INVALID_COMMAND, summary(mistakes))
            if wanted.version <= settings.stored.version:
                detail = f"config_version must be above the current {settings.stored.version}"
                return Verdict.failed(Reason.STALE_VERSION, detail)
            state_dir = gateway.config.gateway.state_dir
            await gateway.storage.call(partial(SETTINGS_FILE.save, state_dir, wanted))
            settings.apply(wanted, in_force, [])
        gateway.recorder.event(
            EventName.CONFIG_CHANGED,
            command_id=job.command.id,
            config_version=wanted.version,
            config_hash=settings.hash,
        )
        settings.report_ignored()
        return None

    return await commit_and_apply(job, replace)
