"""What callers send and get, and the checks that need no database."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo
from pydantic import field_validator as validates

from gateway.client import check_code, check_hours
from gateway.cloud.credentials.issuing import State
from gateway.cloud.paging import Name, Paging, PlainText, Reference

NO_END = 1e11
_EXAMPLE = "2027-03-01T09:00:00+08:00"


def phone_digits(text: str) -> str:
    """Without gaps, and without China's country code."""
    digits = re.sub(r"[\s().,/_·、\u2010-\u2015\u2212-]", "", unicodedata.normalize("NFKC", text))
    return re.sub(r"^(?:00)?86(?=1[0-9]{10}$)|^00", "", digits.removeprefix("+"))


def _phone(text: str) -> str | None:
    if not re.fullmatch("[0-9]{7,15}", digits := phone_digits(text)) and text.strip():
        raise ValueError("must have 7 to 15 digits, such as 13800000000")
    return digits or None


def _seconds(value: object) -> object:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise ValueError(
                f"must be a number of seconds since 1970, or a time such as {_EXAMPLE}"
            ) from None
        if moment.tzinfo is None:
            raise ValueError(f"has no offset from UTC; add the store's, as in {_EXAMPLE}")
        if (value := moment.timestamp()) >= NO_END:
            raise ValueError("is too far ahead; for a booking with no end, give null as ends_at")
    if isinstance(value, int | float) and value >= NO_END:
        raise ValueError("looks like milliseconds; divide it by 1000 to get seconds since 1970")
    return value


def _pin(value: object) -> object:
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, str):
        raise ValueError("must be true, or the digits in quotes, because a number loses its leading zeros")
    return check_code("pin", value)


def _card(value: Any) -> str:
    return check_code("card", str(value) if type(value) is int else value)


Moment = Annotated[
    float,
    Field(ge=0),
    BeforeValidator(_seconds, json_schema_input_type=float | str),
    Field(description="Seconds since 1970, or RFC 3339 with an offset"),
]
Version = Annotated[int, Field(ge=0, lt=2**63)]


class CustomerRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    phone: Annotated[PlainText, AfterValidator(_phone)] | None = None
    name: PlainText | None = None
    language: Literal["zh", "en"] | None = None
    wechat_openid: Annotated[PlainText, AfterValidator(lambda text: text.strip() or None)] | None = None


class Customer(BaseModel):
    customer: str
    phone: str | None
    name: str | None
    language: Literal["zh", "en"] | None
    wechat_openid: str | None
    created_at: float


class CustomerQuery(Paging):
    q: PlainText | None = Field(default=None, description="Part of an id, name or phone, or a booking's id")


class BookingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    customer: Reference
    gateway: Name
    doors: list[Name] = Field(max_length=100, fail_fast=True, description="Name the entrance first")
    starts_at: Moment
    ends_at: Moment | None = Field(description="Null for no end")
    label: PlainText | None = Field(default=None, description="What the customer is shown, such as a seat")
    hours: Annotated[dict[str, Any], AfterValidator(check_hours)] | None = None
    card: Annotated[str, BeforeValidator(_card)] | None = None
    pin: Annotated[bool | str | None, BeforeValidator(_pin)] = Field(
        default=None, description="True to have one made, or the digits"
    )
    version: Version | None = Field(default=None, description="A lower one than the last is refused")

    @validates("doors")
    @classmethod
    def _some_doors(cls, doors: list[str]) -> list[str]:
        if not doors:
            raise ValueError("must name at least one door")
        return list(dict.fromkeys(doors))

    @validates("ends_at")
    @classmethod
    def _after_the_start(cls, ends_at: float | None, info: ValidationInfo) -> float | None:
        if ends_at is not None and ends_at <= info.data.get("starts_at", -1):
            raise ValueError("must be after starts_at, or null for no end")
        return ends_at


class Booking(BaseModel):
    booking: str
    customer: str
    gateway: str
    doors: list[str]
    starts_at: float
    ends_at: float | None
    label: str | None
    hours: dict[str, Any] | None
    version: int | None
    seat: int | None = Field(description="Set for a built-in seat")
    state: State = Field(description="`stored` only when the store holds all of it")
    reason: str | None = Field(description="Why it has `failed`, or why a revocation was refused")
    cancelled_at: float | None
    issued_by: str | None
    created_at: float
    pin: str | None = None
    card: str | None = None
    link: str | None = Field(default=None, description="The customer's page, signed in")


class BookingQuery(Paging):
    customer: Reference | None = None
    gateway: Name | None = None
    issued_by: PlainText | None = None
    active: bool | None = Field(default=None, description="Whether it has neither ended nor been cancelled")
