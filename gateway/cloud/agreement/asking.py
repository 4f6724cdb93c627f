"""Asking a store what it holds."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Awaitable, Mapping
from typing import Any

from gateway.client import AsyncClient, Result, bucket_of
from gateway.cloud.agreement.held import Held
from gateway.cloud.claims import Claims
from gateway.cloud.stores.holdings import Item

ANSWER_WITHIN_S = 8.0
_MAX_WIRING_CHARS = 2 << 20
NO_ANSWER = "no_answer"
_BUCKETS_AT_ONCE = 256
_PAUSE_S, _TRIES = 0.5, 20


class NotTold(Exception):
    """`cause` is the store's reason, or `no_answer`."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


class Asker:
    """Its methods raise NotTold."""

    def __init__(self, client: AsyncClient, gateway: str) -> None:
        self._client, self._gateway = client, gateway

    async def status(self) -> Claims:
        answer = await _in_time(self._client.status(self._gateway))
        if answer.status is None:
            raise NotTold(answer.reason or NO_ANSWER)
        return answer.status

    async def summary(self) -> Held:
        at = time.time()
        return Held.from_report(await self.page({}), at)

    async def sums(self) -> dict[int, int]:
        page = await self.page({"sums": True})
        return {int(bucket): int(total, 16) for bucket, total in page["sums"].items()}

    async def buckets(self, wanted: list[int]) -> AsyncGenerator[dict[int, list[Item]], None]:
        """Whole buckets with their items, as they come."""
        for start in range(0, len(wanted), _BUCKETS_AT_ONCE):
            found: dict[int, list[Item]] = {each: [] for each in wanted[start : start + _BUCKETS_AT_ONCE]}
            query: Claims | None = {"buckets": list(found)}
            while query:
                page = await self.page(query)
                for item in page["items"]:
                    found[bucket_of(item["credential"])].append(item)
                query = page["next"]
                whole = found.keys() - (query["buckets"] if query else ())
                yield {each: found.pop(each) for each in whole}

    async def wiring(self) -> str:
        text = ""
        query: Claims | None = {"wiring": 0}
        while query and len(text) < _MAX_WIRING_CHARS:
            page = await self.page(query)
            text, query = text + page["text"], page["text"] and page["next"]
        return text

    async def page(self, query: Mapping[str, Any]) -> Claims:
        for _ in range(_TRIES):
            answer = await _in_time(self._client.inspect(self._gateway, "holdings", query))
            if answer.report and not answer.report.get("pending"):
                return answer.report
            if answer.reason not in (None, "rate_limited"):
                break
            await asyncio.sleep(_PAUSE_S)
        raise NotTold(answer.reason or "busy")


async def _in_time(asking: Awaitable[Result]) -> Result:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_WITHIN_S):
            return await asking
    raise NotTold(NO_ANSWER)
