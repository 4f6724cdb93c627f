"""Routes for customers and bookings."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from gateway.cloud.api.bodies import Body, IdempotencyKey
from gateway.cloud.api.callers import Operator, Service, Viewer
from gateway.cloud.api.doors import OUTCOMES, with_status
from gateway.cloud.bookings.models import (
    Booking,
    BookingQuery,
    BookingRequest,
    Customer,
    CustomerQuery,
    CustomerRequest,
    Version,
)
from gateway.cloud.commands.sending import CommandResult
from gateway.cloud.paging import Name, Page, Reference

router = APIRouter(prefix="/v1", tags=["bookings"])


class BookedDoor(Body):
    door: Name | None = Field(default=None, description="By default the booking's first")


class EndedAccess(BaseModel):
    ended: list[str] = Field(description="The ids of the bookings")


@router.put("/customers/{customer}", responses={201: {"model": Customer, "description": "It is new"}})
async def put_customer(
    customer: Reference, body: CustomerRequest, caller: Operator, fleet: Service, response: Response
) -> Customer:
    """Add a customer, or replace all their fields."""
    stored, is_new = await fleet.customers.put(caller, customer, body)
    response.status_code = 201 if is_new else 200
    return stored


@router.get("/customers")
async def list_customers(
    query: Annotated[CustomerQuery, Query()], _: Viewer, fleet: Service
) -> Page[Customer]:
    return await fleet.customers.search(query)


@router.get("/customers/{customer}")
async def get_customer(customer: Reference, _: Viewer, fleet: Service) -> Customer:
    return await fleet.customers.get(customer)


@router.post("/customers/{customer}/end_access")
async def end_access(customer: Reference, caller: Operator, fleet: Service) -> EndedAccess:
    """End all their bookings and passes. The customer and their history stay."""
    return EndedAccess(ended=await fleet.customers.end_access(caller, customer))


@router.delete("/customers/{customer}", status_code=204)
async def erase_customer(customer: Reference, caller: Operator, fleet: Service) -> None:
    """End all their access, and erase all that names them."""
    await fleet.customers.erase(caller, customer)


@router.put("/bookings/{booking}", responses={201: {"model": Booking, "description": "It is new"}})
async def put_booking(
    booking: Reference, body: BookingRequest, caller: Operator, fleet: Service, response: Response
) -> Booking:
    """Add a booking, or replace all its fields. Its PIN and card work once its `state` is `stored`."""
    stored, is_new = await fleet.bookings.put(caller, booking, body)
    response.status_code = 201 if is_new else 200
    return stored


@router.get("/bookings")
async def list_bookings(
    query: Annotated[BookingQuery, Query()], caller: Viewer, fleet: Service
) -> Page[Booking]:
    """The one that ends last comes first. A viewer gets no codes and no links."""
    return await fleet.bookings.search(caller, query)


@router.get("/bookings/{booking}")
async def get_booking(booking: Reference, caller: Viewer, fleet: Service) -> Booking:
    return await fleet.bookings.get(caller, booking)


@router.delete("/bookings/{booking}")
async def end_booking(
    booking: Reference, caller: Operator, fleet: Service, version: Version | None = None
) -> Booking:
    """End it with its PIN, card and passes. They may still open a door until its `state` is `revoked`."""
    return await fleet.bookings.end(caller, booking, version)


@router.post("/bookings/{booking}/open", responses=OUTCOMES, response_model_exclude_unset=True)
async def open_booked_door(
    booking: Reference,
    key: IdempotencyKey,
    caller: Operator,
    fleet: Service,
    response: Response,
    body: BookedDoor | None = None,
) -> CommandResult:
    """Open a door if the booking allows it now. Otherwise the answer is 403, with a `reason`."""
    started = time.monotonic()
    result = await fleet.bookings.open(caller, key, booking, body.door if body else None)
    fleet.metrics.opened(result.outcome, time.monotonic() - started)
    return with_status(response, result)
