"""Readers on virtual time and on the simulator, and a listener that remembers."""

import asyncio
import contextlib

from firmware_sim import Simulator, Site
from gateway.edge.hardware.readers import new_reader, reader_class
from gateway.edge.hardware.readers.serial import SerialReader, SerialReaderSettings
from tests.simulation.loop import Loop, Time
from tests.support.waiting import until

PASS = "eyJhbGciOiJFUzI1NiJ9.eyJqdGkiOiJhLWJfYyJ9." + ("Ab-_09" * 15)[:86]
PIN = "04815162"


class Heard:
    def __init__(self):
        self.codes, self.states = [], []

    def code(self, code):
        self.codes.append((code.kind, code.text))

    def online(self, online, detail):
        self.states.append((online, detail))

    @property
    def is_online(self):
        return bool(self.states) and self.states[-1][0]


class Bench(Heard):
    """It is also the reader's wire."""

    def __init__(self, waiting=b"", reader=None, **keys):
        super().__init__()
        self.time, self.errors, self.plugged, self._waiting = Time(), [], True, waiting
        self.loop = Loop(self.time, self.errors)
        self.reader = reader or SerialReader(
            SerialReaderSettings(driver="serial", link="/r", doors=["d"], **keys), self
        )
        self._task = self.loop.create_task(self.reader.run(self))
        self.wait(0.2)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert not self._task.done(), self._task.exception()
        self._task.cancel()
        self.wait(0.1)

    async def open(self, receive, lost):
        if not self.plugged:
            raise FileNotFoundError(2, "No such file")
        self._receive, self._lost = receive, lost
        self.loop.call_later(0.01, receive, self._waiting)

    def close(self):
        pass

    def unplug(self):
        self.plugged = False
        self.loop.call_soon(self._lost)

    def wait(self, seconds):
        self.time.run(seconds)

    def send(self, data, then_s=0.3):
        self.loop.call_soon(self._receive, data.encode() if isinstance(data, str) else data)
        self.wait(then_s)

    def type(self, keys, gap_s=0.7):
        for key in keys:
            self.send(key, gap_s)


KEY = "5c0ffee15900d0123456789abcdef012"


def settings_for(driver, folder, **keys):
    if driver == "osdp" and keys.get("secure", True):
        if not (folder / "reader.key").exists():
            (folder / "reader.key").write_text(KEY + "\n")
        keys = {"key_file": "reader.key", **keys}
    table = {"driver": driver, "link": "reader", "doors": ["front"], **keys}
    return reader_class(driver).settings_model.model_validate(table, context={"folder": folder})


@contextlib.asynccontextmanager
async def reading(settings):
    """The gateway's reader, in real time."""
    heard = Heard()
    heard.reader = new_reader(settings)
    task = asyncio.create_task(heard.reader.run(heard))
    try:
        await until(lambda: heard.states or task.done())
        yield heard
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


@contextlib.contextmanager
def simulated(kind, folder, **options):
    site = Site()
    device = site.add_reader("entrance", kind, **options)
    with Simulator(site) as simulator:
        simulator.serve_reader(device, folder / "reader")
        yield device


def add_reader(store, name, kind="serial", options=(), **keys):
    """Gives a `Store` a reader at its front door. `options` are the device's, and `keys` the gateway's."""
    device = store.site.add_reader(name, kind, **dict(options))
    link = store.simulator.serve_reader(device, store.folder / f"{name}.link")
    store.tables[f"readers.{name}"] = {"driver": kind, "link": link, "doors": ["front"], **keys}
    store.write_config()
    return device
