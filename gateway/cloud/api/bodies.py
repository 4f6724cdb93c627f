"""What several routes take."""

from typing import Annotated

from fastapi import Header
from pydantic import BaseModel, ConfigDict, Field

from gateway.cloud.paging import PlainText

_KEY = Header(
    alias="Idempotency-Key",
    min_length=1,
    max_length=255,
    description="New for each request, and the same when you send that request again",
)
IdempotencyKey = Annotated[str, _KEY]
OptionalIdempotencyKey = Annotated[str | None, _KEY]


class Body(BaseModel):
    """A misspelt field is refused, so that a limit is never dropped in silence."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ForSomebody(Body):
    sub: PlainText | None = Field(default=None, description="Your own reference to who it is for")
