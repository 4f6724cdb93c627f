"""The tools that a model may propose, and what they answer. None takes a store, a gateway or a door."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gateway.assistant import phones
from gateway.assistant.text import Language


def _phone(value: object) -> str:
    # Some servers turn a string of digits into a number.
    number = phones.normalise(str(value)) if type(value) in (str, int) else None
    if number is None:
        raise ValueError("must be the phone number that the customer typed")
    return number


Tel = Annotated[str, BeforeValidator(_phone), Field(description="The phone number that the customer typed")]
Hours = Annotated[int, Field(ge=1, le=12, description="Length of the booking")]
StartsAt = Annotated[
    str | None, Field(max_length=40, description="YYYY-MM-DDTHH:MM on the store's clock; leave out for now")
]
BookingId = Annotated[str | None, Field(max_length=200, description="Its id, if listBookings gave it")]
Day = Annotated[str | None, Field(pattern=r"^\d{4}-\d\d-\d\d$", description="The date on which it starts")]
MoreHours = Annotated[float | None, Field(ge=0.1, le=12, description="How much longer; 1 if left out")]
EndsAt = Annotated[
    str | None, Field(max_length=40, description="Instead of hours: YYYY-MM-DDTHH:MM on the store's clock")
]
Query = Annotated[str, Field(min_length=1, max_length=1000, description="The customer's question")]
DEFAULT_HOURS = 2


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OpenDoor(Arguments):
    """Open the door for the signed-in customer. Call only if they asked for it."""

    tel: Tel | None = None


class _OpenDoorWithNumber(OpenDoor):
    """Open the door for the signed-in customer. Call only if they asked for it and typed their number."""

    tel: Tel


class _OpenDoorWithoutNumber(Arguments):
    __doc__ = OpenDoor.__doc__


class GetDoorStatus(Arguments):
    """Read whether the door of the customer's booking is locked. Changes nothing."""


class ListBookings(Arguments):
    """List the customer's current and future bookings."""


class BookSeat(Arguments):
    """Book a seat. The application shows the terms and asks the customer first."""

    hours: Hours = DEFAULT_HOURS
    starts_at: StartsAt = None


class CancelBooking(Arguments):
    """Cancel one of the customer's bookings. The application asks them first, and which if it is unclear."""

    booking: BookingId = None
    day: Day = None


class ExtendBooking(Arguments):
    """Make a booking end later, by default the current one. The application asks the customer first."""

    booking: BookingId = None
    day: Day = None
    hours: MoreHours = None
    ends_at: EndsAt = None


Change = BookSeat | CancelBooking | ExtendBooking


class SearchRules(Arguments):
    """Search the house rules: opening hours, prices, food, Wi-Fi and so on."""

    query: Query


TOOLS: dict[str, type[Arguments]] = {
    "openDoor": OpenDoor,
    "getDoorStatus": GetDoorStatus,
    "listBookings": ListBookings,
    "bookSeat": BookSeat,
    "cancelBooking": CancelBooking,
    "extendBooking": ExtendBooking,
    "searchRules": SearchRules,
}
NAMES = {arguments: name for name, arguments in TOOLS.items()}


def describe(ask_phone: bool) -> list[dict[str, Any]]:
    """Name, description and JSON schema of each tool."""
    described = []
    open_door = _OpenDoorWithNumber if ask_phone else _OpenDoorWithoutNumber
    for name, arguments in (TOOLS | {"openDoor": open_door}).items():
        schema = arguments.model_json_schema()
        del schema["title"]
        described.append({"name": name, "description": schema.pop("description"), "parameters": schema})
    return described


class Call(BaseModel):
    tool: str
    arguments: dict[str, Any] = {}


class Offer(Call):
    """A change of the bookings that the customer was asked about."""

    basis: str  # what the question took for granted. If that has changed by the yes, they are asked again
    key: str  # the bookings' owner does the same key once
    sent: bool = False  # the owner was asked, and did not confirm
    repeats: int = 0  # how often it was added to the reply to something else

    @property
    def terms(self) -> object:
        return self.tool, self.arguments, self.basis

    @property
    def name(self) -> str:
        """For its button, which must never accept another offer."""
        return self.key[-8:]


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Who a tool runs for. Built from a verified token, never from a model's output."""

    customer: str
    store: str | None
    language: Language
    command_id: str
    # Set for a chat turn. An outside MCP host has no turns, and gets the repeat window instead.
    in_chat: bool = False
    request: str | None = None  # the turn that holds the request to open
    agreed: bool = False  # the customer confirmed this very call
    offer: dict[str, Any] | None = None  # the `Offer` that they were last shown
    door: str | None = None  # the door that the customer named
    pressed: bool = False  # the request is a press of the button, which needs no phone number
    unseen: Sequence[str] = ()  # earlier turns whose replies the customer had not read when they wrote


class ToolResult(BaseModel):
    status: Literal["confirmed", "failed", "unknown", "repeated", "refused", "ok"] = Field(
        description="Only `confirmed` means that the lock was released"
    )
    reason: str | None = None
    message: str = Field(description="What to tell the customer, word for word")
    data: dict[str, Any] = {}
    door: dict[str, Any] | None = Field(
        default=None, description="The result's claims, if a command was sent"
    )

    def for_model(self) -> str:
        return json.dumps(self.model_dump(exclude={"door"}, exclude_defaults=True), ensure_ascii=False)


class Refused(Exception):
    def __init__(self, reason: str, message: str, **data: object) -> None:
        super().__init__(reason)
        self.result = ToolResult(status="refused", reason=reason, message=message, data=data)
