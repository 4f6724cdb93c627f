"""The routes that a joining Pi calls. Its code takes the place of an API key."""

from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from gateway.cloud.api.callers import Service
from gateway.cloud.api.stores import EnrolmentRecord
from gateway.cloud.console import attempts
from gateway.cloud.paging import Id, Name
from gateway.cloud.stores.joins import unknown_code

router = APIRouter(prefix="/join", include_in_schema=False)
_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Call(BaseModel):
    secret: Id
    proof: Id


class Stop(Call):
    problem: Name
    detail: _Text = Field(max_length=1000)


class Enrol(Call):
    enrolment: EnrolmentRecord
    wiring: _Text


async def _admit(call: Call, fleet: Service, request: Request) -> None:
    # The name is this address's own. With one for all, a stranger could stop every join.
    address = attempts.address_of(request)
    name = f"join from {address}"
    await attempts.count(fleet.database, name, address, "codes")
    if not await fleet.joins.is_known(call.secret):
        raise unknown_code()
    await fleet.database.run(lambda each: attempts.take_back(each, name, address))


@router.get("/ca", response_class=PlainTextResponse)
async def authority(fleet: Service) -> str:
    """A Pi fetches this before it can check the server, and believes it only if it matches the code's pin."""
    return fleet.joins.authority() or ""


@router.post("/start")
async def start(call: Call, fleet: Service, request: Request) -> dict[str, Any]:
    await _admit(call, fleet, request)
    return await fleet.joins.start(call.secret, call.proof)


@router.post("/progress")
async def progress(call: Stop, fleet: Service, request: Request) -> None:
    await _admit(call, fleet, request)
    await fleet.joins.note_problem(call.secret, call.proof, call.problem, call.detail)


@router.post("/enrol")
async def enrol(call: Enrol, fleet: Service, request: Request) -> dict[str, Any]:
    await _admit(call, fleet, request)
    return await fleet.joins.enrol(call.secret, call.proof, call.enrolment.model_dump(), call.wiring)
