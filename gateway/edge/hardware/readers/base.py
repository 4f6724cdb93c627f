"""What every reader does: report codes and its own state, and come back after it was lost."""

import asyncio
import errno
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, NoReturn

from gateway.edge.hardware.readers.settings import ReaderSettings

CodeKind = Literal["pass", "pin", "card"]
RETRY_S = 0.5
# A reader's task runs at least every TICK_S. If it has not run for FROZEN_S, the service was frozen, and
# whoever presented a code in that time may have left.
TICK_S = 0.25
FROZEN_S = 1.0


@dataclass(frozen=True, slots=True)
class Code:
    kind: CodeKind
    text: str = field(repr=False)  # a pass's token, a PIN, or a card's number without leading zeros
    at: float  # the loop's time when its last byte came


class Listener(NamedTuple):
    """Called from the task that runs the reader. An error here ends that task."""

    code: Callable[[Code], None]
    online: Callable[[bool, str], None]  # once the state is known and at each change, with why it is offline


class FreezeCheck:
    """Each check covers all the time since the one before, so that no freeze can fall between two."""

    def __init__(self) -> None:
        self._time = asyncio.get_running_loop().time
        self.checked_at = self._time()

    def was_frozen(self) -> bool:
        before, self.checked_at = self.checked_at, self._time()
        return self.checked_at - before > FROZEN_S


class ReaderLost(Exception):
    """The message is for a technician: a cause and then, after a semicolon, any remedy."""


class ReaderBusy(ReaderLost):
    """Another program holds the device."""


class Reader(ABC):
    settings_model: ClassVar[type[ReaderSettings]]

    def __init__(self, settings: ReaderSettings) -> None:
        self.settings = settings
        self.online: bool | None = None  # None until it has been tried
        self.problem = ""
        self.ignored = 0  # how often it sent something that was not a code
        self.last_ignored: str | None = None  # why that was not a code; it never quotes what was sent

    async def run(self, listener: Listener) -> NoReturn:
        """Read until cancelled, and reconnect whenever the reader is lost."""
        while True:
            try:
                await self._read(listener)
            except ReaderLost as error:
                self._report(listener, False, str(error))
            finally:
                self.close()
            await asyncio.sleep(RETRY_S)

    def state(self) -> dict[str, object]:
        """For a technician. It holds no code."""
        return {
            "online": self.online,
            "problem": self.problem or None,
            "ignored": self.ignored,
            "last_ignored": self.last_ignored,
        }

    def show(self, outcome: str) -> None:  # noqa: B027
        """Signal `confirmed`, `failed` or `unknown` to the person at the door, if this reader can."""

    def leave_to_service(self) -> None:  # noqa: B027
        """The service has started meanwhile, so `close` must leave the device ready for it."""

    @abstractmethod
    def close(self) -> None:
        """Release the device. Cancelling `run` does this too."""

    @abstractmethod
    async def _read(self, listener: Listener) -> NoReturn:
        """Open the device and read it. Raises ReaderLost."""

    def _report(self, listener: Listener, online: bool, detail: str = "") -> None:
        if (self.online, self.problem) != (online, detail):
            self.online, self.problem = online, detail
            listener.online(online, detail)

    def _ignore(self, why: str) -> None:
        self.ignored += 1
        self.last_ignored = why


def cannot_open(link: str, error: OSError) -> ReaderLost:
    if error.errno == errno.EBUSY:
        return ReaderBusy(f"cannot open {link}: another program holds it; stop that program")
    causes = {
        errno.ENOENT: "there is no such device; check the cable and the path",
        errno.EACCES: "permission denied; add the user to the device's group, dialout or input",
    }
    return ReaderLost(f"cannot open {link}: {causes.get(error.errno or 0) or error.strerror or error}")
