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
