"""Routes for changes that reach a store even if it is offline now."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field, field_validator

from gateway.client import check_hours
from gateway.cloud.access import Caller
from gateway.cloud.api.bodies import Body, ForSomebody
from gateway.cloud.api.callers import Admin, Operator, Service, Viewer
from gateway.cloud.commands import wishes
from gateway.cloud.commands.wishes import Wish, WishQuery, WishWithResult
from gateway.cloud.paging import Name, Page

router = APIRouter(prefix="/v1", tags=["wishes"])
_STATES: dict[int | str, dict[str, Any]] = {
    200: {"description": "`stored`"},
    202: {"model": WishWithResult, "description": "`pending`: the service goes on sending it"},
    409: {"model": WishWithResult, "description": "`failed`, or already `replaced` by a newer wish"},
}
# What fits in a command of 8 KiB, in base64 and beside its other claims.
_MAX_CONTENT_BYTES = 5400


class _Fitting(Body):
    @field_validator("*")
    @classmethod
    def _fits(cls, value: object) -> object:
        compact = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        if len(compact.encode()) > _MAX_CONTENT_BYTES:
            raise ValueError(f"may take at most {_MAX_CONTENT_BYTES} bytes of JSON")
        return value


class ScheduleRequest(_Fitting):
    hours: dict[str, Any] | None = Field(description="Null removes the schedule")

    @field_validator("hours")
    @classmethod
    def _are_hours(cls, hours: dict[str, Any] | None) -> dict[str, Any] | None:
        return None if hours is None else check_hours(hours)


class SettingsRequest(_Fitting):
    settings: dict[str, Any] = Field(examples=[{"doors": {"front": {"pulse_s": 5}}}])


async def _wish(
    fleet: Service,
    response: Response,
    caller: Caller,
    gateway: str,
    door: str | None,
    action: str,
    body: Body | None,
) -> WishWithResult:
    content = body.model_dump(exclude_unset=True) if body else {}
    wish = await fleet.sender.wish(caller.name, gateway, action, door, content)
    response.status_code = {"stored": 200, "pending": 202}.get(wish.state, 409)
    return wish


@router.post("/gateways/{gateway}/lockdown", responses=_STATES)
async def lock_down_gateway(
    gateway: Name, caller: Operator, fleet: Service, response: Response, body: ForSomebody | None = None
) -> WishWithResult:
    """Lock every door, and refuse openings until a resume."""
    return await _wish(fleet, response, caller, gateway, None, "lockdown", body)


@router.post("/gateways/{gateway}/doors/{door}/lockdown", responses=_STATES)
async def lock_down_door(
    gateway: Name,
    door: Name,
    caller: Operator,
    fleet: Service,
    response: Response,
    body: ForSomebody | None = None,
) -> WishWithResult:
    """Lock one door, and refuse openings until a resume."""
    return await _wish(fleet, response, caller, gateway, door, "lockdown", body)


@router.post("/gateways/{gateway}/resume", responses=_STATES)
async def resume_gateway(
    gateway: Name, caller: Operator, fleet: Service, response: Response, body: ForSomebody | None = None
) -> WishWithResult:
    """End every door's lockdown or hold."""
    return await _wish(fleet, response, caller, gateway, None, "resume", body)


@router.post("/gateways/{gateway}/doors/{door}/resume", responses=_STATES)
async def resume_door(
    gateway: Name,
    door: Name,
    caller: Operator,
    fleet: Service,
    response: Response,
    body: ForSomebody | None = None,
) -> WishWithResult:
    """End one door's lockdown or hold."""
    return await _wish(fleet, response, caller, gateway, door, "resume", body)


@router.post("/gateways/{gateway}/doors/{door}/set_schedule", responses=_STATES)
async def set_schedule(
    gateway: Name, door: Name, body: ScheduleRequest, caller: Admin, fleet: Service, response: Response
) -> WishWithResult:
    """Keep the door released during these hours. The service chooses the version."""
    return await _wish(fleet, response, caller, gateway, door, "set_schedule", body)


@router.post("/gateways/{gateway}/configure", responses=_STATES)
async def configure(
    gateway: Name, body: SettingsRequest, caller: Admin, fleet: Service, response: Response
) -> WishWithResult:
    """Replace the remote settings. Another sender's value stays unless it is named; null removes it."""
    return await _wish(fleet, response, caller, gateway, None, "configure", body)


@router.get("/wishes")
async def list_wishes(query: Annotated[WishQuery, Query()], _: Viewer, fleet: Service) -> Page[Wish]:
    """The newest first."""
    return await wishes.search(fleet.database, query)


@router.get("/wishes/{wish}")
async def get_wish(wish: Annotated[int, Path(ge=1, lt=2**53)], _: Viewer, fleet: Service) -> WishWithResult:
    return await wishes.get(fleet.database, wish)
