"""One reader at work: each code that it reports is judged, and becomes the event `presented`."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Callable
from functools import partial

from gateway.edge.core.credentials import Credential
from gateway.edge.core.presenting import Repeats
from gateway.edge.core.verdict import Verdict
from gateway.edge.entry.credentials import Credentials, Match
from gateway.edge.entry.guessing import Guessing
from gateway.edge.entry.presentation import MAX_AGE_S, TOO_LATE, Presentation, presented_claims
from gateway.edge.entry.refused_codes import RefusedCodes
from gateway.edge.events.recorder import Recorder
from gateway.edge.hardware.readers.base import Code, Listener, Reader
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import Alarm, Outcome, Reason, Via

# Codes are judged one at a time, with a pause, so that a flood leaves the processor and the disk to commands.
_PAUSE_S = 0.01
_MAX_WAITING = 40
_MAX_RUNNING = 64
# A loose plug must not fill the journal with alarms.
_OFFLINE_AFTER_S = 2.0

_FLOODED = Verdict.failed(Reason.BUSY, "the reader sends codes faster than they can be judged")
_BACKED_UP = Verdict.failed(Reason.BUSY, "too many codes are waiting for the journal or for a board")


class ReaderWorker:
    def __init__(
        self,
        name: str,
        reader: Reader,
        credentials: Credentials,
        guessing: Guessing,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self.name, self.reader = name, reader
        self.tried = asyncio.Event()
        self.taps: list[Callable[[Code], None]] = []  # each gets every code before it is judged
        self._credentials, self._guessing = credentials, guessing
        self._recorder, self._tasks = recorder, tasks
        self._time = asyncio.get_running_loop().time
        self._repeats = Repeats()
        self._refused = RefusedCodes(recorder, tasks)
        self._waiting: deque[Code] = deque()
        self._judging = False
        self._offline_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        await self.reader.run(Listener(self._take, self._set_online))

    def _take(self, code: Code) -> None:
        for tap in list(self.taps):
            tap(code)
        if self._repeats.is_repeat(_digest(code), code.at):
            return
        if len(self._waiting) >= _MAX_WAITING:
            # The newest code is the likeliest to have a person waiting behind it.
            dropped = self._waiting.popleft()
            self._repeats.forget(_digest(dropped))
            self._refused.report(presented_claims(self.name, Via(dropped.kind), None), _FLOODED)
        self._waiting.append(code)
        if not self._judging:
            self._judge_next()

    def _set_online(self, online: bool, _detail: str) -> None:
        self.tried.set()
        self._recorder.changed()
        if online:
            if self._offline_timer:
                self._offline_timer.cancel()
            self._offline_timer = None
            self._report_offline()
        elif not self._offline_timer:
            at = self._time() + _OFFLINE_AFTER_S
            self._offline_timer = self._tasks.call_at(at, self._report_offline)

    def _report_offline(self) -> None:
        reader = self.reader
        self._recorder.alarm(Alarm.READER_OFFLINE, not reader.online, reader=self.name, detail=reader.problem)

    def _judge_next(self) -> None:
        self._judging = bool(self._waiting)
        if self._judging:
            self._tasks.spawn(self._judge(self._waiting.popleft()))

    async def _judge(self, code: Code) -> None:
        try:
            credential, refusal = await self._match(code)
        except JournalError as error:
            credential, refusal = None, Verdict.failed(Reason.JOURNAL_UNAVAILABLE, str(error))
        self._tasks.call_at(self._time() + _PAUSE_S, self._judge_next)
        refuse = partial(self._refuse, Via(code.kind), credential)
        if refusal or not credential or len(self._credentials.running) >= _MAX_RUNNING:
            refuse(refusal or _BACKED_UP)
            return
        presentation = Presentation(
            self._credentials, self.name, credential, code.at, refuse=refuse, show=self.reader.show
        )
        await presentation.run()

    async def _match(self, code: Code) -> Match:
        via, doors = Via(code.kind), self.reader.settings.doors
        if self._time() - code.at > MAX_AGE_S:
            return Match(None, TOO_LATE)
        if via is Via.PASS:
            return self._credentials.match_pass(code.text, doors)
        if locked_out := await self._guessing.refusal(via):
            return Match(None, locked_out)
        match = await self._credentials.match_digits(via, code.text, doors)
        if match.credential is None:
            await self._guessing.note_unknown(via)
        return match

    def _refuse(self, via: Via, credential: Credential | None, verdict: Verdict) -> None:
        self.reader.show(Outcome.FAILED)
        self._refused.report(presented_claims(self.name, via, credential), verdict)


def _digest(code: Code) -> bytes:
    return hashlib.sha256(f"{code.kind} {code.text}".encode()).digest()
