"""What all reports share: reading a query, and filling a page."""

from collections.abc import Iterable
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from gateway.errors import UserError

T = TypeVar("T")
# Signed, a page stays under the 64 KiB that some brokers allow. A result waits only briefly behind it.
PAGE_BYTES = 32 * 1024
Count = Annotated[int, Field(ge=0, le=2**53)]


class BadQuery(UserError):
    pass


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, query: dict[str, Any]) -> Self:
        """Raises BadQuery."""
        try:
            return cls.model_validate({key: value for key, value in query.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            why = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                why = f"unknown key; this report takes: {', '.join(cls.model_fields)}"
            raise BadQuery(f"query.{first['loc'][0]}: {why}") from None

    def following(self, **changes: Any) -> dict[str, Any]:
        """The query for the next page."""
        query = self.model_dump(exclude_unset=True) | changes
        return {key: value for key, value in query.items() if value is not None}


def fill(items: Iterable[T], room: int | None = None) -> tuple[list[T], bool]:
    """As many as fit on a page, but at least one; and whether there are more."""
    taken: list[T] = []
    room = PAGE_BYTES if room is None else room
    for item in items:
        room -= len(to_json(item)) + 1
        if room < 0 and taken:
            return taken, True
        taken.append(item)
    return taken, False
