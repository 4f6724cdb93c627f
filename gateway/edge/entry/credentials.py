"""Granting, revoking, finding the credential for a code, and recording each use."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gateway.edge.core.credentials import Credential
from gateway.edge.core.messages import Event
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.door import Door
from gateway.edge.entry.offline_clock import OfflineClock
from gateway.edge.events.recorder import Recorder
from gateway.edge.events.signer import MessageSigner
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.journal import JournalError
from gateway.edge.journal.uses import Uses
from gateway.edge.system.storage import Storage
from gateway.protocol.codes import Undecryptable, check_code, decrypt_code
from gateway.protocol.commands import InvalidClaims
from gateway.protocol.names import Alarm, EventName, Outcome, Reason, Via
from gateway.protocol.passes import read_pass, verify_pass
from gateway.protocol.tokens import Claims, TokenRejected

log = logging.getLogger(__name__)

_PRUNE_EVERY_S = 3600
_CHECK_KEY_EVERY_S = 10
_RETRY_S = 1.0
_ENDED = (Reason.EXPIRED, Reason.REVOKED, Reason.USED_UP)
_INTERRUPTED = Verdict.unknown(
    Reason.INTERRUPTED, "the gateway stopped after counting this use, and before its outcome"
)
_UNKNOWN = Verdict.failed(Reason.UNKNOWN_CREDENTIAL, "no grant has this code")
_WRONG_DOOR = Verdict.failed(Reason.WRONG_DOOR, "its door is not one of this reader's doors")


class Match(NamedTuple):
    """What a code turned out to be. Without a refusal, it has a credential that may go on to its door."""

    credential: Credential | None
    refusal: Verdict | None


class Credentials:
    """Its methods that wait for the disk raise JournalError."""

    def __init__(
        self,
        doors: Mapping[str, Door],
        trusted: TrustedKeys,
        clock: OfflineClock,
        signer: MessageSigner,
        storage: Storage,
        recorder: Recorder,
    ) -> None:
        self.doors = doors
        self.running: dict[str, Credential] = {}  # by the id of the use, until its event is stored
        self.revoked: set[str] = set()  # those of them that a revocation has stopped
        self.recovered = asyncio.Event()  # every use that the last process left open has its event
        self._uses, self._grants = Uses(storage.journal), Grants(storage.journal)
        self._trusted, self._clock, self._signer, self._storage = trusted, clock, signer, storage
        self._recorder = recorder
        # A use is committed straight after its match. This keeps a replacement from coming between the two.
        self._matching = asyncio.Lock()
        self._check_key_at = 0.0

    async def grant(self, grant: Credential, code: str | None, replaces: str | None) -> Verdict | None:
        """A use of the replaced grant that has begun still opens, so that its holder meets no gap."""
        try:
            digits = None if code is None else check_code(grant.via, decrypt_code(code, self._signer.enc_key))
        except Undecryptable as error:
            return Verdict.failed(Reason.UNDECRYPTABLE, str(error))
        except ValueError as error:
            return Verdict.failed(Reason.INVALID_COMMAND, str(error))
        time = self._clock.now()
        async with self._matching:
            refusal = await self._storage.call(
                self._grants.add, grant, digits, replaces, self._trusted.keys, time and time.at
            )
        if (Alarm.CODE_KEY_LOST, "") in self._recorder.alarms:
            self._check_key_at = 0.0
        return refusal

    async def revoke(self, credential: str, door: str | None) -> bool:
        """Once this returns, no pulse for the credential can reach a board. Returns whether it is a grant."""
        # The disk works in order. So a use is either stopped here, or committed after the revocation.
        doors = set()
        for use, each in self.running.items():
            if each.id == credential and door in (None, each.door):
                self.revoked.add(use)
                doors.add(each.door)
        matched = await self._storage.call(self._grants.revoke, credential, door, self._clock.date())
        for name in sorted(doors):
            await self.doors[name].wait_until_ended()
        return matched

    def refusal(self, credential: Credential) -> Verdict | None:
        """Why its key or the time forbids it at this moment."""
        return credential.key_refusal(self._trusted.keys) or credential.time_refusal(self._clock.now())

    def match_pass(self, token: str, doors: Sequence[str]) -> Match:
        try:
            claims, key = verify_pass(token.encode(), self._signer.gateway_id, self._trusted.keys)
            shown = Credential.from_pass(read_pass(claims), key)
        except TokenRejected as error:
            return Match(None, Verdict.failed(Reason.UNKNOWN_CREDENTIAL, error.detail))
        except InvalidClaims as error:
            return Match(None, Verdict.failed(Reason.INVALID_COMMAND, str(error)))
        return Match(shown, self.refusal(shown) if shown.door in doors else _WRONG_DOOR)

    async def match_digits(self, via: Via, digits: str, doors: Sequence[str]) -> Match:
        """Several grants can have one code. The first of the reader's doors that has a valid one opens."""
        async with self._matching:
            found = await self._storage.call(self._grants.find, via, digits)
        here = [Match(grant, spent or self.refusal(grant)) for grant, spent in found if grant.door in doors]
        if valid := [match.credential for match in here if match.credential and not match.refusal]:
            return Match(min(valid, key=lambda grant: doors.index(grant.door)), None)
        if here:
            # A grant that is still to come says more than one that has ended.
            return min(here, key=lambda match: bool(match.refusal and match.refusal.reason in _ENDED))
        return Match(found[0].grant, _WRONG_DOOR) if found else Match(None, _UNKNOWN)

    async def take(self, use: str, claims: Claims) -> Verdict | None:
        """Commit a running use, or return the refusal."""
        return await self._storage.call(self._uses.take, use, self.running[use], claims)

    async def finish(self, use: str, claims: Claims, verdict: Verdict) -> None:
        """Returns once the journal has taken the use's event."""
        more = {**claims, **verdict.claims()}
        door = more.pop("door")
        event = Event(stamp=self._signer.stamp(), event=EventName.PRESENTED, door=door, more=more)
        level = logging.INFO if verdict.outcome is Outcome.CONFIRMED else logging.WARNING
        log.log(
            level, "%s %s for %r at %r: %s", more["via"], more["credential"], door, more["reader"], verdict
        )
        while True:
            with contextlib.suppress(JournalError):
                await self._storage.call(self._uses.finish, use, event)
                return
            await asyncio.sleep(_RETRY_S)

    async def run(self) -> None:
        """Report unfinished uses, watch the codes' key, and forget what is two years old."""
        storage, loop = self._storage, asyncio.get_running_loop()
        prune_at = 0.0
        while True:
            with contextlib.suppress(JournalError):
                if not self.recovered.is_set():
                    await self._recover()
                    self.recovered.set()
                if loop.time() >= self._check_key_at:
                    self._check_key_at, time = loop.time() + _CHECK_KEY_EVERY_S, self._clock.now()
                    problem = await storage.call(self._grants.code_key.problem, time.at if time else 0)
                    self._recorder.alarm(Alarm.CODE_KEY_LOST, bool(problem), detail=problem)
                if loop.time() >= prune_at and (now := self._clock.date()):
                    more = await storage.call(self._uses.prune, now)
                    prune_at = loop.time() + (0 if more else _PRUNE_EVERY_S)
            await asyncio.sleep(1)

    async def _recover(self) -> None:
        # One that runs now may be in the list and finish before it arrives. A later one is not in it.
        ours = set(self.running)
        for name, claims in (await self._storage.call(self._uses.unfinished)).items():
            if name not in ours:
                # The lock may have released, so the use stays counted.
                await self.finish(name, claims, _INTERRUPTED)
