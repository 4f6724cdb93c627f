import asyncio
import os

import pytest

from gateway.edge.hardware.polling_loop import NEVER, add_reader, new_loop, new_timer


@pytest.mark.parametrize("loop_factory", [new_loop, asyncio.new_event_loop])
@pytest.mark.parametrize("busy", [False, True])
def test_timers_and_readers_run_and_can_wake_a_task(loop_factory, busy):
    async def play():
        loop, (out, into), fired = asyncio.get_running_loop(), os.pipe(), []
        heard = loop.create_future()
        add_reader(out, lambda: heard.set_result(os.read(out, 9)))
        moved = new_timer(lambda now: (fired.append(now), os.write(into, b"moved")))
        cancelled = new_timer(lambda _: os.write(into, b"cancelled"))
        moved.at = cancelled.at = loop.time()
        due_at = moved.at = loop.time() + 0.005
        cancelled.at = NEVER
        while busy and not heard.done():  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert await heard == b"moved"
        assert [at >= due_at for at in fired] == [True]
        loop.remove_reader(out)
        os.close(out)
        os.close(into)

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(play())


@pytest.fixture
def ready_pipes():
    """Two descriptors with a byte waiting in each."""
    pipes = [os.pipe(), os.pipe()]
    for _, into in pipes:
        os.write(into, b"x")
    yield [out for out, _ in pipes]
    for pipe in pipes:
        for descriptor in pipe:
            os.close(descriptor)


@pytest.mark.parametrize("loop_factory", [new_loop, asyncio.new_event_loop])
@pytest.mark.parametrize("busy", [False, True])
def test_replies_that_came_during_a_stall_are_read_before_their_timeout(loop_factory, busy, ready_pipes):
    async def play():
        loop, heard = asyncio.get_running_loop(), []
        heard_in_time = loop.create_future()
        for out in ready_pipes:
            add_reader(out, lambda out=out: heard.append(os.read(out, 1)))
        new_timer(lambda _: heard_in_time.set_result(len(heard))).at = loop.time()
        if busy:
            await asyncio.sleep(0)
        assert await heard_in_time == 2

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(play())


@pytest.mark.parametrize("wire", [False, True])
def test_a_descriptor_that_is_always_ready_does_not_hold_up_a_timer(wire, ready_pipes):
    async def play():
        loop, reads = asyncio.get_running_loop(), []
        ended = loop.create_future()

        def end(why):
            if not ended.done():
                ended.set_result(why)

        def readable():
            reads.append(loop.call_later(60, int))
            if len(reads) > 100:
                end("starved")

        (add_reader if wire else loop.add_reader)(ready_pipes[0], readable)
        new_timer(lambda _: end("timer")).at = loop.time()
        assert await ended == "timer"

    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(play())
