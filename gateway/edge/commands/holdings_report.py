"""What the store holds: its digest for the status, and the report `holdings`.

A cloud asks for this report after every change, so it is made here and starts no second process.
"""

import asyncio
import contextlib

from gateway.edge.commands.report_requests import Page, ReportRequest
from gateway.edge.config.model import Config
from gateway.edge.core.trust import TrustedKeys
from gateway.edge.core.verdict import Verdict
from gateway.edge.doors.lockdown import Lockdown
from gateway.edge.doors.settings import Settings
from gateway.edge.entry.offline_entry import OfflineEntry
from gateway.edge.events.recorder import Recorder
from gateway.edge.journal import holdings
from gateway.edge.journal.journal import JournalError
from gateway.edge.system.storage import Storage
from gateway.protocol.holdings import BUCKETS, content_hash
from gateway.protocol.names import Reason, Via
from gateway.protocol.tokens import Claims

_BATCHES_AT_ONCE, _BETWEEN_BATCHES_S = 10, 0.02
_WIRING_CHARS = 24_000
_BAD_QUERY = Verdict.failed(
    Reason.INVALID_COMMAND,
    f"query: give nothing, sums, buckets (numbers below {BUCKETS}), schedule or wiring",
)


class HoldingsReport:
    def __init__(
        self,
        config: Config,
        wiring: str,
        trusted: TrustedKeys,
        lockdown: Lockdown,
        settings: Settings,
        entry: OfflineEntry,
        storage: Storage,
        recorder: Recorder,
    ) -> None:
        self._config, self._trusted, self._lockdown, self._settings = config, trusted, lockdown, settings
        self._entry, self._storage, self._recorder = entry, storage, recorder
        self._wiring, self._wiring_hash = wiring, content_hash(wiring) if wiring else None
        self._journal = storage.journal
        self._announced: str | None = None
        self._schedules: tuple[object, Claims] = (None, {})  # as stored, and their summary

    def digest(self) -> str:
        """It changes whenever the report's first page does."""
        journal, settings = self._journal, self._settings
        held = (
            journal.epoch,
            journal.holdings_sum,
            self.began_at(),
            self._trusted.version,
            self._wiring_hash,
        )
        more = (self._trusted.hash, settings.stored.version, settings.hash, self._schedule_summary())
        return content_hash(
            [*held, *more, {name: sorted(doors) for name, doors in self._lockdown.by_id.items()}]
        )

    def began_at(self) -> float | None:
        return None if self._journal.span.lost else self._journal.span.began_at

    async def keep_up(self) -> None:
        """Call it every second. It goes to the disk only while the sums are behind."""
        with contextlib.suppress(JournalError):
            for _ in range(_BATCHES_AT_ONCE):
                if self._journal.holdings_sum is not None:
                    break
                await self._storage.call(holdings.catch_up, self._journal)
                await asyncio.sleep(_BETWEEN_BATCHES_S)
        if (digest := self.digest()) != self._announced:
            self._announced = digest
            self._recorder.changed()

    async def page(self, request: ReportRequest) -> Page | Verdict:
        query = request.query
        try:
            if not query:
                await self._storage.call(holdings.read_total, self._journal)
                return self._summary()
            if query == {"sums": True}:
                return await self._storage.call(holdings.sums, self._journal)
            if query.keys() == {"schedule"} and isinstance(door := query["schedule"], str):
                stored = self._entry.stored_schedules().get(door)
                return {"hours": stored and stored.hours, "version": stored and stored.version, "next": None}
            if query.keys() == {"wiring"} and type(start := query["wiring"]) is int and start >= 0:
                end = start + _WIRING_CHARS
                following = {"wiring": end} if end < len(self._wiring) else None
                return {"text": self._wiring[start:end], "next": following}
            buckets, after = query.get("buckets"), query.get("after", "")
            if (
                query.keys() <= {"buckets", "after"}
                and isinstance(after, str)
                and after.isprintable()
                and isinstance(buckets, list)
                and all(type(each) is int and 0 <= each < BUCKETS for each in buckets)
            ):
                return await self._storage.call(holdings.page, self._journal, buckets, after)
        except JournalError as error:
            return Verdict.unknown(Reason.JOURNAL_UNAVAILABLE, str(error))
        return _BAD_QUERY

    def _summary(self) -> Page:
        journal, readers = self._journal, self._config.readers.values()
        reads = {
            via.value: sorted({door for each in readers if via in each.kinds() for door in each.doors})
            for via in Via
        }
        return {
            "digest": self.digest(),
            "epoch": journal.epoch,
            "seq": journal.last_seq,
            "began_at": self.began_at(),
            "sum": None if journal.holdings_sum is None else f"{journal.holdings_sum:x}",
            "lockdowns": {name: sorted(doors) for name, doors in self._lockdown.by_id.items()},
            "schedules": self._schedule_summary(),
            "config_version": self._settings.stored.version,
            "settings": self._settings.stored.settings,
            "keys_version": self._trusted.version,
            "keys": [key.to_jwk() for key in self._trusted.keys.values()],
            "doors": list(self._config.doors),
            "reads": reads,
            "wiring": self._wiring_hash,
            "next": None,
        }

    def _schedule_summary(self) -> Claims:
        if (stored := self._entry.stored_schedules()) is not self._schedules[0]:
            summary = {
                door: {"version": each.version, "key_x": each.key.x, "hash": content_hash(each.hours)}
                for door, each in stored.items()
                if each.version
            }
            self._schedules = stored, summary
        return self._schedules[1]
