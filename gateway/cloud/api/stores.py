"""Routes for the list of stores, and for their reports."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from gateway.cloud.api.bodies import Body
from gateway.cloud.api.callers import Admin, Operator, Service, Viewer
from gateway.cloud.api.doors import OUTCOMES, with_status
from gateway.cloud.commands.sending import CommandResult
from gateway.cloud.paging import Name, Page, PlainText, TimeZone
from gateway.cloud.stores.records import Store, StoreQuery

router = APIRouter(prefix="/v1/gateways", tags=["stores"])


class EnrolmentRecord(BaseModel):
    """What `door-gateway keys enrolment` prints in the store. You may add what people call it."""

    gateway: Name
    doors: list[Name] = Field(fail_fast=True)
    pass_doors: list[Name] = Field(default=[], fail_fast=True)
    keys: list[dict[str, Any]] = Field(fail_fast=True)
    name: PlainText | None = None
    time_zone: TimeZone | None = None
    door_names: dict[Name, PlainText] | None = Field(
        default=None, max_length=1000, description="By a door's id, what people call it"
    )


class InspectRequest(Body):
    report: Name = Field(
        description="`doctor`, `history`, `trace`, `messages`, `credentials`, `config` or `log`"
    )
    query: dict[str, Any] | None = Field(default=None, description="For a later page, the report's `next`")


@router.post("", responses={201: {"model": Store, "description": "The store is new"}})
async def add_gateway(record: EnrolmentRecord, caller: Admin, fleet: Service, response: Response) -> Store:
    """Add a store, or replace its enrolment record."""
    described = record.model_dump(include={"name", "time_zone", "door_names"})
    if await fleet.stores.add(caller.name, record.model_dump(), **described):
        response.status_code = 201
    return await fleet.stores.get(record.gateway)


@router.get("")
async def list_gateways(query: Annotated[StoreQuery, Query()], _: Viewer, fleet: Service) -> Page[Store]:
    return await fleet.stores.search(query)


@router.get("/{gateway}")
async def get_gateway(gateway: Name, _: Viewer, fleet: Service) -> Store:
    return await fleet.stores.get(gateway)


@router.delete("/{gateway}", status_code=204)
async def remove_gateway(gateway: Name, caller: Admin, fleet: Service, force: bool = False) -> None:
    """Forget a store. It is not told, so with live credentials this needs `force`."""
    await fleet.stores.remove(caller.name, gateway, force=force)
    fleet.logins.check_soon()


@router.post("/{gateway}/inspect", responses=OUTCOMES, response_model_exclude_unset=True)
async def inspect(
    gateway: Name, body: InspectRequest, caller: Operator, fleet: Service, response: Response
) -> CommandResult:
    """Ask the store for one page of a report, which comes in the claim `report`."""
    return with_status(response, await fleet.commands.inspect(caller, gateway, body.report, body.query))
