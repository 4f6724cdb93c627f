"""A driver on a simulated board: over a real link, or in memory on a clock that skips every wait."""

import asyncio
import contextlib
import errno
import inspect
import selectors

from firmware_sim import Site
from gateway.edge.hardware.boards import driver_class
from gateway.edge.hardware.link import Link
from gateway.edge.hardware.turns import Priority
from tests.support import fake_gpiod

TIMEOUT_S = 0.3
LATENCY_S = 0.01
PLACES = {"serial": "/dev/simulated", "tcp": "tcp://127.0.0.1", "rtu+tcp": "rtu+tcp://127.0.0.1"}


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(loop):  # noqa: N805
        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is waiting, and for nothing"
                loop.now += timeout
                return []

        loop.now = 0.0
        super().__init__(Selector())

    def time(self):
        return self.now


class MemoryWire:
    """Late bytes reach whoever is connected by then, as they do through a serial server."""

    def __init__(self, bus, kind):
        self.gap_s, self.queues = (0.004, False) if kind == "serial" else (0, True)
        self._bus, self._framing = bus, "mbap" if kind == "tcp" else "rtu"
        self._receive = None

    async def open(self, receive, lost):
        self._connection, self._receive, self._lost = self._bus.connect(self._framing), receive, lost

    def write(self, data):
        if self._receive is None:
            raise OSError(errno.EIO, "closed")
        for delay_s, chunk in self._connection.receive(data):
            self.deliver(chunk, delay_s)
            if self._connection.hanging_up:
                asyncio.get_running_loop().call_later(
                    delay_s + self._bus.hang_up_s, self.hang_up, self._connection
                )

    def hang_up(self, connection):
        if self._receive and connection is self._connection:
            self._lost()

    def deliver(self, data, delay_s=0):
        asyncio.get_running_loop().call_later(delay_s, lambda: self._receive and self._receive(data))

    def close(self):
        self._receive = None


class Rig:
    def __init__(self, case, site, relays, inputs, size=None, **options):
        options |= {"relays": size, "inputs": size} if size else {}
        self.case, self.site = case, site
        self.bus = site.add_bus("bus")
        self.board = self.bus.add_board("main", case.driver, **{**case.options, **options})
        self.relays, self.inputs = relays, inputs if case.has_inputs else ()
        self.sent = []

    def use_kernel(self, folder, monkeypatch):
        self.kernel = fake_gpiod.Kernel(self.bus, self.board, folder)
        fake_gpiod.install(self.kernel, monkeypatch.setattr)

    def connect(self, place, link=None, **settings):
        family = driver_class(self.case.driver)
        settings = family.settings_model(
            **{"driver": self.case.driver, "link": place, **self.case.settings, **settings}
        )
        family.check(settings)
        self.link = link or family.new_link(settings)
        self.link.taps.append(lambda direction, data: direction == "sent" and self.sent.append(data))
        self.driver = family(settings, self.link, self.relays, self.inputs)

    async def call(self, method, *arguments, priority=Priority.POLL):
        async with self.link.turn(priority):
            return await getattr(self.driver, method)(*arguments)

    async def levels(self, method="read_relays"):
        """Asks again while the reply is in doubt."""
        for _ in range(40):
            if sample := await self.call(method):
                return dict(sample.levels)
        raise AssertionError("no reading is ever trusted")

    def heard(self):
        return [(request.relay, request.kind) for request in self.board.drain_requests()]


def in_memory(case, relays=(1,), inputs=(1,), seed=0, settings=None, **options):
    site = Site(clock=asyncio.get_running_loop().time, seed=seed)
    rig = Rig(case, site, relays, inputs, **{"latency_s": LATENCY_S, **options})
    rig.wire = MemoryWire(rig.bus, case.link)
    rig.connect(PLACES[case.link], Link(rig.wire), **{"timeout_s": TIMEOUT_S, **(settings or {})})
    return rig


def skipping_time(test):
    """Run an async test on the skipping clock."""

    def run(*arguments, **named):
        with contextlib.closing(asyncio.Runner(loop_factory=SkippingLoop)) as runner:
            runner.run(test(*arguments, **named))

    run.__name__, run.__doc__ = test.__name__, test.__doc__
    run.__signature__ = inspect.signature(test)
    return run
