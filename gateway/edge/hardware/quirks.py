"""Finding the settings that a cheap board may need: pauses, and the size of a read. Nothing is written."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from gateway.edge.hardware.board_settings import SerialSettings
from gateway.edge.hardware.boards.base import Channel, Driver
from gateway.edge.hardware.errors import BoardError
from gateway.edge.hardware.turns import Priority
from gateway.edge.hardware.wires import endpoint

Changes = dict[str, float]
# The pauses to try, shortest first.
PAUSES_S = {"gap_s": (0.02, 0.05, 0.1), "warm_up_s": (0.5, 1.5, 2.5)}
_QUIRKS = {
    "gap_s": "misses a request that comes straight after a reply",
    "warm_up_s": "ignores requests for a moment after each connection",
    "coil_count": "answers only a read of all its coils",
    "input_count": "answers only a read of all its inputs",
}
_READS_IN_A_ROW = 3
# Bad wiring loses replies by chance. A quirk shows every time.
_CONFIRMATIONS = 2


def describe(keys: Collection[str]) -> str:
    """The quirks that these keys of a board cope with, in words. Empty if there are none."""
    quirks = ", and ".join(quirk for key, quirk in _QUIRKS.items() if key in keys)
    return quirks and f"it {quirks}"


async def find_quirks(driver: Driver, *, may_reconnect: bool = True) -> Changes:
    """The keys to add so that the board answers. Empty if it needs none, or if none helps.

    The board's own driver makes the reads, because only it knows which replies may be late.
    `may_reconnect` allows tries that close the link and then keep it silent for seconds.
    """
    if not isinstance(driver.settings, SerialSettings):
        return {}
    channels = driver.channels
    if not channels or await _answers(driver, channels, {}):
        return {}
    present = {"gap_s": driver.link.gap_s}
    changes, readable = await _widest_search(driver, channels, present)
    if not readable and may_reconnect and endpoint(driver.settings.link).kind != "serial":
        present["warm_up_s"] = driver.link.warm_up_s
        changes, readable = await _widest_search(driver, channels, present)
    if not readable:
        return {}
    for key, seconds in present.items():
        for pause_s in (seconds, *(each for each in PAUSES_S[key][:-1] if each > seconds)):
            if await _answers(driver, readable, changes | {key: pause_s}):
                changes[key] = pause_s
                break
    needed = {key: value for key, value in changes.items() if value != present.get(key)}
    for _ in range(_CONFIRMATIONS if needed else 0):
        if await _answers(driver, readable, present) or not await _answers(driver, readable, changes):
            return {}
    return needed


async def _widest_search(
    driver: Driver, channels: Sequence[Channel], pauses: Changes
) -> tuple[Changes, list[Channel]]:
    """With the longest pauses, try each size of read. Returns what worked, and for which channels."""
    changes: Changes = {key: max(seconds, PAUSES_S[key][-1]) for key, seconds in pauses.items()}
    readable: list[Channel] = []
    for channel in channels:
        reads = [{}, *driver.other_reads(channel)]
        # After a warm-up each try takes seconds.
        for read in reads[:2] if "warm_up_s" in pauses else reads:
            if await _answers(driver, [channel], {**changes, **read}):
                changes |= read
                readable.append(channel)
                break
        if not readable:
            break
    return changes, readable


async def _answers(driver: Driver, channels: Sequence[Channel], changes: Changes) -> bool:
    """Whether the board answers several reads in a row, with these settings."""
    link = driver.link
    try:
        while True:
            async with link.turn(Priority.POLL):
                # The board may still be deaf after its last reply. An opening goes ahead of this wait.
                if not await link.turns.stay_silent(PAUSES_S["gap_s"][-1]):
                    continue
                with _using(driver, changes):
                    if "warm_up_s" in changes:
                        link.close()
                    for channel in [*channels] * _READS_IN_A_ROW:
                        await driver.read(driver.inputs[0] if driver.latches else channel)
                return True
    except BoardError:
        return False


@contextlib.contextmanager
def _using(driver: Driver, changes: Changes) -> Iterator[None]:
    """Call with the link's turn, so that nobody else meets these settings."""
    link = driver.link
    usual = driver.settings, link.gap_s, link.warm_up_s
    driver.settings = driver.settings.model_copy(update=changes)
    link.gap_s, link.warm_up_s = changes.get("gap_s", link.gap_s), changes.get("warm_up_s", link.warm_up_s)
    try:
        yield
    finally:
        driver.settings, link.gap_s, link.warm_up_s = usual
