"""Routes that release a lock. What they ask for is never sent late."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from gateway.cloud.api.bodies import ForSomebody, IdempotencyKey
from gateway.cloud.api.callers import Operator, Service, Viewer, service_of
from gateway.cloud.commands.sending import CommandResult, new_command
from gateway.cloud.paging import Id, Name

router = APIRouter(prefix="/v1", tags=["doors"])
OUTCOMES: dict[int | str, dict[str, Any]] = {
    200: {"description": "`confirmed`"},
    409: {"model": CommandResult, "description": "`failed`"},
    504: {"model": CommandResult, "description": "`unknown`"},
}


class OpenRequest(ForSomebody):
    duration_s: float | None = Field(default=None, ge=0.1, le=120, description="By default the door's pulse")


class HoldRequest(ForSomebody):
    duration_s: float = Field(ge=0.1, le=12 * 3600)


def with_status(response: Response, result: CommandResult) -> CommandResult:
    response.status_code = {"confirmed": 200, "failed": 409}.get(result.outcome, 504)
    return result


@router.post("/gateways/{gateway}/doors/{door}/open", responses=OUTCOMES, response_model_exclude_unset=True)
async def open_door(
    gateway: Name,
    door: Name,
    key: IdempotencyKey,
    caller: Operator,
    request: Request,
    response: Response,
    body: OpenRequest | None = None,
) -> CommandResult:
    """Release the lock for one pulse. However often the same key is sent, that happens once at most."""
    started, body, fleet = time.monotonic(), body or OpenRequest(), await service_of(request)
    asked = new_command(gateway, "open", door, body.sub, duration_s=body.duration_s)
    result = await fleet.commands.release(caller, key, asked)
    fleet.metrics.opened(result.outcome, time.monotonic() - started)
    return with_status(response, result)


@router.post(
    "/gateways/{gateway}/doors/{door}/hold_open", responses=OUTCOMES, response_model_exclude_unset=True
)
async def hold_open(
    gateway: Name,
    door: Name,
    key: IdempotencyKey,
    body: HoldRequest,
    caller: Operator,
    fleet: Service,
    response: Response,
) -> CommandResult:
    """Keep the lock released. The result is about the hold's start."""
    asked = new_command(gateway, "hold_open", door, body.sub, duration_s=body.duration_s)
    return with_status(response, await fleet.commands.release(caller, key, asked))


@router.get("/commands/{command_id}", response_model_exclude_unset=True)
async def get_command(command_id: Id, _: Viewer, fleet: Service) -> CommandResult:
    """The outcome as far as it is known. Until it is `final`, the service goes on asking the store."""
    return await fleet.commands.get(command_id)
