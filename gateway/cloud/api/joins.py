"""Routes for join codes. A Pi's own routes are in `gateway.cloud.joining`."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from gateway.cloud.api.bodies import Body
from gateway.cloud.api.callers import Admin, Service, Viewer
from gateway.cloud.paging import Name, Page, Paging, PlainText, TimeZone
from gateway.cloud.stores.joins import Join, NewJoin

router = APIRouter(prefix="/v1/joins", tags=["stores"])


class JoinRequest(Body):
    gateway: Name
    name: PlainText | None = None
    time_zone: TimeZone | None = None
    like: Name | None = Field(default=None, description="A store whose wiring to copy")
    sensors: list[Literal["lock_sensor", "door_contact", "exit_button"]] = Field(
        default=[], description="Those of a new store's door, on the inputs 1, 2 and 3"
    )
    username: PlainText | None = Field(default=None, description="For a broker whose logins you make")
    password: str | None = Field(default=None, max_length=4096, pattern=r"^[^\x00-\x1f]*$")


@router.post("", status_code=201)
async def add_join(body: JoinRequest, caller: Admin, fleet: Service) -> NewJoin:
    """Make the code for a new store, or for the next Pi of one that exists. An earlier code stops working."""
    return await fleet.joins.create(caller.name, **body.model_dump())


@router.get("")
async def list_joins(paging: Annotated[Paging, Query()], _: Viewer, fleet: Service) -> Page[Join]:
    """Those whose Pi has not come online yet."""
    return await fleet.joins.unfinished(paging)


@router.get("/{gateway}")
async def get_join(gateway: Name, _: Viewer, fleet: Service) -> Join:
    return await fleet.joins.get(gateway)


@router.delete("/{gateway}", status_code=204)
async def withdraw_join(gateway: Name, caller: Admin, fleet: Service) -> None:
    """The code stops working. A Pi that has joined stays."""
    await fleet.joins.withdraw(caller.name, gateway)
