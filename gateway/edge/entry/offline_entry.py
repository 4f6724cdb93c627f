"""The way in to readers, credentials and schedules. Each part is imported when it is first needed."""

import asyncio
import contextlib
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from joserfc.jwk import ECKey

from gateway.edge.journal.state_files import SCHEDULES_FILE
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import READER_ALARMS, Alarm
from gateway.protocol.tokens import Claims

if TYPE_CHECKING:
    from gateway.edge.entry.credentials import Credentials
    from gateway.edge.entry.offline_clock import OfflineClock
    from gateway.edge.entry.reader_worker import ReaderWorker
    from gateway.edge.entry.schedules import Schedules
    from gateway.edge.gateway import Gateway
    from gateway.edge.hardware.readers.base import Reader

_READER_TIMEOUT_S = 1.0


class OfflineEntry:
    def __init__(self, gateway: "Gateway", key: PrivateKey, readers: Mapping[str, "Reader"]) -> None:
        self._gateway, self._key, self._readers = gateway, key, readers

    @cached_property
    def enc_key(self) -> ECKey:
        """Codes are encrypted for this key. It comes from the signing key, so it needs no file."""
        secret = self._key.to_jwk()["d"]
        return ECKey.derive_key(secret, "P-256", kdf_options={"info": b"door-gateway enc_key"})

    @cached_property
    def readers(self) -> Mapping[str, "ReaderWorker"]:
        if not self._readers:
            return {}
        from gateway.edge.entry.reader_worker import ReaderWorker

        return {name: ReaderWorker(self._gateway, name, reader) for name, reader in self._readers.items()}

    @cached_property
    def clock(self) -> "OfflineClock":
        from gateway.edge.entry.offline_clock import OfflineClock

        gateway = self._gateway
        clock = OfflineClock(gateway.clock, gateway.config.gateway.offline_clock, gateway.storage)
        gateway.tasks.spawn(clock.run())
        return clock

    @cached_property
    def credentials(self) -> "Credentials":
        from gateway.edge.entry.credentials import Credentials

        credentials = Credentials(self._gateway)
        self._gateway.tasks.spawn(credentials.run())
        return credentials

    @cached_property
    def schedules(self) -> "Schedules":
        from gateway.edge.entry.schedules import Schedules

        return Schedules(self._gateway)

    @property
    def in_progress(self) -> int:
        return len(self.credentials.running) if self._readers else 0

    async def start(self) -> None:
        scheduled = self._had_schedules()
        if self._readers or scheduled:
            await self.clock.keep()
        if scheduled:
            self.schedules.advance()
        for reader in self.readers.values():
            reader.start()
        # A reader drops what was sent before it was opened, so the gateway is not ready until then.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_READER_TIMEOUT_S):
                for reader in self.readers.values():
                    await reader.tried.wait()
                    await self.credentials.recovered.wait()

    async def stop(self) -> None:
        for reader in self.readers.values():
            reader.stop()
        if "clock" in vars(self):
            await self.clock.keep(stopping=True)

    def door_status(self, door: str) -> Claims:
        stored = self.schedules.stored.get(door) if "schedules" in vars(self) else None
        return {"schedule_version": stored.version} if stored else {}

    def status(self) -> Claims:
        active = self._gateway.alarms.active
        readers = {
            name: {
                "online": bool(reader.online),
                "alarms": sorted(str(alarm) for alarm in READER_ALARMS if (alarm, name) in active),
            }
            for name, reader in self.readers.items()
        }
        return {"readers": readers} if readers else {}

    def _had_schedules(self) -> bool:
        """If someone has deleted the file, its alarms must still be cleared."""
        gateway = self._gateway
        return (
            SCHEDULES_FILE.exists(gateway.config.gateway.state_dir)
            or (Alarm.SCHEDULE_IGNORED, "") in gateway.alarms.active
            or any(Alarm.SCHEDULE_IGNORED in door.supervisor.alarms for door in gateway.doors.values())
        )
