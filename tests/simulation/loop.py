"""Virtual time, and an asyncio loop on it for each simulated process. Nothing here ever waits."""

import asyncio
import contextlib
import heapq
import itertools
from collections import deque

# Each callback takes this long. So no two share an instant, and a crash can fall between any two.
STEP_S = 2e-6


class Call:
    """What asyncio calls a handle."""

    __slots__ = ("_when", "arguments", "function", "loop")

    def __init__(self, loop, when, function, arguments):
        self.loop, self._when, self.function, self.arguments = loop, when, function, arguments

    def cancel(self):
        self.function = None

    def when(self):
        return self._when


class Time:
    def __init__(self):
        self.now = 0.0
        self.ready = deque()
        self._timers = []
        self._order = itertools.count()

    def at(self, when, function, *arguments, loop=None):
        call = Call(loop, when, function, arguments)
        heapq.heappush(self._timers, (when, next(self._order), call))
        return call

    def after(self, seconds, function, *arguments):
        return self.at(self.now + seconds, function, *arguments)

    def run(self, seconds, until=None):
        """Run what falls due in that time, or stop as soon as `until()` is true."""
        end, ready, timers = self.now + seconds, self.ready, self._timers
        outer = running = asyncio._get_running_loop()
        try:
            while not (until and until()) and self.now < end:
                while timers and timers[0][0] <= self.now:
                    ready.append(heapq.heappop(timers)[2])
                if not ready:
                    self.now = min(timers[0][0], end) if timers else end
                    continue
                call = ready.popleft()
                if call.function is None:
                    continue
                if (loop := call.loop) is not None:
                    if loop.held is not None:
                        loop.held.append(call)
                        continue
                    if loop is not running:
                        asyncio._set_running_loop(running := loop)
                self.now += STEP_S
                call.function(*call.arguments)
        finally:
            asyncio._set_running_loop(outer)


class Loop(asyncio.AbstractEventLoop):
    """Unlike asyncio's own, it lets an error in a callback end the run."""

    def __init__(self, time, errors):
        self.held = None  # the callbacks that fell due while the process was stopped
        self.dead = False
        self._time = time
        self._errors = errors
        self._tasks = {}

    def stall(self):
        if self.held is None:
            self.held = []

    def resume(self):
        if not self.dead and self.held is not None:
            self._time.ready.extendleft(reversed(self.held))
            self.held = None

    def kill(self):
        """Nothing of this process runs again."""
        self.dead, self.held = True, deque(maxlen=0)
        # The collector would run these `finally` blocks at a time of its own. They reach nothing now.
        for coroutine in list(self._tasks.values()):
            with contextlib.suppress(RuntimeError):
                coroutine.close()
        self._tasks.clear()

    def time(self):
        return self._time.now

    def call_soon(self, callback, *args, context=None):
        call = Call(self, 0, callback, args)
        self._time.ready.append(call)
        return call

    def call_at(self, when, callback, *args, context=None):
        return self._time.at(when, callback, *args, loop=self)

    def call_later(self, delay, callback, *args, context=None):
        return self._time.at(self._time.now + delay, callback, *args, loop=self)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        task = asyncio.Task(coro, loop=self, **options)
        self._tasks[task] = coro
        task.add_done_callback(self._tasks.pop)
        return task

    def call_exception_handler(self, context):
        if not self.dead:
            self._errors.append(context.get("exception") or RuntimeError(context["message"]))

    def get_debug(self):
        return False

    def is_running(self):
        return not self.dead

    def is_closed(self):
        return self.dead
