"""A whole gateway, less its transports."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from gateway import __version__
from gateway.edge.commands.actions import ACTIONS
from gateway.edge.commands.dispatcher import Dispatcher
from gateway.edge.commands.report_requests import Reports
from gateway.edge.commands.results import Results
from gateway.edge.config.model import Config
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.doors.board import Board
from gateway.edge.doors.door import Door
from gateway.edge.doors.fire import FireInput
from gateway.edge.doors.latch_board import LatchBoard
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.doors.relock import switch_all_off
from gateway.edge.doors.settings import Settings
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.edge.events.alarms import Alarms
from gateway.edge.events.journal_health import JournalHealth
from gateway.edge.events.outbox import Outbox
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.retention import keep_pruning
from gateway.edge.events.signer import MessageSigner
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.journal import database
from gateway.edge.journal.door_state import Reported
from gateway.edge.journal.journal import Journal, JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.disk import Disk
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Tasks
from gateway.protocol.keys import FIRST_ACTIONS, KEY_DOORS, PrivateKey
from gateway.protocol.names import READER_ALARMS, Action, Alarm, EventName, Kind
from gateway.protocol.tokens import Claims

if TYPE_CHECKING:
    from gateway.edge.hardware.readers.base import Reader

log = logging.getLogger(__name__)

_BOARD_TIMEOUT_S = 2.0
_FINISH_S = 1.0
_RELOCK_S = 4.0


class Gateway:
    """Clock, disk and drivers are passed in, so that the same code runs on simulated time."""

    def __init__(
        self,
        config: Config,
        *,
        key: PrivateKey,
        trusted: TrustedKeys,
        lockdown: frozenset[str],
        drivers: Mapping[str, Driver],
        clock: Clock,
        disk: Disk,
        opener: database.Connect = database.connect,
        file_hash: str = "",
        readers: Mapping[str, "Reader"] | None = None,
    ) -> None:
        settings = config.gateway
        self.config = config
        self.clock = clock
        self.disk = disk
        self.trusted = trusted
        self.features = frozenset({KEY_DOORS, *ACTIONS, *map(str, Action)}) - FIRST_ACTIONS
        self.stopping = False
        self.on_stop: list[Callable[[], None]] = []  # called while events can still be stored
        self.changing = asyncio.Lock()  # held while stored settings are compared and replaced
        self.tasks = tasks = Tasks()
        self.signer = signer = MessageSigner(settings.id, key, clock)
        self.journal = Journal(settings.state_dir, signer.sign, outbox=config.mqtt is not None, opener=opener)
        self.storage = storage = Storage(self.journal, disk)
        self.recorder = recorder = Recorder(storage, signer)
        self.results = Results(storage, signer)
        self.alarms = alarms = Alarms(recorder)
        self.outbox = Outbox(storage)
        self.lockdown = Lockdown(settings.state_dir, lockdown, storage)
        on_link = Counter(driver.link for driver in drivers.values())
        self.boards = {
            name: (LatchBoard if driver.latches else Board)(
                name, driver, alarms, tasks, shares_bus=on_link[driver.link] > 1
            )
            for name, driver in drivers.items()
        }
        self.doors = {
            name: Door(name, door, self.boards, self.lockdown, recorder, tasks)
            for name, door in config.doors.items()
        }
        if fire := config.fire_input():
            FireInput(fire, self.boards[fire.board], self.doors.values(), alarms)
        self.settings = Settings(config, file_hash, self.doors, alarms)
        self.results.doors = self.doors
        self.reports = Reports(tasks)
        self.entry = OfflineEntry(self, key, readers or {})
        self.dispatcher = Dispatcher(self)
        self._health = JournalHealth(storage, recorder, alarms, clock)
        self._recovered_at_error = -1

    async def start(self, last_stop: Claims | None = None) -> None:
        """Returns once each board has had its first switch-off, and interrupted commands their results."""
        # Relays come first: the disk may be slow or broken.
        for board in self.boards.values():
            self.tasks.spawn(board.run())
        self.recorder.event(EventName.STARTED, version=__version__, **(last_stop or {}))
        with contextlib.suppress(JournalError):
            self._take_over(await self.storage.call(self.journal.door_state))
        self.settings.report_ignored()
        await self._check_journal()
        await self.recorder.flush()
        await self.outbox.find_alarms()
        pruning = keep_pruning(self.storage, self.clock, self.config.gateway.retention_days * 86400)
        for work in (self.recorder.run(), pruning, self.outbox.run(), self._every_second()):
            self.tasks.spawn(work)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_BOARD_TIMEOUT_S):
                for board in self.boards.values():
                    await board.tried.wait()
        await self.entry.start()

    async def stop(self) -> None:
        """Relock every door, and finish what is running. The transports can then send what is left."""
        self.stopping = True
        for door in self.doors.values():
            door.stopping = True
        await self._commands_done(_FINISH_S)
        for door in self.doors.values():
            door.stop()
        try:
            async with asyncio.timeout(_RELOCK_S):
                relays = await switch_all_off({name: board.driver for name, board in self.boards.items()})
            for (board, relay), how in relays.items():
                if how.problem:
                    log.error("board %s: relay %d may still be on: %s", board, relay, how.problem)
        except TimeoutError:
            log.error("not every board answered its switch-off")
        await self._commands_done(_FINISH_S * 3)
        for listener in self.on_stop:
            listener()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_S):
                await self.entry.stop()
                await self.recorder.flush()

    async def close(self) -> None:
        for board in self.boards.values():
            board.driver.link.close()
        await self.tasks.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_S * 2):
                await self.outbox.note_deliveries()
                await self.disk.run(self.journal.close)

    def doors_named(self, door: str | None) -> Mapping[str, Door]:
        """A command without a door is for every door."""
        return self.doors if door is None else {door: self.doors[door]}

    def status(self) -> Claims:
        shared = {each for each in self.alarms.active if each[0] not in READER_ALARMS}
        doors = {}
        for name, door in self.doors.items():
            places = {"", *(board.name for board in door.boards)}
            alarms = {*door.supervisor.alarms, *(alarm for alarm, place in shared if place in places)}
            doors[name] = {
                **door.status(),
                **self.entry.door_status(name),
                "alarms": sorted(map(str, alarms)),
            }
        return {
            **self.signer.stamp().claims(),
            "online": True,
            "version": __version__,
            "features": sorted(self.features),
            "clock_trusted": self.clock.trusted,
            "key_ids": list(self.trusted.keys),
            "keys_version": self.trusted.version,
            "config_version": self.settings.stored.version,
            "config_hash": self.settings.hash,
            "epoch": self.journal.epoch,
            "seq": self.journal.last_seq,
            "alarms": sorted({str(alarm) for alarm, _ in self.alarms.active}),
            "doors": doors,
            **self.entry.status(),
        }

    def signed_offline_status(self) -> str:
        """The status of a gateway that is gone, and so knows nothing of its doors."""
        status = self.status()
        for door in status["doors"].values():
            door.update(lock="unknown", contact="unknown")
        status.pop("readers", None)
        return self.signer.sign(Kind.STATUS, {**status, "online": False})

    def _take_over(self, reported: Reported) -> None:
        """Take over the last process's alarms and modes, so that the end of each is reported."""
        for name, door in self.doors.items():
            door.mode.report_restart(reported.modes.get(name))
        for alarm, place in reported.alarms:
            if alarm is Alarm.BOARD_OFFLINE:
                self.alarms.active.add((alarm, place))
                if place not in self.boards or self.boards[place].online:
                    self.alarms.set(alarm, False, board=place)
            elif alarm in READER_ALARMS:
                self.alarms.active.add((alarm, place))
                if place not in self.entry.readers:
                    self.alarms.set(alarm, False, reader=place)
            elif not place:
                self.alarms.active.add((alarm, place))
                unused = {
                    Alarm.FIRE: not self.config.fire_input(),
                    Alarm.LISTEN_FAILED: not self.config.https,
                }
                if unused.get(alarm):
                    self.alarms.set(alarm, False)
            elif place in self.doors:
                self.doors[place].supervisor.alarms.add(alarm)
            else:
                self.recorder.event(alarm, door=place, active=False)
        for board in self.boards.values():
            board.notify_watchers()

    async def _every_second(self) -> None:
        while True:
            await asyncio.sleep(1)
            was_trusted = self.clock.trusted
            self.clock.refresh()
            if self.clock.trusted != was_trusted:
                log.info(
                    "the clock is %s", "synchronised" if self.clock.trusted else "no longer synchronised"
                )
                self.recorder.changed()
            await self._check_journal()

    async def _check_journal(self) -> None:
        """After any error, store what is still only in memory."""
        await self._health.check()
        if (errors := self.storage.errors) != self._recovered_at_error:
            with contextlib.suppress(JournalError):
                await self.lockdown.save_again()
                await self.results.recover(self.dispatcher.running)
                self._recovered_at_error = errors

    async def _commands_done(self, patience_s: float) -> None:
        for _ in range(round(patience_s / 0.02)):
            if not self.dispatcher.in_progress and not self.entry.in_progress:
                return
            await asyncio.sleep(0.02)
