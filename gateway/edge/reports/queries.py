"""The `query` of each report. `history` and `trace` on site make the same queries."""

import math
import time
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from gateway.common.typed_times import parse_time
from gateway.edge.journal.query import Filter, JournalReader, Stored
from gateway.edge.reports.history import OUTCOMES
from gateway.edge.reports.pages import Count, Query
from gateway.protocol.names import MAX_TEXT_BYTES, Alarm, EventName

EVENTS = [name.value for name in (*EventName, *Alarm)]


def _seconds(value: object, info: ValidationInfo) -> object:
    return parse_time(value, time.time(), end=info.field_name == "until") if isinstance(value, str) else value


def _among(known: list[str]) -> AfterValidator:
    def check(names: list[str]) -> list[str]:
        if not set(names) <= set(known):
            raise ValueError(f"use one of: {', '.join(known)}")
        return sorted(set(names))

    return AfterValidator(check)


Time = Annotated[float | None, BeforeValidator(_seconds)]
Text = Annotated[str, Field(max_length=MAX_TEXT_BYTES)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class HistoryQuery(Query):
    door: Text | None = None
    sub: Text | None = None
    since: Time = None
    until: Time = None
    outcome: Annotated[Names, _among(OUTCOMES)] = Field(default=[])
    event: Annotated[Names, _among(EVENTS)] = Field(default=[])
    limit: Annotated[Count, Field(ge=1)] | None = None
    # These continue a listing.
    epoch: Text | None = None
    after_seq: Count = 0
    last_seq: Count | None = None

    def records(self, reader: JournalReader, last_seq: int) -> Iterator[Stored]:
        wanted = Filter(
            door=self.door,
            sub=self.sub,
            names=[*self.outcome, *self.event],
            since=-math.inf if self.since is None else self.since,
            until=math.inf if self.until is None else self.until,
            first_seq=self.after_seq + 1,
            last_seq=last_seq,
        )
        return reader.records(wanted, self.limit)


class TraceQuery(Query):
    command_id: Annotated[Text, Field(min_length=1)]
    around: Time = None


class MessagesQuery(Query):
    epoch: Text | None = None
    after_seq: Count = 0


class DoctorQuery(Query):
    details: bool = False
    run: Text | None = None
    after: Count = 0


class CredentialsQuery(Query):
    after: Text | None = None


class ListQuery(Query):
    after: Count = 0
