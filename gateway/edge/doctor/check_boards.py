"""doctor: each board, and why one does not answer."""

import contextlib
import grp
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from gateway.edge.config.model import Config
from gateway.edge.doctor.account import READ, WRITE, Account
from gateway.edge.doctor.board_reader import borrowed
from gateway.edge.doctor.check_openings import check_openings
from gateway.edge.doctor.findings import RESTART, About, Finding
from gateway.edge.doctor.port_users import holders
from gateway.edge.doctor.service_socket import Service, Unreachable, ask, in_use
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.quirks import describe, find_quirks
from gateway.edge.hardware.wires import endpoint
from gateway.edge.transports.technician_api import Message, answers_as
from gateway.errors import UserError

KERNEL_MODULES = Path("/sys/module")
_BAUDS = (9600, 115200, 19200, 38400, 4800, 57600)
_UNITS = (1, 255, *range(2, 11))
_FLAKY_SHARE, _FLAKY_ERRORS = 0.1, 2
_QUIRKS_S = 60
_FREE_THE_PORT = "stop that program. For ModemManager or brltty: sudo systemctl mask --now NAME, then replug"


class BoardCheck:
    """`looks` are snapshots over a moment. The first was made with the board's settings read."""

    def __init__(
        self, name: str, config: Config, looks: list[Message], account: Account, service: Service | None
    ) -> None:
        self._name, self._config, self._account, self._service = name, config, account, service
        self._about = About(f"board {name}")
        self._settings = config.boards[name]
        self._family = config.wiring().driver_class(name)
        self._first, self._last = looks[0]["boards"][name], looks[-1]["boards"][name]
        self._answered = looks[0].get("answered", {}).get(name, self._first["online"])
        self._ours = {os.getpid(), looks[0]["service"]["pid"] if service else 0}
        self._end = None if self._family.shared_pins else endpoint(self._settings.link)
        self._port = Path(self._end.place) if self._end and self._end.kind == "serial" else None

    async def findings(self) -> list[Finding]:
        other_users = ", ".join(holders(self._port, self._ours)) if self._port else ""
        port_fault = None if self._service and self._answered else self._port_fault()
        if port_fault:
            found = [port_fault]
        elif not other_users and (quirks := await self._quirks()):
            found = [quirks, *self._modes()]
        elif self._answered:
            found = list(self._answering(other_users))
        else:
            found = [await self._absent(self._first["error"] or "no answer", other_users)]
        return [*found, *self._kernel(), *check_openings(self._config, self._name)]

    def _port_fault(self) -> Finding | None:
        about, port, user = self._about, self._port, self._account.name
        if port is None:
            return None
        try:
            found = port.stat()
        except PermissionError:
            return about.fault("port_permission", f"no permission to reach {port}", "try with sudo")
        except OSError:
            fix = (
                "plug the adapter into its own USB socket, or correct link; `door-gateway scan` finds boards"
            )
            return about.fault("port_missing", f"the port {port} does not exist", fix)
        if not stat.S_ISCHR(found.st_mode):
            return about.fault("port_missing", f"{port} is not a serial port", "correct link")
        if self._account.may(port, READ | WRITE):
            return None
        fix = "replug the adapter, so that udev gives it to the group dialout with mode 660"
        with contextlib.suppress(KeyError):
            if found.st_gid and found.st_mode & 0o060 == 0o060:
                fix = f"sudo usermod -aG {grp.getgrgid(found.st_gid).gr_name} {user}, then {RESTART}"
        return about.fault("port_permission", f"user {user} has no permission to use {port}", fix)

    def _answering(self, other_users: str) -> Iterator[Finding]:
        about, first, last = self._about, self._first, self._last
        if self._family.shared_pins:
            yield about.ok("the GPIO chip is there")
        elif not self._can_be_read():
            yield about.note(
                "no_readback", "its port opens, but it has no readback: only a pulse can prove it"
            )
        else:
            yield about.ok(f"answers as {self._settings.driver}")
        unreadable = first["unreadable"] | last["unreadable"]
        for channel, why in unreadable.items():
            if "refuses" in why or "nothing for" in why:
                fix = f"check driver, the numbers of its {channel}, and any coil_base or input_base"
                yield about.fault("address_refused", f"its {channel} cannot be read: {why}", fix)
            else:
                fix = "check that driver is right for this model, and that it has these inputs and relays"
                yield about.fault("board_unreadable", f"its {channel} cannot be read: {why}", fix)
        errors, reads = last["errors"] - first["errors"], last["exchanges"] - first["exchanges"]
        if not unreadable and errors >= max(_FLAKY_ERRORS, _FLAKY_SHARE * reads):
            yield about.fault(
                "bus_errors",
                f"{errors} of {max(errors, reads)} requests failed just now: {last['error'] or 'no answer'}",
                "check the A, B and ground wires, the termination and the power, or raise timeout_s",
            )
        yield from self._modes()
        if other_users:
            yield about.warning(
                "port_shared", f"{other_users} also has the port open, and may take replies", _FREE_THE_PORT
            )

    def _modes(self) -> Iterator[Finding]:
        for problem in self._first["problems"]:
            cause, _, fix = problem.partition("; ")
            yield self._about.fault("relay_mode", cause, fix or "set the relay to normal mode")

    async def _quirks(self) -> Finding | None:
        """Also for a board that answers: it may miss only the pulse that follows a poll."""
        if "garbled" in (self._first["error"] or "") and not self._answered:
            return None
        changes = {}
        if self._service:
            with contextlib.suppress(Unreachable, UserError):
                service = self._service.patient(_QUIRKS_S + 40 * self._settings.timeout_s)
                changes = (await ask(service, "quirks", board=self._name))["changes"]
        elif self._end and not in_use(self._config.gateway.state_dir):
            driver = self._config.wiring().drivers()[self._name]
            driver.link.warm_up_s = self._first["warm_up_s"]
            async with borrowed(driver.link):
                changes = await find_quirks(driver)
        if not changes:
            return None
        lines = " and ".join(f"{key} = {value:g}" for key, value in changes.items())
        fix = f"add {lines} under [boards.{self._name}], and restart the service"
        return self._about.fault("board_quirk", describe(changes) or "it needs other settings", fix)

    def _can_be_read(self) -> bool:
        driver = self._config.wiring().drivers()[self._name]
        return driver.reads_relays or bool(driver.inputs)

    async def _absent(self, error: str, other_users: str) -> Finding:
        about, end = self._about, self._end
        if end is None:
            cause, _, fix = error.removeprefix("cannot open the link: ").partition("; ")
            return about.fault("gpio", error if "found:" in fix else cause, _gpio_fix(fix))
        if other_users or "holds the port" in error or "busy" in error:
            who = other_users or "a program that only sudo can name"
            return about.fault("port_held", f"no answer, and {who} holds the port", _FREE_THE_PORT)
        if error.startswith("cannot open"):
            if self._port:
                return about.fault(
                    "port_unusable", error, "check link, baud and parity, and replug the adapter"
                )
            fix = "check the board's power and network cable, and the address and port in link"
            return about.fault("board_unreachable", f"{end.place} port {end.port}: {error}", fix)
        with contextlib.suppress(Unreachable):
            if finding := await self._search():
                return finding
        if "garbled" in error:
            fix = "check baud, parity and driver, swap A and B, and see that no two boards share a unit"
            return about.fault("board_garbled", error, fix)
        more = "`door-gateway scan` tries every baud rate and unit"
        fix = f"check its power and its A and B wires. {more}" if self._port else f"check its power. {more}"
        if self._service:
            fix += "; stop the service first"
        if not self._port and self._family.protocol == "Modbus":
            fix += '. Also try link with the other of "tcp://" and "rtu+tcp://"'
        return about.fault("board_silent", f"silent: {error}", fix)

    async def _search(self) -> Finding | None:
        """Reads only. The service keeps its port, so while it runs the baud rate is not varied."""
        wiring, settings = self._config.wiring(), self._settings
        if "unit" not in self._family.keys:
            return None
        on_bus = [name for name in wiring.boards if wiring.bus(name) == wiring.bus(self._name)]
        taken = {wiring.driver_class(name).address(wiring.boards[name]) for name in on_bus}
        trials = [("unit", unit) for unit in _UNITS if unit not in taken and unit in self._family.units]
        if self._port and not self._service:
            trials += [("baud", baud) for baud in _BAUDS if baud != getattr(settings, "baud", None)]
        for key, value in trials:
            if self._service:
                answers = (await ask(self._service, "unit", board=self._name, unit=value))["answers"]
            elif in_use(self._config.gateway.state_dir):
                return None
            else:
                answers = await self._answers(settings.model_copy(update={key: value}))
            if answers:
                configured = getattr(settings, key)
                return self._about.fault(
                    f"wrong_{key}",
                    f"no answer with {key} {configured}, but a board answers with {key} {value}",
                    f"if that is this board, set {key} = {value} under [boards.{self._name}]",
                )
        return None

    async def _answers(self, settings: BoardSettings) -> bool:
        link = self._family.new_link(settings)
        async with borrowed(link):
            return await answers_as(self._family(settings, link, [], []))

    def _kernel(self) -> Iterator[Finding]:
        if not self._family.shared_pins or not self._config.wiring().relays_of(self._name):
            return
        settings = KERNEL_MODULES.glob("pinctrl_*/parameters/persist_gpio_outputs")
        if any(each.read_text().strip() == "Y" for each in settings):
            yield self._about.fault(
                "gpio_persists",
                "the kernel keeps driving a pin after its program dies, so a crash can leave a lock released",
                "add dtparam=strict_gpiod to /boot/firmware/config.txt, and reboot",
            )


def _gpio_fix(advice: str) -> str:
    if advice and "found:" not in advice:
        return advice
    return "check link and the pin numbers against `gpioinfo`, which also names whoever holds a pin"
