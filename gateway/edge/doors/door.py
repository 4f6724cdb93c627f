"""One door at work: the one path to its lock, and the readings that go to its checks and its supervisor."""

import asyncio
import dataclasses
import math
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from gateway.edge.config.doors import DoorSettings
from gateway.edge.core.policy import IN_LOCKDOWN, DoorPolicy
from gateway.edge.core.readback import ReadbackCheck
from gateway.edge.core.relay import HOLDING_REASONS, ReleaseReason, first_pulse_s
from gateway.edge.core.samples import Sample, Sensor
from gateway.edge.core.signals import READ_AGAIN_S
from gateway.edge.core.supervisor import Supervisor
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.board import JUST_READ_S, Board, ReadKind
from gateway.edge.doors.exit_press import ExitPress
from gateway.edge.doors.inputs import DoorInputs
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.doors.mode import DoorMode
from gateway.edge.doors.relay_writer import RelayWriter
from gateway.edge.doors.request import AnyRequest, ReleaseRequest
from gateway.edge.doors.rules import rules_for
from gateway.edge.events.recorder import Recorder
from gateway.edge.hardware.boards.base import Channel
from gateway.edge.system.tasks import Tasks
from gateway.protocol.names import ModeReason, Outcome, Reason

T = TypeVar("T")

_TICK_S = 0.25
_WATCH_S = 0.1
# Most locks move within the first half second, and someone is waiting for the answer.
_FAST_READ_S, _FAST_READ_FOR_S = 0.01, 0.5
# Events and timers wait this long after a verdict, so that they do not compete with the answer.
_AFTER_ANSWER_S = 0.005
# The board's settings may explain a failure, but the answer does not wait long for them.
_INSPECT_S = 0.2
# A pulse that is ended before it has been judged gets this long beyond the lock's travel.
_READBACK_S = 0.25

_STOPPING = Verdict.failed(Reason.BUSY, "the gateway is stopping")
_HOLD_RESUMED = Verdict.failed(Reason.EXPIRED, "a resume ended this hold before it began")
_CANNOT_HOLD = Verdict.failed(Reason.NOT_PERMITTED, "a locker's latch cannot be held open; use open")


class Door:
    def __init__(
        self,
        name: str,
        settings: DoorSettings,
        witness: Sensor | None,
        boards: Mapping[str, Board],
        lockdown: Lockdown,
        recorder: Recorder,
        tasks: Tasks,
    ) -> None:
        self.name = name
        self.settings = settings
        self._witness = witness
        self.board = boards[settings.board]
        self.read_within_s: float | None = None
        self._lockdown, self._recorder, self._tasks = lockdown, recorder, tasks
        self._loop = asyncio.get_running_loop()
        self._policy = DoorPolicy()
        self._writer = RelayWriter(self.board, settings.relay, tasks, self)
        self._inputs = DoorInputs(settings, boards)
        self._latch = self.board.driver.latches
        self.relay = self._writer.relay
        self.boards = [board for board, _ in self._inputs.readbacks]
        self.supervisor = Supervisor(rules_for(settings, latch=self._latch), self.relay)
        self.mode = DoorMode(name, self.relay, lockdown, recorder)
        self._unwritten: list[AnyRequest] = []
        self._checks: dict[AnyRequest, ReadbackCheck] = {}
        self._ending: set[ReleaseReason] = set()  # as soon as their pulses have been judged
        self._ending_at = 0.0
        self._shown: tuple[object, ...] = ()
        self._timer: asyncio.TimerHandle | None = None
        for board, kind in [(self.board, Channel.RELAYS), *self._inputs.reads]:
            board.watchers[kind].append(self)

    async def release(self, request: ReleaseRequest[T]) -> T:
        """Admit, commit, write, read back, judge, commit. Never cancel it: a release must be judged."""
        source, turns = request.source, self.board.driver.link.turns
        # From now until the write, the link is kept free for the request, and a resume can withdraw it.
        request.admitted_at = self._loop.time()
        self._unwritten.append(request)
        turns.expect_write(request.admitted_at)
        try:
            if (answer := await source.commit(self.admit(request))) is not None:
                return answer
            verdict = await self.write(request)
        finally:
            self._unwritten.remove(request)
            turns.write_arrived(self._loop.time())
        if verdict is None:
            source.end_stage("write")
            await self.read_back(request)
            verdict = await self.judge(request)
            source.end_stage("readback")
        return await source.finish(verdict)

    def admit(self, request: AnyRequest) -> Verdict | None:
        if self._latch and request.reason is ReleaseReason.HOLD:
            return _CANNOT_HOLD
        return self._policy_refusal(request) or (
            _STOPPING if self._tasks.stopping else request.source.refusal()
        )

    async def write(self, request: AnyRequest) -> Verdict | None:
        """Returns the refusal if nothing was sent."""
        if request.reason is not ReleaseReason.EXIT:
            # Other requests were admitted during the commit.
            if refusal := self._policy_refusal(request):
                return refusal
            self._policy.count_opening(self._loop.time())
        return await self._writer.write(request)

    async def read_back(self, request: AnyRequest) -> None:
        """Returns once the readings have decided, or their time is over."""
        board, kind = self._inputs.readbacks[0]
        if request.check and not request.decided.done():
            await board.read_if_free(kind, request.check.gives_up_at, self, self._inputs.first_inputs)
        if not request.decided.done():
            self._read_soon()
            await request.decided

    async def judge(self, request: AnyRequest) -> Verdict:
        """What the readings showed, and for a failure the cause that the board itself gives."""
        verdict = request.decided.result()
        if verdict.reason is Reason.RELAY_DID_NOT_SWITCH:
            await asyncio.wait([self._tasks.spawn(self.board.inspect())], timeout=_INSPECT_S)
        cause = request.rejection or self.board.problems.get(self.settings.relay)
        if cause and verdict.outcome is not Outcome.CONFIRMED:
            return dataclasses.replace(verdict, detail=f"{verdict.detail}; {cause}")
        return verdict

    # Ending releases.

    def end_for_lockdown(self, command_id: str) -> None:
        """Someone who is leaving keeps the exit button's pulse."""
        self._end(set(ReleaseReason) - {ReleaseReason.EXIT}, ModeReason.LOCKDOWN, command_id)

    def end_holds(self, command_id: str, admitted_before: float) -> None:
        for request in self._unwritten:
            if request.reason is ReleaseReason.HOLD and request.admitted_at <= admitted_before:
                request.withdrawn = _HOLD_RESUMED
        self._end({ReleaseReason.HOLD}, ModeReason.RESUME, command_id)

    def end_schedule(self, why: ModeReason, command_id: str | None) -> None:
        self._end({ReleaseReason.SCHEDULE}, why, command_id)

    def stop(self) -> None:
        self._end(set(ReleaseReason), ModeReason.STOPPING, None)

    async def wait_until_ended(self) -> None:
        """Returns once no pulse is on its way to the board, and what was told to end has ended."""
        await self._writer.no_pulse_in_flight.wait()
        if undecided := [each.decided for each in self._checks if each.reason in self._ending]:
            await asyncio.wait(undecided, timeout=max(0, self._ending_at - self._loop.time()))

    def status(self) -> dict[str, Any]:
        lock, contact = self._readings()
        return {
            "lock": "unknown" if lock is None else "released" if lock else "locked",
            "contact": "unknown" if contact is None else "open" if contact else "closed",
            "mode": self.mode.current.value,
        }

    def alarm_claims(self) -> dict[str, list[str]]:
        """For the outcome of a release: a sensor that is wrong can make a shut door look released."""
        return {"alarms": sorted(map(str, self.supervisor.alarms))} if self.supervisor.alarms else {}

    # Called by the boards and by the relay's writer.

    def observe(self, board: Board, kind: ReadKind, sample: Sample | None) -> None:
        if kind is not Channel.RELAYS:
            now = self._loop.time()
            for sensor, value in self._inputs.values(board, kind, sample):
                self._read_sensor(sensor, value, sample, now)
        elif sample:
            on = sample.levels[self.settings.relay]
            self.relay.read(on, sample)
            for check in self._checks.values():
                check.read_relay(on, sample)
        else:
            self.relay.on = None
        self._advance()

    def refusal(self, request: AnyRequest) -> Verdict | None:
        """Why a request may not act at this moment."""
        locked = request.reason is not ReleaseReason.EXIT and self.name in self._lockdown
        own = IN_LOCKDOWN if locked else _STOPPING if self._tasks.stopping else None
        return request.withdrawn or request.source.refusal() or own

    def sending(self, batch: list[AnyRequest], now: float) -> list[tuple[ReleaseReason, float]]:
        supervisor, pulses = self.supervisor, []
        supervisor.release_started(batch[-1].command_id, now)
        lock, contact = supervisor.signals[Sensor.LOCK], supervisor.signals[Sensor.CONTACT]
        # A door that opened before the write must not pass for one that opened because of it.
        closed = contact.latest is False and self._inputs.read_since(Sensor.CONTACT, now - JUST_READ_S)
        for request in batch:
            request.keeps_holding = request.reason in HOLDING_REASONS
            pulse_s = (
                first_pulse_s(request.seconds, self.settings.pulse_s)
                if request.keeps_holding
                else request.seconds
            )
            if self._latch:
                locked = lock.raw is False and self._inputs.read_since(
                    Sensor.LOCK, request.queued_at - JUST_READ_S
                )
            else:
                locked = lock.raw is False or supervisor.lock_moved
            self._checks[request] = request.check = ReadbackCheck(
                sent_at=now,
                pulse_s=pulse_s,
                reads_relay=self.relay.reads_back,
                sensors=self._inputs.sensors,
                witness=self._witness,
                lock_was_locked=locked,
                lock_was_released=lock.raw is True,
                contact_was_closed=closed,
                lock_travel_s=self.settings.lock_travel_s,
                someone_leaving=supervisor.someone_leaving(now),
                waited_s=now - request.queued_at,
            )
            self._ending.discard(request.reason)
            pulses.append((request.reason, pulse_s))
        self.read_within_s = _FAST_READ_S
        return pulses

    def written(self, batch: list[AnyRequest], answered: bool, now: float) -> None:
        for request in batch:
            self._checks[request].written(answered, now)
            if not self.relay.reads_back and Sensor.LOCK not in self._inputs.sensors:
                self._hold(request)  # there will be no confirmation to wait for
        if not batch:
            self._read_soon()

    def switched_off(self, delivered: bool, now: float) -> None:
        if delivered:
            for check in self._checks.values():
                check.switched_off(now)
        self._advance()

    def _policy_refusal(self, request: AnyRequest) -> Verdict | None:
        if request.reason is ReleaseReason.EXIT:
            return None
        return self._policy.refusal(
            self._loop.time(),
            lockdown=self.name in self._lockdown,
            per_minute=self.settings.max_opens_per_minute,
            waiting=self.board.waiting,
        )

    def _read_soon(self) -> None:
        for board, kind in self._inputs.readbacks:
            board.poll_now(kind)
        self._advance()

    def _read_sensor(self, sensor: Sensor, value: bool | None, sample: Sample | None, now: float) -> None:
        if sample and value is not None:
            for check in self._checks.values():
                check.read(sensor, value, sample)
        button = self.settings.exit_button
        if self.supervisor.read(sensor, value, now) and sensor is Sensor.EXIT and button and button.releases:
            press = ExitPress(self.name)
            request = ReleaseRequest(reason=ReleaseReason.EXIT, source=press, seconds=self.settings.pulse_s)
            self._tasks.spawn(self.release(request))

    def _readings(self) -> tuple[bool | None, bool | None]:
        signals = self.supervisor.signals
        lock = signals[Sensor.LOCK].latest if Sensor.LOCK in self._inputs.sensors else self.relay.on
        return lock, signals[Sensor.CONTACT].latest

    def _hold(self, request: AnyRequest) -> None:
        if request.keeps_holding and request.check:
            self.relay.hold(request.check.sent_at + request.seconds, request.reason)
            why = ModeReason.HOLD_OPEN if request.reason is ReleaseReason.HOLD else ModeReason.SCHEDULE
            self.mode.report(why, request.command_id)

    def _end(self, reasons: Collection[ReleaseReason], why: ModeReason, command_id: str | None) -> None:
        """A pulse that has just gone out runs until it is judged, or nobody could know its outcome."""
        until = self._loop.time()
        unjudged = {request: check for request, check in self._checks.items() if request.reason in reasons}
        if unjudged and not self._tasks.stopping:
            judged_in_s = min(self.settings.lock_travel_s, _FAST_READ_FOR_S) + _READBACK_S
            until = max(until, *(check.sent_at + judged_in_s for check in unjudged.values()))
        for request, check in unjudged.items():
            request.keeps_holding = False
            check.cut_short(until)
        self._ending_at = max(self._ending_at, until)
        self._ending.update(reasons)
        self.relay.end_by(until, reasons)
        self.mode.report(why, command_id)
        self._advance()

    def _advance(self) -> None:
        now = self._loop.time()
        answered = self._decide(now)
        if self._ending:
            judged = self._ending.difference(request.reason for request in self._checks)
            self._ending -= judged
            self.relay.end_by(now, judged)
        if self.relay.advance(now):
            # The first off goes out at once, even to a board that seems absent.
            self._tasks.spawn(self._writer.send_off_if_due())
            self.board.poll_now()
        if answered:
            self._look_again_at(now + _AFTER_ANSWER_S)
        else:
            self._writer.renew_if_due(now)
            self._report(now)
            self._plan(now)

    def _decide(self, now: float) -> bool:
        """Returns whether any check has reached its verdict."""
        count = len(self._checks)
        for request, check in list(self._checks.items()):
            if request.written.done() and (verdict := check.verdict(now)):
                del self._checks[request]
                if verdict.outcome is Outcome.CONFIRMED:
                    self._hold(request)
                if not request.decided.done():
                    request.decided.set_result(verdict)
        return len(self._checks) < count

    def _report(self, now: float) -> None:
        self.supervisor.unreadable = self._inputs.unreadable()
        for notice in self.supervisor.advance(now):
            self._recorder.event(
                notice.event,
                door=self.name,
                command_id=notice.command_id,
                active=notice.active,
                detail=notice.detail,
            )
        self.mode.report_end_of_hold()
        if (shown := self._readings()) != self._shown:
            self._shown = shown
            self._recorder.changed()

    def _plan(self, now: float) -> None:
        """Decide how soon to be read again, and to look again without a read."""
        busy = bool(self._checks) or self.relay.owes_off or self.supervisor.busy(now)
        # Each latch takes a read of its own, so one that only stands open waits for its turn.
        waits_s = [_WATCH_S] if busy and not self._latch else []
        waits_s += (READ_AGAIN_S for each in self.supervisor.signals.values() if each.settling)
        for check in self._checks.values():
            waits_s.append(
                _FAST_READ_S if now < check.sent_at + _FAST_READ_FOR_S else min(_WATCH_S, check.pulse_s / 10)
            )
        self.read_within_s = min(waits_s, default=None)

        # The millisecond keeps a timer from firing a rounding error early, for ever.
        next_change_at = min(
            [self.relay.next_change(now), *(each.gives_up_at for each in self._checks.values())]
        )
        self._look_again_at(min(max(next_change_at, now) + 1e-3, now + _TICK_S if busy else math.inf))

    def _look_again_at(self, when: float) -> None:
        if when < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = self._tasks.call_at(when, self._tick)

    def _tick(self) -> None:
        self._timer = None
        self._advance()
        if self.read_within_s is not None:
            for board in self.boards:
                board.plan_poll()
