"""Every check, in the order in which one fault explains the next."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from gateway.edge.config.model import Config, load_config
from gateway.edge.config.site import load_broker, load_site
from gateway.edge.config.transports import MqttSettings
from gateway.edge.doctor.account import service_account
from gateway.edge.doctor.board_reader import Boards
from gateway.edge.doctor.check_boards import BoardCheck
from gateway.edge.doctor.check_broker import BROKER, STEP_S, check_login, check_reach, judge_probe
from gateway.edge.doctor.check_clock import check_clock
from gateway.edge.doctor.check_doors import changes, check_alarms, check_door, check_witnesses
from gateway.edge.doctor.check_files import check_certificates, check_disk, check_keys
from gateway.edge.doctor.check_handover import check_handover
from gateway.edge.doctor.check_journal import check_journal
from gateway.edge.doctor.check_readers import check_readers
from gateway.edge.doctor.findings import RESTART, About, Finding, healthy
from gateway.edge.doctor.service_socket import (
    Service,
    ServiceWithoutTrials,
    Unreachable,
    ask,
    find_service,
    in_use,
)
from gateway.edge.doors.settings import load_and_judge, summary
from gateway.edge.transports.technician_api import Message, fingerprint
from gateway.errors import UserError
from gateway.protocol.names import Alarm

CONFIG, SERVICE = About("config"), About("service")
# Inputs are watched for a moment, and for longer if anything moves.
_SHORT_WATCH_S, _LONG_WATCH_S, _LOOK_EVERY_S = 0.6, 2.5, 0.03
_RECONNECT_S = 4


class Doctor:
    """`remote` leaves out the checks that could delay an opening."""

    def __init__(self, path: Path, *, remote: bool = False) -> None:
        self.snapshot: Message | None = None
        self._path, self._remote = path, remote
        self._service: Service | None = None

    async def findings(self) -> AsyncIterator[Finding]:
        try:
            config = load_config(self._path)
        except UserError as error:
            for finding in self._mistakes(error):
                yield finding
            return
        try:
            load_site(self._path).stored_controls()
            found = [CONFIG.ok(f"valid, for gateway {config.gateway.id}")]
        except UserError as error:
            found = list(self._mistakes(error))
        looks: list[Message] = []
        try:
            state_dir = config.gateway.state_dir
            self._service = ServiceWithoutTrials(state_dir) if self._remote else await find_service(state_dir)
            looks = await self._observe(config)
            self.snapshot = looks[-1]
            found += self._describe_service(config, self.snapshot["service"])
        except Unreachable as error:
            fix = "run doctor with sudo" if "sudo" in str(error) else f"let any test end; otherwise {RESTART}"
            found.append(SERVICE.fault("service_unreachable", f"{error}. Boards were not checked", fix))
        service = self.snapshot["service"] if self.snapshot else None
        down = bool(looks) and not service
        account = service_account(config.gateway, service["uid"] if service else None)
        for findings in (
            found,
            check_keys(self._path, config, account),
            check_handover(self._path),
            check_clock(config),
            check_disk(config.gateway.state_dir, account),
            check_journal(config, running=not down, quick=self._remote),
            _remote_settings(config),
            check_certificates(config),
        ):
            for finding in findings:
                yield finding
        for name in config.boards:
            if looks and name in looks[0]["boards"]:
                for finding in await BoardCheck(name, config, looks, account, self._service).findings():
                    yield finding
        readers = await check_readers(config, self.snapshot)
        for finding in [*_doors(config, looks), *readers, *await self._broker(config, down)]:
            yield finding

    def _mistakes(self, error: UserError) -> Iterator[Finding]:
        for line in str(error).splitlines():
            cause, _, fix = line.removeprefix(f"{self._path}: ").partition("; ")
            if "cannot be read" in cause and ": " not in cause:
                cause = f"{self._path} {cause}"
            yield CONFIG.fault("config", cause, fix or f"correct it in {self._path}")

    async def _observe(self, config: Config) -> list[Message]:
        service, now = self._service, asyncio.get_running_loop().time
        boards = Boards(config)
        if service:
            patience_s = 10 + sum(8 * board.timeout_s for board in config.boards.values())
            looks = [await ask(service.patient(patience_s), "examine")]
        else:
            looks = [await boards.look(inspect=True)]
        began_at = now()
        while now() - began_at < (_LONG_WATCH_S if _moves_or_errs(looks) else _SHORT_WATCH_S):
            await asyncio.sleep(_LOOK_EVERY_S)
            if service:
                looks.append(await ask(service, "snapshot"))
            elif in_use(config.gateway.state_dir):
                self._service = await find_service(config.gateway.state_dir)
                return await self._observe(config)
            else:
                looks.append(await boards.look())
        return looks

    def _describe_service(self, config: Config, service: Message | None) -> Iterator[Finding]:
        if not config.mqtt and not config.https:
            yield CONFIG.note("no_transport", "it has neither [mqtt] nor [https], so no command can arrive")
        if service is None:
            yield SERVICE.note("service_down", "not running, so the boards were read directly")
            yield from _listeners(config)
            return
        yield SERVICE.ok(f"running, version {service['status']['version']}, pid {service['pid']}")
        if service["config"] != fingerprint(self._path):
            yield SERVICE.warning(
                "config_changed", "it runs with other settings than the file has now", RESTART
            )
        if problem := service["problems"].get("metrics"):
            yield About("metrics").fault(
                "listen", problem, f"free the port or choose another, then {RESTART}"
            )
        if refusals := service["refusals"]:
            counts = ", ".join(f"{count} {reason}" for reason, count in refusals.items())
            yield SERVICE.note(
                "refused", f"since its start it refused tokens that were not its own: {counts}"
            )

    async def _broker(self, config: Config, down: bool) -> list[Finding]:
        if config.mqtt is None:
            return []
        try:
            broker = load_broker(self._path, config.mqtt)
        except UserError:
            return [BROKER.note("broker_unchecked", "not checked, since [mqtt] has a mistake")]
        found = await asyncio.to_thread(lambda: list(check_reach(broker)))
        if not healthy(found):
            return found
        topic, service = broker.topic(config.gateway.id, "commands"), await self._connected_service()
        # A second login with the same id ends the service's. On some brokers the same user does too.
        if down or (service and not service["subscribed"] and not config.mqtt.client_id):
            found += await check_login(broker, config.mqtt, topic)
        if service is None or not healthy(found):
            return found
        service = await self._connected_service(_RECONNECT_S) or service
        if service["subscribed"] and not service["problems"].get("mqtt"):
            probed = await self._probe_through_service(config.mqtt, topic)
            logged_in = BROKER.ok(f"the service is logged in to {broker.host} and subscribed")
            return list(dict.fromkeys([*found, logged_in, *probed]))
        cause, _, fix = (service["problems"].get("mqtt") or "it is not connected").partition("; ")
        fix = fix or "see the broker's log, and check that no other gateway has this id"
        fix = f"{fix}; after a change to the settings, {RESTART}"
        return [*found, BROKER.fault("broker_service", f"the service reports: {cause}", fix)]

    async def _probe_through_service(self, settings: MqttSettings, topic: str) -> list[Finding]:
        with contextlib.suppress(UserError):
            if self._service and (
                report := (await ask(self._service.patient(2 * STEP_S), "probe_broker"))["probe"]
            ):
                return list(judge_probe(report, settings, topic))
        cause = "it is not proved that commands can arrive: the service did not run that test"
        return [BROKER.note("broker_unprobed", cause)]

    async def _connected_service(self, patience_s: float = 0) -> Message | None:
        """The service's state: as soon as it is subscribed, or else when patience ends."""
        state: Message | None = None
        with contextlib.suppress(Unreachable):
            for _ in range(round(patience_s / 0.1) + 1 if self._service else 0):
                await asyncio.sleep(0.1 if state else 0)
                state = (await ask(self._service, "snapshot"))["service"] if self._service else None
                if state and state["subscribed"]:
                    break
        return state


def _moves_or_errs(looks: list[Message]) -> bool:
    first, last = looks[0], looks[-1]
    moved = any(
        changes(looks, name, sensor) for name, door in last["doors"].items() for sensor in door["sensors"]
    )
    erring = any(
        board["online"] and board["errors"] > first["boards"][name]["errors"] and not board["unreadable"]
        for name, board in last["boards"].items()
    )
    return moved or erring


def _doors(config: Config, looks: list[Message]) -> Iterator[Finding]:
    for board in config.boards:
        yield from check_witnesses(config, board)
    if looks:
        for name, settings in config.doors.items():
            if name in looks[0]["doors"]:
                yield from check_door(name, settings, looks)
        explained_elsewhere = (Alarm.SETTING_IGNORED, Alarm.READER_OFFLINE)
        alarms = [each for each in looks[-1]["alarms"] if each[0] not in explained_elsewhere]
        yield from check_alarms({**looks[-1], "alarms": alarms})


def _remote_settings(config: Config) -> Iterator[Finding]:
    stored, _, ignored = load_and_judge(config)
    if ignored:
        fix = "send `door-gateway configure` with settings that the file allows, or change the file"
        yield CONFIG.warning(Alarm.SETTING_IGNORED, f"a remote setting is ignored: {summary(ignored)}", fix)
    elif doors := [name for name, values in stored.settings.get("doors", {}).items() if values]:
        cause = f"remote settings, version {stored.version}, change the values of: {', '.join(doors)}"
        yield CONFIG.note("remote_settings", cause)


def _listeners(config: Config) -> Iterator[Finding]:
    for name, settings in (("https", config.https), ("metrics", config.metrics)):
        if settings:
            address = settings.listen
            try:
                # Bound this way, and not listening, it is in nobody's way.
                with socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET) as probe:
                    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                    probe.bind(address)
            except OSError as error:
                fix = f"free the port (`sudo ss -ltnp` names its user), or change {name}.listen"
                yield About(name).fault("listen", f"cannot listen on {address} ({error.strerror})", fix)
