"""Taking a token: the checks that every command passes, and then its action's handler."""

import asyncio
import contextlib
import secrets
from collections import OrderedDict
from collections.abc import Container, Mapping
from typing import Any

from gateway.edge.commands.action_table import ActionRow, Scope
from gateway.edge.commands.job import CONFLICT, LOCAL, Answer, CommandJob
from gateway.edge.commands.rejected_tokens import RejectedTokens
from gateway.edge.commands.results import Results
from gateway.edge.commands.without_journal import JOURNAL_TIMEOUT_S
from gateway.edge.core.freshness import CHALLENGE, Deadline, Nonces, judge_freshness, live_until
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.events.journal_health import JournalHealth
from gateway.edge.journal.journal import Entry, JournalError
from gateway.edge.system.clock import Clock
from gateway.edge.system.tasks import Tasks
from gateway.protocol.commands import Command, InvalidClaims
from gateway.protocol.key_sets import verify_command_or_key_set
from gateway.protocol.names import Action, Reason
from gateway.protocol.tokens import TokenRejected

MAX_IN_PROGRESS = 2048
MAX_WAITING_PER_ID = 256
_LOCAL_TEST_LIFETIME_S = 10
_READ_ONLY_LOOK_UP_S = 1.0
_REMEMBERED_IDS = 1024

_OVERLOADED = Verdict.unknown(Reason.JOURNAL_UNAVAILABLE, "too many tokens are waiting for the journal")
_UNKNOWN_DOOR = Verdict.failed(Reason.UNKNOWN_DOOR, "this gateway has no such door; status lists its doors")


class Dispatcher:
    def __init__(
        self,
        gateway_id: str,
        actions: Mapping[str, ActionRow[Any]],
        doors: Container[str],
        trusted: TrustedKeys,
        results: Results,
        rejected: RejectedTokens,
        clock: Clock,
        health: JournalHealth,
        tasks: Tasks,
    ) -> None:
        self.actions, self.rejected = actions, rejected
        self.in_progress = 0
        self.running: dict[str, CommandJob] = {}
        self._gateway_id, self._doors, self._trusted = gateway_id, doors, trusted
        self._results, self._clock, self._tasks = results, clock, tasks
        self._loop = asyncio.get_running_loop()
        self._health = health
        self._nonces = Nonces(secrets.token_bytes(32))
        self._next_tokens: dict[str, list[asyncio.Future[None]]] = {}  # by the running id that they wait for
        self._judged = OrderedDict[str, None]()  # ids of the actions that act without the journal

    def submit(self, data: bytes, via: str, *, retained: bool = False) -> asyncio.Task[Answer]:
        """Raises TokenRejected. Never cancel the task: a command must finish even if its sender leaves."""
        received_at = self._loop.time()
        try:
            command = verify_command_or_key_set(data, self._gateway_id, self._trusted.keys)
        except TokenRejected as rejection:
            self.rejected.note(rejection)
            raise
        return self.start(command, via, retained, received_at)

    def test(self, door: str) -> asyncio.Task[Answer]:
        """A technician's pulse. It needs no signature, but is journalled and obeys the door's policy."""
        name = f"local-test-{secrets.token_hex(8)}"
        command = Command(id=name, action=Action.OPEN.value, door=door, sub="local-test")
        return self.start(command, LOCAL, False, self._loop.time())

    def start(self, command: Command, via: str, retained: bool, received_at: float) -> asyncio.Task[Answer]:
        key_id = command.key.kid if command.key else None
        entry = Entry(command.id, *command.subject, key_id, via, live_until(command), self._clock.wall())
        if (row := self.actions.get(command.action or "")) and row.echoed:
            entry = entry._replace(echoed_name=row.echoed, echoed_value=command.id_or_integer(row.echoed))
        job = CommandJob(
            command, entry, self._results, self._clock, retained=retained, received_at=received_at
        )
        job.end_stage("verify")
        self.in_progress += 1
        return self._tasks.spawn(self._one_token_of_an_id_at_a_time(job, row))

    async def _one_token_of_an_id_at_a_time(self, job: CommandJob, row: ActionRow[Any] | None) -> Answer:
        """The next token of the id then finds the stored result."""
        name = job.command.id
        # Openings that wait for a hung disk must leave room for a lockdown.
        limit = MAX_IN_PROGRESS + (MAX_WAITING_PER_ID if row and row.acts_without_journal else 0)
        try:
            while earlier := self.running.get(name):
                if earlier.accepted and earlier.entry.subject != job.entry.subject:
                    return job.answer(CONFLICT)
                waiting = self._next_tokens.setdefault(name, [])
                if len(waiting) >= MAX_WAITING_PER_ID or self.in_progress > limit:
                    return job.answer(_OVERLOADED)
                waiting.append(self._loop.create_future())
                await waiting[-1]
            if self.in_progress > limit:
                return job.answer(_OVERLOADED)
            self.running[name] = job
            try:
                return await self._run(job, row)
            except JournalError as error:
                return job.answer(Verdict.unknown(Reason.JOURNAL_UNAVAILABLE, str(error)))
            finally:
                del self.running[name]
                for token in self._next_tokens.pop(name, ()):
                    if not token.done():
                        token.set_result(None)
        finally:
            self.in_progress -= 1

    async def _run(self, job: CommandJob, row: ActionRow[Any] | None) -> Answer:
        is_key_set = job.command.is_key_set
        stored = (row is None or row.stored) and not is_key_set
        if not stored and not is_key_set and await self._id_is_taken(job, _READ_ONLY_LOOK_UP_S):
            return job.answer(CONFLICT)
        if stored and (unstored := self._results.waiting.get(job.command.id)):
            await self._results.store_late(unstored[0])

        if row and stored and not row.acts_without_journal and await self._needs_the_clouds_time(job):
            return self._challenge(job)
        admitted = self._admit(job, row)
        if admitted is CHALLENGE:
            if row and row.acts_without_journal:
                # Without its nonce the command could never act, so the challenge does not depend on the disk.
                stored = await self._id_is_taken(job, JOURNAL_TIMEOUT_S)
            known = await job.look_up() if stored else None
            return known or self._challenge(job)
        if row and row.acts_without_journal and not job.retained:
            self._remember(job)
        if isinstance(admitted, Verdict):
            return await job.refuse(admitted) if stored else job.answer(admitted)
        assert row is not None
        return await row.handle(job, admitted)

    def _challenge(self, job: CommandJob) -> Answer:
        return job.answer(CHALLENGE, nonce=self._nonces.issue(job.command.id, self._loop.time()))

    async def _needs_the_clouds_time(self, job: CommandJob) -> bool:
        """While the clock disputes the journal's date, a fresh answer to a challenge shows which is right."""
        if (disputed_at := self._health.disputed_at) is None or job.entry.via == LOCAL:
            return False
        command, now = job.command, self._clock.now()
        if not now.trusted or isinstance(judge_freshness(command, now, self._nonces), Verdict):
            return False
        challenged_at = self._nonces.issued_at(command.id, command.nonce or "")
        if challenged_at is None or challenged_at < disputed_at:
            return not await self._id_is_taken(job, JOURNAL_TIMEOUT_S)
        await self._health.check(cloud_agrees=True)
        return False

    def _admit(self, job: CommandJob, row: ActionRow[Any] | None) -> Any:
        """The action's own claims, or a Verdict."""
        command, clock = job.command, self._clock
        now = clock.now()
        job.admitted_at = now.monotonic
        if command.is_key_set:
            job.deadline = None
        elif job.entry.via == LOCAL:
            job.deadline = Deadline(now.monotonic + _LOCAL_TEST_LIFETIME_S, None)
        elif isinstance(fresh := judge_freshness(command, now, self._nonces), Verdict):
            return fresh
        else:
            job.deadline = fresh
            if not now.trusted:
                clock.note_cloud_time(command.issued_at or 0)

        if command.flaw or row is None:
            flaw = command.flaw or f"action must be one of: {', '.join(self.actions)}"
            return Verdict.failed(Reason.INVALID_COMMAND, flaw)
        door = None if row.scope is Scope.GATEWAY else command.door
        try:
            if door is None and row.scope is Scope.DOOR:
                raise InvalidClaims(f"{command.action} needs a door")
            claims = row.read_claims(command)
        except InvalidClaims as error:
            return Verdict.failed(Reason.INVALID_COMMAND, str(error))
        if command.key and (why := command.key.refusal(command.action or "", door)):
            return Verdict.failed(Reason.NOT_PERMITTED, why)
        return _UNKNOWN_DOOR if door is not None and door not in self._doors else claims

    async def _id_is_taken(self, job: CommandJob, patience_s: float) -> bool:
        """False if the journal cannot say in time."""
        storage = self._results.storage
        with contextlib.suppress(JournalError, TimeoutError):
            async with asyncio.timeout(patience_s):
                return bool(await storage.call(storage.journal.look_up, job.command.id, lambda _: None))
        return False

    def _remember(self, job: CommandJob) -> None:
        job.repeated = job.command.id in self._judged
        self._judged[job.command.id] = None
        if len(self._judged) > _REMEMBERED_IDS:
            self._judged.popitem(last=False)
