"""A whole gateway, less its transports: it builds the parts, and starts and stops their tasks."""

import asyncio
import contextlib
import dataclasses
import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gateway import __version__
from gateway.edge.commands.action_table import action_table
from gateway.edge.commands.dispatcher import Dispatcher
from gateway.edge.commands.holdings_report import HoldingsReport
from gateway.edge.commands.rejected_tokens import RejectedTokens
from gateway.edge.commands.report_requests import ReportRequests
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
from gateway.edge.events.journal_health import JournalHealth
from gateway.edge.events.outbox import Outbox
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.retention import keep_pruning
from gateway.edge.events.signer import MessageSigner
from gateway.edge.hardware.boards.base import Driver
from gateway.edge.journal import database, holdings
from gateway.edge.journal.door_state import Reported
from gateway.edge.journal.journal import Journal, JournalError
from gateway.edge.journal.state_files import Lockdowns
from gateway.edge.system.clock import Clock
from gateway.edge.system.disk import Disk
from gateway.edge.system.storage import Storage
from gateway.edge.system.tasks import Tasks
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import READER_ALARMS, Action, Alarm, EventName, Feature
from gateway.protocol.tokens import Claims

if TYPE_CHECKING:
    from gateway.edge.hardware.readers.base import Reader

log = logging.getLogger(__name__)

_BOARD_TIMEOUT_S = 2.0
_FINISH_S = 1.0
_RELOCK_S = 4.0
# Every gateway has these, so the status does not list them.
_BASIC_ACTIONS = frozenset({"open", "status", "hold_open", "lockdown", "resume", "set_keys"})


class Gateway:
    """Clock, disk and drivers are passed in, so that the same code runs on simulated time."""

    def __init__(
        self,
        config: Config,
        *,
        key: PrivateKey,
        trusted: TrustedKeys,
        lockdown: Lockdowns,
        drivers: Mapping[str, Driver],
        clock: Clock,
        disk: Disk,
        opener: database.Connect = database.connect,
        file_hash: str = "",
        wiring: str = "",
        readers: Mapping[str, "Reader"] | None = None,
    ) -> None:
        settings = config.gateway
        self.config, self.clock, self.disk = config, clock, disk
        self.tasks = tasks = Tasks()
        self.signer = signer = MessageSigner(settings.id, key, clock)
        self.journal = Journal(settings.state_dir, signer.sign, outbox=config.mqtt is not None, opener=opener)
        self.storage = storage = Storage(self.journal, disk)
        self.recorder = recorder = Recorder(storage, signer)
        self.outbox = Outbox(storage)
        self._trusted = trusted = dataclasses.replace(trusted)  # a copy, which `set_keys` may change
        self._lockdown = Lockdown(lockdown, storage)
        on_link = Counter(driver.link for driver in drivers.values())
        self.boards = {
            name: (LatchBoard if driver.latches else Board)(
                name, driver, recorder, tasks, shares_bus=on_link[driver.link] > 1
            )
            for name, driver in drivers.items()
        }
        self.doors = doors = {
            name: Door(name, door, config.witness(name), self.boards, self._lockdown, recorder, tasks)
            for name, door in config.doors.items()
        }
        if fire := config.fire_input():
            FireInput(fire, self.boards[fire.board], doors.values(), recorder)
        self.settings = Settings(config, file_hash, doors, storage, recorder)
        self.entry = OfflineEntry(
            doors, trusted, clock, settings.offline_clock, signer, storage, recorder, tasks
        )
        self.results = Results(storage, signer, doors)
        self.reports, holdings_requests = ReportRequests(tasks), ReportRequests(tasks)
        self._holdings = HoldingsReport(
            config, wiring, trusted, self._lockdown, self.settings, self.entry, storage, recorder
        )
        holdings_requests.make = self._holdings.page
        self._run = secrets.token_hex(4)
        actions = action_table(
            doors,
            self._lockdown,
            trusted,
            self.settings,
            self.entry,
            self.reports,
            holdings_requests,
            self.status,
            signer,
            storage,
            recorder,
            tasks,
        )
        rejected = RejectedTokens(recorder, tasks)
        self._health = JournalHealth(storage, recorder, clock)
        self.dispatcher = Dispatcher(
            settings.id, actions, doors, trusted, self.results, rejected, clock, self._health, tasks
        )
        self._features = sorted({*actions, *map(str, Action), *map(str, Feature)} - _BASIC_ACTIONS)
        self._drivers, self._readers = drivers, readers or {}
        self._recovered_at_error = -1

    async def start(self, last_stop: Claims | None = None) -> None:
        """Returns once each board has had its first switch-off, and interrupted commands their results."""
        # Relays come first: the disk may be slow or broken.
        for board in self.boards.values():
            self.tasks.spawn(board.run())
        self.recorder.event(EventName.STARTED, version=__version__, **(last_stop or {}))
        with contextlib.suppress(JournalError):
            self._take_over(await self.storage.call(self.journal.door_state))
            await self.storage.call(holdings.read_total, self.journal)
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
        await self.entry.start(self._readers)

    async def stop(self) -> None:
        """Relock every door, and finish what is running. The transports can then send what is left."""
        self.tasks.stopping = True
        await self._commands_done(_FINISH_S)
        for door in self.doors.values():
            door.stop()
        try:
            async with asyncio.timeout(_RELOCK_S):
                relays = await switch_all_off(self._drivers)
            for (board, relay), how in relays.items():
                if how.problem:
                    log.error("board %s: relay %d may still be on: %s", board, relay, how.problem)
        except TimeoutError:
            log.error("not every board answered its switch-off")
        await self._commands_done(_FINISH_S * 3)
        for listener in self.recorder.on_stop:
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

    def status(self) -> Claims:
        shared = {each for each in self.recorder.alarms if each[0] not in READER_ALARMS}
        doors = {}
        for name, door in self.doors.items():
            places = {"", *(board.name for board in door.boards)}
            alarms = {*door.supervisor.alarms, *(alarm for alarm, place in shared if place in places)}
            doors[name] = {
                **door.status(),
                **self.entry.door_status(name),
                **({"continuous_duty": True} if door.settings.continuous_duty else {}),
                "alarms": sorted(map(str, alarms)),
            }
        return {
            **self.signer.stamp().claims(),
            "online": True,
            "version": __version__,
            "features": self._features,
            "clock_trusted": self.clock.trusted,
            "key_ids": list(self._trusted.keys),
            "keys_version": self._trusted.version,
            "keys_hash": self._trusted.hash,
            "config_version": self.settings.stored.version,
            "config_hash": self.settings.hash,
            "epoch": self.journal.epoch,
            "seq": self.journal.last_seq,
            "run": self._run,
            "began_at": self._holdings.began_at(),
            "digest": self._holdings.digest(),
            **({"lockdowns": self._lockdown.in_force} if self._lockdown.in_force else {}),
            "alarms": sorted({str(alarm) for alarm, _ in self.recorder.alarms}),
            "doors": doors,
            **self.entry.status(),
        }

    def _take_over(self, reported: Reported) -> None:
        """Take over the last process's alarms and modes, so that the end of each is reported."""
        for name, door in self.doors.items():
            door.mode.report_restart(reported.modes.get(name))
        unused = {Alarm.FIRE: not self.config.fire_input(), Alarm.LISTEN_FAILED: not self.config.https}
        for alarm, place in reported.alarms:
            if place and alarm not in (Alarm.BOARD_OFFLINE, *READER_ALARMS):
                if place in self.doors:
                    self.doors[place].supervisor.alarms.add(alarm)
                else:
                    self.recorder.event(alarm, door=place, active=False)
                continue
            self.recorder.alarms.add((alarm, place))
            if alarm is Alarm.BOARD_OFFLINE and (place not in self.boards or self.boards[place].online):
                self.recorder.alarm(alarm, False, board=place)
            elif alarm in READER_ALARMS and place not in self._readers:
                self.recorder.alarm(alarm, False, reader=place)
            elif unused.get(alarm):
                self.recorder.alarm(alarm, False)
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
            await self._holdings.keep_up()

    async def _check_journal(self) -> None:
        """After any error, store what is still only in memory."""
        await self._health.check()
        if (errors := self.storage.errors) != self._recovered_at_error:
            with contextlib.suppress(JournalError):
                await self._lockdown.save_again()
                await self.results.recover(self.dispatcher.running)
                self._recovered_at_error = errors

    async def _commands_done(self, patience_s: float) -> None:
        for _ in range(round(patience_s / 0.02)):
            if not self.dispatcher.in_progress and not self.entry.in_progress:
                return
            await asyncio.sleep(0.02)
