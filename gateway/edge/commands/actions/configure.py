"""`configure`: replace all remote settings at once."""

from gateway.edge.commands.job import Answer, CommandJob
from gateway.edge.config.remote import door_values
from gateway.edge.doors.settings import Settings
from gateway.edge.journal.state_files import StoredSettings
from gateway.protocol.commands import Command, InvalidClaims


def read_claims(command: Command) -> StoredSettings:
    if (version := command.integer("config_version")) is None:
        raise InvalidClaims("configure needs config_version, an integer")
    try:
        door_values(command.claims.get("settings"))
    except ValueError as error:
        raise InvalidClaims(str(error)) from None
    return StoredSettings(version, command.claims["settings"])


async def handle(settings: Settings, job: CommandJob, wanted: StoredSettings) -> Answer:
    return await job.commit_and_apply(lambda: settings.replace(wanted, job.command.id))
