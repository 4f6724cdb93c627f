"""The session cookie, as a second way into the API beside an API key."""

import secrets
import time

from fastapi import Request, Response

from gateway.cloud.access import Caller
from gateway.cloud.console.sessions import LIFETIME_S, Session, Sessions
from gateway.cloud.problems import Problem

COOKIE = "door_console"


def set_cookie(request: Request, response: Response, session: Session) -> None:
    # Behind a proxy the request itself may be plain HTTP, but its Origin says what the browser uses.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, session.cookie, LIFETIME_S, secure=secure, httponly=True, samesite="strict")


async def refuse_other_sites(request: Request) -> None:
    """A neighbouring subdomain or port counts as another site here, though the cookie goes with it."""
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise _forged()


async def session_of(request: Request) -> Session | None:
    cookie = request.cookies.get(COOKIE)
    return await Sessions(request.app.state.fleet.database).find(cookie) if cookie else None


async def checked_session_of(request: Request) -> Session | None:
    """Refuses a request that the console's own page did not make."""
    if session := await session_of(request):
        await refuse_other_sites(request)
        given = request.headers.get("x-csrf-token", "")
        if not secrets.compare_digest(given.encode(), session.csrf_token.encode()):
            raise _forged()
    return session


async def by_cookie(request: Request) -> Caller | None:
    if (session := await checked_session_of(request)) is None:
        return None
    _refuse_if_late(request.headers.get("x-not-after"))
    return session.caller


def _refuse_if_late(not_after: str | None) -> None:
    """A tap that waited in a bad network, or at a frozen server, must not open a door minutes later."""
    if not_after is not None and not (
        not_after.isdecimal() and len(not_after) < 12 and time.time() <= int(not_after)
    ):
        raise Problem(400, "too_late", "the request took too long to arrive, so it was not carried out")


def _forged() -> Problem:
    return Problem(403, "forged_request", "this request did not come from the console; load the page again")
