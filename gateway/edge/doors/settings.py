"""The doors' settings in force: the configuration file's, changed by the last `configure`."""

import hashlib
from collections.abc import Mapping

from gateway.edge.config.doors import DoorSettings
from gateway.edge.config.model import Config
from gateway.edge.config.remote import REMOTE_KEYS, door_values, judge
from gateway.edge.core.verdict import Verdict
from gateway.edge.core.versions import version_refusal
from gateway.edge.doors.door import Door
from gateway.edge.doors.rules import rules_for
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal.state_files import SETTINGS_FILE, StoredSettings
from gateway.edge.system.storage import Storage
from gateway.errors import UserError
from gateway.protocol.names import Alarm, EventName, Reason


def load_and_judge(config: Config) -> tuple[StoredSettings, dict[str, DoorSettings], list[str]]:
    """What is stored, each door's settings, and what is ignored. A bad file never stops a start."""
    try:
        stored = SETTINGS_FILE.load(config.gateway.state_dir) or StoredSettings(0, {})
        return stored, *judge(config, door_values(stored.settings))
    except (UserError, ValueError) as error:
        return StoredSettings(0, {}), dict(config.doors), [str(error)]


def summary(mistakes: list[str]) -> str:
    return mistakes[0] + (f" (and {len(mistakes) - 1} more)" if mistakes[1:] else "")


class Settings:
    """`file_hash` stands for the configuration file as it was at the start."""

    def __init__(
        self, config: Config, file_hash: str, doors: Mapping[str, Door], storage: Storage, recorder: Recorder
    ) -> None:
        self._config, self._file_hash, self._doors = config, file_hash, doors
        self._storage, self._recorder = storage, recorder
        self._apply(*load_and_judge(config))

    async def replace(self, wanted: StoredSettings, command_id: str) -> Verdict | None:
        """Returns the refusal, if any. Raises JournalError."""
        in_force, mistakes = judge(self._config, door_values(wanted.settings))
        async with self._storage.changing:
            if wanted == self.stored:
                return None
            if mistakes:
                return Verdict.failed(Reason.INVALID_COMMAND, summary(mistakes))
            if refusal := version_refusal("config_version", wanted.version, self.stored.version):
                return refusal
            await self._storage.save(SETTINGS_FILE, wanted)
            self._apply(wanted, in_force, [])
        self._recorder.event(
            EventName.CONFIG_CHANGED,
            command_id=command_id,
            config_version=wanted.version,
            config_hash=self.hash,
        )
        self.report_ignored()
        return None

    def _apply(
        self, stored: StoredSettings, in_force: Mapping[str, DoorSettings], ignored: list[str]
    ) -> None:
        self.stored, self.ignored = stored, ignored
        changes = []
        for name, door in self._doors.items():
            if door.settings is not in_force[name]:
                door.settings = in_force[name]
                door.supervisor.rules = rules_for(door.settings, latch=door.board.driver.latches)
            if door.settings is not (in_file := self._config.doors[name]):
                values = {key: getattr(door.settings, key) for key in REMOTE_KEYS}
                changes += [(name, k, float(v)) for k, v in values.items() if v != getattr(in_file, k)]
        self.hash = hashlib.sha256(repr((self._file_hash, changes)).encode()).hexdigest()[:16]

    def report_ignored(self) -> None:
        detail = summary(self.ignored) if self.ignored else None
        self._recorder.alarm(Alarm.SETTING_IGNORED, bool(self.ignored), detail=detail)
