"""What a command waits for on a shared 9600-baud cable, read from the frames that the boards heard."""

import random
import time
from typing import NamedTuple

from tests.benchmarks.figures import Figure, spread_ms
from tests.benchmarks.latency import to_relay, to_result

# A result gives its time to the millisecond, and a frame is heard a moment after it is sent.
_TOLERANCE_S = 0.001


class Exchange(NamedTuple):
    began_at: float
    ended_at: float


def rs485(rig):
    store = rig.store(boards=4, doors=2, serial=True)
    exchanges = _tap(store.site.buses["board-1"])
    store.run_gateway()
    # Each board's first round also reads its settings.
    time.sleep(1)
    chance, timed = random.Random(0), []
    for _ in range(rig.plan.serial_commands):
        door = store.locked_door()
        time.sleep(chance.uniform(0.02, 0.12))
        timed.append(store.open(door))
    waits = [_waited_for(each, exchanges) for each in timed]
    yield Figure(
        "RS-485, 4 boards: most exchanges that a command waited for",
        max(waits),
        1,
        "",
        {
            "commands_by_exchanges": {count: waits.count(count) for count in sorted(set(waits))},
            "exchange_ms": spread_ms([each.ended_at - each.began_at for each in exchanges]),
            "to_relay_ms": spread_ms(map(to_relay, timed)),
            "to_result_ms": spread_ms(map(to_result, timed)),
        },
    )


def _waited_for(timed, exchanges):
    """The one in flight at the commit counts as one, even in the gap after it. So does each that followed."""
    stages = timed.result["timings_ms"]
    judged_at = timed.result["iat"] - time.time() + time.monotonic()
    committed_at = judged_at - (stages["total"] - stages["verify"] - stages["commit"]) / 1000
    began = [each.began_at for each in exchanges if each.began_at <= timed.relay_on_at][:-1]
    return 1 + sum(at > committed_at + _TOLERANCE_S for at in began)


def _tap(bus):
    """The list that every exchange is added to, from the next plugging-in."""
    exchanges, connect = [], bus.connect

    def tapped(*framing):
        connection = connect(*framing)
        receive = connection.receive

        def note(frame):
            began_at = time.monotonic()
            replies = receive(frame)
            exchanges.append(Exchange(began_at, began_at + max((delay for delay, _ in replies), default=0)))
            return replies

        connection.receive = note
        return connection

    bus.connect = tapped
    bus.unplug()
    bus.plug()
    return exchanges
