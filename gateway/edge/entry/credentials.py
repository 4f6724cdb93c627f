"""Granting, revoking, and finding the credential for a code."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gateway.edge.core.credentials import REVOKED, Credential
from gateway.edge.core.verdict import Verdict
from gateway.edge.entry.presentation import Presentation, report_interrupted
from gateway.edge.journal.grants import Grants
from gateway.edge.journal.journal import JournalError
from gateway.edge.journal.uses import Uses
from gateway.protocol.codes import Undecryptable, check_code, decrypt_code
from gateway.protocol.commands import InvalidClaims
from gateway.protocol.names import Reason, Via
from gateway.protocol.passes import read_pass, verify_pass
from gateway.protocol.tokens import TokenRejected

if TYPE_CHECKING:
    from gateway.edge.gateway import Gateway

_PRUNE_EVERY_S = 3600
_UNKNOWN = Verdict.failed(Reason.UNKNOWN_CREDENTIAL, "no grant has this code")
_WRONG_DOOR = Verdict.failed(Reason.WRONG_DOOR, "its door is not one of this reader's doors")


class Match(NamedTuple):
    """What a code turned out to be. Without a refusal, it has a credential that may go on to its door."""

    credential: Credential | None
    refusal: Verdict | None


class Credentials:
    """Its methods that wait for the disk raise JournalError."""

    def __init__(self, gateway: "Gateway") -> None:
        self.running: dict[str, Presentation] = {}  # by id, until the event is stored
        self.uses = Uses(gateway.journal)
        self._grants = Grants(gateway.journal)
        self._gateway = gateway
        self._clock = gateway.entry.clock
        self.recovered = asyncio.Event()  # every use that the last process left open has its event

    async def grant(self, grant: Credential, code: str) -> Verdict | None:
        try:
            digits = check_code(grant.via, decrypt_code(code, self._gateway.entry.enc_key))
        except Undecryptable as error:
            return Verdict.failed(Reason.UNDECRYPTABLE, str(error))
        except ValueError as error:
            return Verdict.failed(Reason.INVALID_COMMAND, str(error))
        time = self._clock.now()
        add = partial(self._grants.add, grant, digits, self._gateway.trusted.keys, time.at if time else None)
        return await self._gateway.storage.call(add)

    async def revoke(self, credential: str, door: str | None) -> None:
        """Once this returns, no pulse for the credential can reach a board."""
        # The disk works in order. So a use is either stopped here, or committed after the revocation.
        doors = set()
        for each in self.running.values():
            if each.credential.id == credential and door in (None, each.credential.door):
                each.withdrawn = REVOKED
                doors.add(each.credential.door)
        await self._gateway.storage.call(partial(self._grants.revoke, credential, door, self._clock.date()))
        for name in sorted(doors):
            await self._gateway.doors[name].wait_until_ended()

    def refusal(self, credential: Credential) -> Verdict | None:
        """Why its key or the time forbids it at this moment."""
        return credential.key_refusal(self._gateway.trusted.keys) or credential.time_refusal(
            self._clock.now()
        )

    def match_pass(self, token: str, doors: Sequence[str]) -> Match:
        gateway = self._gateway
        try:
            claims, key = verify_pass(token.encode(), gateway.signer.gateway_id, gateway.trusted.keys)
            shown = Credential.from_pass(read_pass(claims), key)
        except TokenRejected as error:
            return Match(None, Verdict.failed(Reason.UNKNOWN_CREDENTIAL, error.detail))
        except InvalidClaims as error:
            return Match(None, Verdict.failed(Reason.INVALID_COMMAND, str(error)))
        return Match(shown, self.refusal(shown) if shown.door in doors else _WRONG_DOOR)

    async def match_digits(self, via: Via, digits: str, doors: Sequence[str]) -> Match:
        """Several grants can have one code. The first of the reader's doors that has a valid one opens."""
        found = await self._gateway.storage.call(partial(self._grants.find, via, digits))
        here = [Match(grant, spent or self.refusal(grant)) for grant, spent in found if grant.door in doors]
        if valid := [match.credential for match in here if match.credential and not match.refusal]:
            return Match(min(valid, key=lambda grant: doors.index(grant.door)), None)
        if here:
            return here[0]
        return Match(found[0].grant, _WRONG_DOOR) if found else Match(None, _UNKNOWN)

    async def run(self) -> None:
        """Report what the last process left unfinished, and forget what is two years old."""
        storage, loop = self._gateway.storage, asyncio.get_running_loop()
        noted_epoch, prune_at = None, 0.0
        while True:
            with contextlib.suppress(JournalError):
                if not self.recovered.is_set():
                    await self._recover()
                    self.recovered.set()
                if storage.journal.span.lost and noted_epoch != (epoch := storage.journal.epoch):
                    await storage.call(self.uses.note_loss)
                    noted_epoch = epoch
                if loop.time() >= prune_at and (now := self._clock.date()):
                    more = await storage.call(partial(self.uses.prune, now))
                    prune_at = loop.time() + (0 if more else _PRUNE_EVERY_S)
            await asyncio.sleep(1)

    async def _recover(self) -> None:
        # One that runs now may be in the list and finish before it arrives. A later one is not in it.
        ours = set(self.running)
        for name, claims in (await self._gateway.storage.call(self.uses.unfinished)).items():
            if name not in ours:
                await report_interrupted(self._gateway, name, claims)
