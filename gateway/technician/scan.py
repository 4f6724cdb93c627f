"""Looking for boards on one link. Every frame sent here is a read, so no lock can be released.

The drivers say how their boards are probed and recognised, so a new driver needs no change here.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.boards import DRIVERS, driver_class
from gateway.edge.hardware.boards.base import Driver, Recognised
from gateway.edge.hardware.errors import NoAnswer, NothingSent, Rejected
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.quirks import describe, find_quirks
from gateway.edge.hardware.turns import Priority
from gateway.edge.hardware.wires import endpoint, wire_to

Parity = Literal["N", "E", "O"]
Answer = Literal["none", "garbled", "clear"]
Table = dict[str, str | float]

BAUDS = (9600, 115200, 19200, 38400, 4800, 57600)
LIKELY_UNITS = (1, 255, 2, 3, 4)

_USB_BAUD = 9600
_EXCHANGE_BITS = 200  # a request, the gap and its reply
_PATIENT_S = 0.3
_CONNECT_S = 2
# Enough for a board that is deaf after each reply. What it really needs is measured afterwards.
_SAFE_GAP_S = 0.1
# A bus with so few unit ids is searched to its end once a board is found on it.
FEW_UNITS = 32
_QUIRK_UNITS = 2
# Opening a serial port restarts some boards, such as an Arduino.
_RESTART_S = 2.5
_GARBLED_RETRIES = 2


class Sweep(NamedTuple):
    protocol: str
    baud: int
    units: Sequence[int]
    try_quirks: bool = False  # whether to try the quirks of cheap boards on each silent unit, which is slow


@dataclass(frozen=True)
class Found:
    table: Table  # the keys of its [boards.NAME] table
    evidence: str


def sweeps(link: str, bauds: Sequence[int], units: Sequence[int]) -> list[Sweep]:
    """The likely unit ids at every baud rate, then the quirks of cheap boards, and only then the rest."""
    bauds = (bauds or BAUDS) if endpoint(link).kind == "serial" else BAUDS[:1]
    families = [driver_class(name) for name in _drivers_for(link)]
    ids = {family.protocol: family.units for family in families if family.protocol}
    first = {protocol: [unit for unit in units or LIKELY_UNITS if unit in ids[protocol]] for protocol in ids}
    plan = [Sweep(protocol, baud, first[protocol]) for baud in bauds for protocol in ids]
    plan += [Sweep(protocol, bauds[0], first[protocol][:_QUIRK_UNITS], try_quirks=True) for protocol in ids]
    if not units:
        # Locker boards come first, because a Modbus frame to unit 138 begins like their unlock.
        plan += [
            Sweep(protocol, baud, [unit for unit in ids[protocol] if unit not in LIKELY_UNITS])
            for baud in bauds
            for protocol in sorted(ids, key=lambda protocol: len(ids[protocol]))
        ]
    return [sweep for sweep in plan if sweep.units]


def _drivers_for(link: str) -> Iterator[str]:
    """Those that can use this link, with the generic ones last."""
    for name in sorted(DRIVERS, key=lambda name: driver_class(name).generic):
        with contextlib.suppress(ValueError):
            driver_class(name).check(SerialSettings(driver=name, link=link))
            if issubclass(driver_class(name).settings_model, SerialSettings):
                yield name


class Scan:
    """What it learns is in `found` and `notes`, also when it is cut short."""

    def __init__(
        self,
        link: str,
        *,
        parity: Parity,
        timeout_s: float,
        tried: Callable[[str], None],
        say: Callable[[str], None],
    ) -> None:
        """`tried` hears of each unit id. `say` hears, at once, what a person should not have to wait for."""
        self.found: list[Found] = []
        self._link = link
        self._kind = endpoint(link).kind
        self._parity = parity
        self._timeout_s = timeout_s
        self._tried, self._say = tried, say
        self._echoes = False
        self.garbled: list[str] = []
        self._units_tried: set[int] = set()
        self._bauds_tried: set[int] = set()
        self._untried: list[Sweep] = []

    def run(self, plan: Sequence[Sweep], *, everything: bool, usb_relays: bool) -> None:
        """Ends soon after it finds a board, unless `everything`. Raises NothingSent."""
        # A loop for each opening: its end waits until the port is closed, and so free for the next.
        if usb_relays and self._kind == "serial" and (found := asyncio.run(self._usb_relay())):
            self.found.append(found)
            return
        first: Sweep | None = None
        for sweep in plan:
            if first and (sweep.try_quirks or sweep.protocol != first.protocol):
                continue  # A bus has one protocol.
            if first and not everything and (sweep.baud != first.baud or len(sweep.units) > FEW_UNITS):
                self._untried.append(sweep)
                continue
            if self.garbled and sweep.try_quirks:
                continue
            if self.garbled and not everything and len(sweep.units) > len(LIKELY_UNITS) and not first:
                self._untried.append(sweep)  # Something is there, and must be mended first.
                continue
            if len(sweep.units) > FEW_UNITS:
                self._say(f"Trying {len(sweep.units)} more unit ids{self._at(sweep.baud)}. This is slow.")
            asyncio.run(self._sweep(sweep))
            if self._answers_every_unit():
                found = self.found[0]
                self.found = [Found(found.table, f"{found.evidence} It seems to answer to any unit id.")]
                return
            first = first or (sweep if self.found else None)

    @property
    def notes(self) -> Iterator[str]:
        if self.garbled:
            yield (
                f"Garbled answers from {', '.join(self.garbled[:3])}. Two boards may share a unit id, "
                "or the parity or the A and B wires may be wrong. Connect one board at a time, and give each "
                "its own id with `door-gateway set-board`."
            )
        if self._echoes:
            yield "The adapter echoes what is sent. The gateway copes with that."
        if self._untried:
            yield f"Not tried: {self._describe_untried()}. If a board is missing, add --all."

    def _describe_untried(self) -> str:
        parts = []
        if units := [unit for each in self._untried for unit in each.units if unit not in self._units_tried]:
            parts.append(f"the unit ids {min(units)} to {max(units)}")
        if bauds := sorted({each.baud for each in self._untried} - self._bauds_tried):
            parts.append(f"the baud rates {', '.join(map(str, bauds))}")
        return ", and ".join(parts) or "some unit ids at some baud rates"

    def _at(self, baud: int) -> str:
        return f" at {baud}" if self._kind == "serial" else ""

    def _answers_every_unit(self) -> bool:
        """As many Modbus TCP devices do. Nobody numbers boards 1, 2, 3, 4 and 255."""
        units = {found.table["unit"] for found in self.found}
        return self._kind == "tcp" and units >= set(LIKELY_UNITS)

    async def reads_inputs(self, table: Mapping[str, Any]) -> bool:
        """Whether a board that was found has any."""
        with self._new_link(table.get("baud", _USB_BAUD)) as link:
            driver = self._driver(table["driver"], link, table, patient=True)
            for _ in range(_GARBLED_RETRIES + 1 if driver.input_numbers else 0):
                with contextlib.suppress(NothingSent, NoAnswer, Rejected):
                    async with link.turn(Priority.POLL):
                        await driver.read_inputs()
                    return True
        return False

    async def _usb_relay(self) -> Found | None:
        with self._new_link(_USB_BAUD) as link:
            # The last driver first: Numato's query clears a half-typed command, which others could finish.
            for name in reversed(self._drivers(None)):
                if known := await recognise(self._driver(name, link, {}, patient=True), tries=1):
                    return Found({"driver": name, "link": self._link, **known.keys}, known.evidence)
        return None

    async def _sweep(self, sweep: Sweep) -> None:
        names = self._drivers(sweep.protocol)
        # Some boards have only coils and some only registers, and both may ignore what they lack.
        probes = {driver_class(name).probe: name for name in names}.values()
        self._units_tried.update(sweep.units)
        self._bauds_tried.add(sweep.baud)
        with self._new_link(sweep.baud) as link:
            if sweep.try_quirks and self._kind == "serial":
                await probe(self._driver(names[0], link, {"unit": sweep.units[0], "baud": sweep.baud}))
                await asyncio.sleep(_RESTART_S)
            for unit in sweep.units:
                place = f"unit {unit}{self._at(sweep.baud)}"
                self._tried(place)
                keys: Table = {"unit": unit} | ({"baud": sweep.baud} if self._kind == "serial" else {})
                for name in probes:
                    if sweep.try_quirks and (quirks := await find_quirks(self._driver(name, link, keys))):
                        keys |= quirks
                        answer: Answer = "clear"
                    else:
                        answer = await self._probe_past_noise(self._driver(name, link, keys))
                    if answer == "clear":
                        await self._identify(names, link, keys, place)
                    elif answer == "garbled":
                        self._note_garbled(place)
                    if answer != "none":
                        break

    async def _probe_past_noise(self, driver: Driver) -> Answer:
        answer = await probe(driver, self._note_echo)
        for _ in range(_GARBLED_RETRIES):
            if answer == "garbled" and await probe(driver, self._note_echo) != "garbled":
                answer = "clear"
        if answer == "clear":
            # The next request must not be lost on a converter that is deaf after a reply.
            await asyncio.sleep(_SAFE_GAP_S)
        return answer

    def _note_echo(self) -> None:
        self._echoes = True

    def _note_garbled(self, place: str) -> None:
        self.garbled.append(place)
        self._say(f"Garbled answers from {place}.")

    async def _identify(self, names: Sequence[str], link: Link, keys: Table, place: str) -> None:
        for name in names:
            driver = self._driver(name, link, keys | {"gap_s": _SAFE_GAP_S}, patient=True)
            if known := await recognise(driver, tries=2):
                break
        else:
            self._note_garbled(place)
            return
        keys = {key: value for key, value in keys.items() if key in driver.keys} | dict(known.keys)
        keys |= await find_quirks(self._driver(name, link, keys, patient=True), may_reconnect=False)
        if self._kind == "serial" and self._parity != "N":
            keys["parity"] = self._parity
        quirks = describe(keys)
        evidence = f"{known.evidence} {quirks.capitalize()}." if quirks else known.evidence
        self.found.append(Found({"driver": name, "link": self._link} | keys, evidence))

    def _drivers(self, protocol: str | None) -> list[str]:
        return [name for name in _drivers_for(self._link) if driver_class(name).protocol == protocol]

    def _driver(self, name: str, link: Link, keys: Mapping[str, Any], *, patient: bool = False) -> Driver:
        """A new one for relay 1 and input 1, whose pauses replace those of the link."""
        family = driver_class(name)
        fields = family.settings_model.model_fields
        # A key without a default, such as a polarity, says what a reply means and not whether one comes.
        anything = {
            key: choices[0]
            for key, field in fields.items()
            if field.is_required() and (choices := get_args(field.annotation))
        }
        wait_s = max(self._timeout_s, _PATIENT_S if patient else 0)
        timeout_s = min(wait_s + _EXCHANGE_BITS / keys.get("baud", _USB_BAUD), 10)
        table = {**anything, **keys, "driver": name, "link": self._link, "timeout_s": timeout_s}
        link.gap_s = link.warm_up_s = 0
        settings = family.settings_model(**{key: value for key, value in table.items() if key in fields})
        return family(settings, link, family.relay_numbers[:1], family.input_numbers[:1])

    def _new_link(self, baud: int) -> contextlib.closing[Link]:
        timeout_s = max(self._timeout_s, _CONNECT_S)
        settings = SerialSettings(
            driver="", link=self._link, baud=baud, parity=self._parity, timeout_s=timeout_s
        )
        return contextlib.closing(Link(wire_to(settings)))


async def probe(driver: Driver, echoed: Callable[[], None] = lambda: None) -> Answer:
    """One read. `echoed` is called if the adapter hands the request back. Raises NothingSent."""
    sent = []

    def listen(direction: str, data: bytes) -> None:
        if direction == "sent":
            sent.append(data)

    driver.link.taps.append(listen)
    try:
        async with driver.link.turn(Priority.POLL):
            await driver.probe()
    except NoAnswer:
        heard = driver.link.heard
        if sent and sent[-1] in heard:
            echoed()
            heard = heard.replace(sent[-1], b"")
        return "garbled" if len(heard) > 4 else "none"
    except Rejected:
        pass
    finally:
        driver.link.taps.remove(listen)
    return "clear"


async def recognise(driver: Driver, *, tries: int) -> Recognised | None:
    for _ in range(tries):
        try:
            async with driver.link.turn(Priority.POLL):
                return await driver.recognise()
        except Rejected:
            break
        except NoAnswer:
            continue
    return None
