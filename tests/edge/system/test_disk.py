"""Callers go on in the order of their work, or an earlier `resume` could undo a later `lockdown`."""

import asyncio
import threading

from gateway.edge.system import disk
from gateway.edge.system.disk import DiskThread


async def test_quick_work_does_not_overtake_work_that_has_just_ended(monkeypatch):
    thread, order = DiskThread(), []
    may_end, told = threading.Event(), threading.Event()
    loop = asyncio.get_running_loop()
    tell_loop = loop.call_soon_threadsafe
    monkeypatch.setattr(loop, "call_soon_threadsafe", lambda callback: (tell_loop(callback), told.set()))

    async def caller(name, work):
        await thread.run(work)
        order.append(name)

    tasks = [asyncio.create_task(caller("slow", may_end.wait))]
    for _ in range(3):
        await asyncio.sleep(0)
    monkeypatch.setattr(disk, "_BRIEF_WAIT_S", 5)
    # The second caller starts in the same pass of the loop in which the first one's work is delivered.
    loop.call_soon(lambda: tasks.append(asyncio.create_task(caller("quick", int))))
    may_end.set()
    told.wait()
    await tasks[0]
    await tasks[1]
    thread.close()
    assert order == ["slow", "quick"]
