"""The routes that only the console needs. They are not part of the public API."""

from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from gateway.cloud import audit
from gateway.cloud.access import Role
from gateway.cloud.api.callers import Admin, Service, Viewer
from gateway.cloud.console import cookies, export, passwords
from gateway.cloud.console.attempts import address_of
from gateway.cloud.console.sessions import Session, Sessions
from gateway.cloud.console.users import User, Users
from gateway.cloud.history.timeline import TimelineQuery
from gateway.cloud.paging import Page, PlainText
from gateway.cloud.problems import Problem


async def _never_cached(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


router = APIRouter(
    prefix="/console/api",
    include_in_schema=False,
    dependencies=[Depends(cookies.refuse_other_sites), Depends(_never_cached)],
)
Password = Annotated[str, Field(max_length=passwords.MAX_LENGTH)]
MaybeSession = Annotated[Session | None, Depends(cookies.checked_session_of)]


class SignIn(BaseModel):
    name: PlainText
    password: Password


class PasswordChange(BaseModel):
    password: Password
    new_password: Password


class RoleChange(BaseModel):
    role: Role


class NewUser(RoleChange):
    name: PlainText


class SignedIn(BaseModel):
    name: str
    role: Role
    csrf_token: str


class ExportQuery(TimelineQuery):
    time_zone: ZoneInfo = ZoneInfo("UTC")


def _view(session: Session) -> SignedIn:
    return SignedIn(name=session.name, role=session.role, csrf_token=session.csrf_token)


@router.get("/session")
async def get_session(request: Request) -> SignedIn | None:
    session = await cookies.session_of(request)
    return _view(session) if session else None


@router.post("/session")
async def sign_in(body: SignIn, fleet: Service, request: Request, response: Response) -> SignedIn:
    session = await Sessions(fleet.database).sign_in(body.name, body.password, address_of(request))
    cookies.set_cookie(request, response, session)
    return _view(session)


@router.delete("/session", status_code=204)
async def sign_out(session: MaybeSession, fleet: Service, response: Response) -> None:
    if session:
        await Sessions(fleet.database).sign_out(session)
    response.delete_cookie(cookies.COOKIE)


@router.post("/password")
async def change_password(
    body: PasswordChange, session: MaybeSession, fleet: Service, request: Request, response: Response
) -> SignedIn:
    if session is None:
        raise Problem(401, "unauthenticated", "sign in first")
    if len(passwords.as_typed(body.new_password)) < passwords.MIN_LENGTH:
        raise Problem(422, "short_password", f"a password needs at least {passwords.MIN_LENGTH} characters")
    renewed = await Sessions(fleet.database).sign_in(
        session.name, body.password, address_of(request), new_password=body.new_password
    )
    cookies.set_cookie(request, response, renewed)
    return _view(renewed)


@router.get("/users")
async def list_users(_: Admin, fleet: Service) -> Page[User]:
    return Page(items=await Users(fleet.database).all(), next=None)


@router.post("/users", status_code=201)
async def add_user(body: NewUser, caller: Admin, fleet: Service) -> dict[str, str]:
    return {"password": await Users(fleet.database).add(caller.name, body.name, body.role)}


@router.post("/users/{name}/password")
async def reset_password(name: PlainText, caller: Admin, fleet: Service) -> dict[str, str]:
    return {"password": await Users(fleet.database).reset_password(caller.name, name)}


@router.post("/users/{name}/role", status_code=204)
async def set_role(name: PlainText, body: RoleChange, caller: Admin, fleet: Service) -> None:
    await Users(fleet.database).set_role(caller.name, name, body.role)


@router.delete("/users/{name}", status_code=204)
async def withdraw_user(name: PlainText, caller: Admin, fleet: Service) -> None:
    await Users(fleet.database).withdraw(caller.name, name)


@router.get("/history.csv")
async def export_history(query: Annotated[ExportQuery, Query()], caller: Viewer, fleet: Service) -> Response:
    span = {"since": query.since, "until": query.until}
    await fleet.database.run(
        lambda connection: audit.record(connection, caller.name, "export_history", query.gateway, **span)
    )
    return StreamingResponse(
        export.csv_parts(fleet.database, query, query.time_zone),
        media_type="text/csv",
        headers={"Content-Disposition": "attachment", "Cache-Control": "no-store"},
    )
