"""What every driver offers."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from enum import StrEnum
from typing import ClassVar, NamedTuple

from gateway.edge.core.relay import Timer
from gateway.edge.core.samples import Sample
from gateway.edge.hardware.board_settings import BoardSettings, SerialSettings
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.wires import endpoint, wire_to

Read = Callable[[], Awaitable[Sample | None]]


class Channel(StrEnum):
    RELAYS = "relays"
    INPUTS = "inputs"


class Recognised(NamedTuple):
    evidence: str  # in whole sentences
    keys: Mapping[str, str | int] = {}  # for the board's table


class Driver(ABC):
    """One board.

    The caller holds the link's turn around each method. A write sends its frame once, before its first
    await, and never retries. A read goes through `Link.read`. Both raise BoardError.
    """

    relay_numbers: ClassVar[range]
    input_numbers: ClassVar[range] = range(0)
    units: ClassVar[range] = range(0)  # the values of `unit`, for boards that can share a link
    protocol: ClassVar[str | None] = None  # boards can share a link if they have the same one
    shared_pins: ClassVar[bool] = False  # whether relay n and input n are the same pin
    # Locker boards: relay n unlocks latch n, and input n is that latch. There is nothing to switch off.
    latches: ClassVar[bool] = False
    generic: ClassVar[bool] = False  # whether `scan` names it only when no other driver knows the board
    timer: ClassVar[Timer | None] = None
    reads_relays = True
    settings_model: ClassVar[type[BoardSettings]] = SerialSettings
    keys: ClassVar[frozenset[str]]  # every key of `settings_model`

    def __init_subclass__(cls) -> None:
        cls.keys = frozenset(cls.settings_model.model_fields)

    def __init__(
        self, settings: BoardSettings, link: Link, relays: Collection[int], inputs: Collection[int]
    ) -> None:
        self.settings = settings
        self.link = link
        self.relays = sorted(relays)
        self.inputs = sorted(inputs)
        if isinstance(settings, SerialSettings):
            link.gap_s = max(link.gap_s, settings.gap_s)
            link.warm_up_s = max(link.warm_up_s, settings.warm_up_s)
        self._set_up()

    def _set_up(self) -> None:  # noqa: B027
        """For what a family keeps between exchanges."""

    @classmethod
    def cut_wire_level(cls, settings: BoardSettings) -> bool | None:
        """What an input reads with its wire cut. None where that depends on the installer's resistors."""
        return False

    @classmethod
    def check(cls, settings: BoardSettings) -> None:
        """Raise ValueError("key: what to do") for settings that this family cannot work with."""
        endpoint(settings.link)

    @classmethod
    def check_numbers(cls, settings: BoardSettings, relays: Collection[int], inputs: Collection[int]) -> None:
        """Like `check`, for settings that do not fit the relays and inputs in use."""
        return

    @classmethod
    def address(cls, settings: BoardSettings) -> int | None:
        """What tells this board from others on its link. None if it needs the link to itself."""
        return getattr(settings, "unit", None)

    @classmethod
    def new_link(cls, settings: BoardSettings) -> Link:
        """A link that is not yet open."""
        assert isinstance(settings, SerialSettings)
        return Link(wire_to(settings))

    @property
    def channels(self) -> list[Channel]:
        """Those that are in use and can be read."""
        in_use = {Channel.RELAYS: self.relays and self.reads_relays, Channel.INPUTS: self.inputs}
        return [channel for channel in Channel if in_use[channel]]

    def repeats_its_reads(self, now: float) -> bool:
        """Whether the same reads would now send the same frames, and the same replies mean the same."""
        return False

    def shorter_read(self, inputs: Collection[int], now: float) -> Read | None:
        """A read that covers these inputs with fewer requests than `read_inputs`, if there is one now."""
        return None

    async def read(self, what: Channel | int) -> Sample | None:
        """All relays, all inputs, or the latch of that number."""
        if isinstance(what, int):
            return await self.read_latch(what)
        return await (self.read_relays() if what is Channel.RELAYS else self.read_inputs())

    @abstractmethod
    async def switch_on(self, relay: int, seconds: float) -> bool:
        """Switch on; for `seconds` if the board has a timer. Returns whether the board acknowledged it."""

    @abstractmethod
    async def switch_off(self, relay: int) -> bool:
        """Returns whether the board acknowledged it."""

    async def read_relays(self) -> Sample | None:
        """None if the reply might be a late one to an earlier request: ask again."""
        return None

    async def read_inputs(self) -> Sample | None:
        """Like `read_relays`. Called only where the family has `input_numbers`."""
        return None

    async def read_latch(self, number: int) -> Sample | None:
        """Like `read_inputs`, for one latch, which is True while open. Called only where `latches` is set."""
        return None

    async def inspect(self) -> dict[int, str]:
        """What is wrong with the board's own settings, in words, by relay. Only reads."""
        return {}

    # For `scan` and `doctor`. These only read.

    async def probe(self) -> None:
        """One read that every board of this family answers, whatever is wired to it."""
        await self.read_relays()

    async def recognise(self) -> Recognised | None:
        """Whether the board is of this family. `scan` treats a BoardError like None."""
        return None

    def other_reads(self, channel: Channel) -> Sequence[Mapping[str, int]]:
        """Settings to try, the likeliest first, if the board does not answer the usual read."""
        return ()
