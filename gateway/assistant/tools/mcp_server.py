"""The tools over MCP, for our own chat and for other hosts."""

import contextlib
import dataclasses
import uuid
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import AcceptedElicitation, Context, Elicit, ElicitationResult, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.request_state import RequestStateSecurity
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, create_model

from gateway import __version__
from gateway.assistant.calls import (
    DEFAULT_HOURS,
    NAMES,
    Arguments,
    BookingId,
    BookSeat,
    Caller,
    CancelBooking,
    Change,
    Day,
    EndsAt,
    ExtendBooking,
    GetDoorStatus,
    Hours,
    ListBookings,
    MoreHours,
    Offer,
    OpenDoor,
    Query,
    Refused,
    SearchRules,
    StartsAt,
    Tel,
    ToolResult,
)
from gateway.assistant.config import Config
from gateway.assistant.records.audit import Audit
from gateway.assistant.sign_in import SignIn
from gateway.assistant.tokens import Tokens
from gateway.assistant.tools.runner import ToolRunner

TURN_META = "door-gateway/turn"
_CONFIRM_WITHIN_S = 120


class Confirmation(BaseModel):
    confirm: bool = Field(description="Go ahead")


@dataclasses.dataclass(frozen=True)
class _Terms:
    """Without a question, the call comes from our own chat, or will be refused."""

    arguments: Change
    question: str | None = None
    offer: Offer | None = None


class _Answered(NamedTuple):
    arguments: Change
    answer: object
    offer: Offer | None


@dataclasses.dataclass(frozen=True)
class _ToolCalls:
    """Works out who is calling, and whether they agreed."""

    config: Config
    tool_runner: ToolRunner
    tokens: Tokens
    sign_in: SignIn
    audit: Audit
    stdio_token: str | None

    async def verify_token(self, token: str) -> AccessToken | None:
        identity = await self.sign_in.identify(token)
        if identity is None:
            return None
        return AccessToken(token=token, client_id="host", subject=identity.customer, scopes=[])

    async def caller(self, ctx: Context) -> Caller:
        # The SDK checks bearer tokens on HTTP only.
        bearer = get_access_token()
        identity = await self.sign_in.identify(bearer.token if bearer else self.stdio_token or "")
        if turn := (ctx.request_context.meta or {}).get(TURN_META):
            caller = self.tokens.verify_caller(str(turn))
            if caller and (identity is None or identity.customer == caller.customer):
                return caller
        elif identity:
            return Caller(
                customer=identity.customer,
                store=identity.store,
                language=self.config.assistant.language,
                command_id=f"mcp-{self.tokens.digest(str(uuid.uuid4()))}",
            )
        raise ToolError("not signed in: the token is missing, wrong or expired")

    async def terms(self, ctx: Context, arguments: Change) -> _Terms:
        if not (caller := await self.caller(ctx)).in_chat:
            with contextlib.suppress(Refused):
                say = self.tool_runner.replies(caller)
                return _Terms(arguments, *await self.tool_runner.changes.offer(caller, arguments, say))
        return _Terms(arguments)

    async def ask_about(self, ctx: Context, terms: _Terms) -> Confirmation | Elicit[Confirmation]:
        if terms.question:
            return Elicit(terms.question, Confirmation)
        return Confirmation(confirm=(await self.caller(ctx)).agreed)

    async def ask(self, ctx: Context, arguments: OpenDoor) -> Confirmation | Elicit[Confirmation]:
        """The SDK may run this twice for one call, so it changes nothing."""
        caller = await self.caller(ctx)
        if caller.in_chat:
            return Confirmation(confirm=caller.agreed)
        asked = await self.tool_runner.question(caller, arguments)
        if asked is None:
            return Confirmation(confirm=False)
        question, doors = asked
        if not doors:
            return Elicit(question, Confirmation)
        choice = Field(description="Which door", json_schema_extra={"enum": [*doors]})
        return Elicit(question, create_model("DoorChoice", __base__=Confirmation, door=(str, choice)))

    async def run(
        self, ctx: Context, arguments: Arguments, answer: object = None, offer: Offer | None = None
    ) -> ToolResult:
        agreed = isinstance(answer, AcceptedElicitation) and answer.data.confirm
        caller = dataclasses.replace(await self.caller(ctx), agreed=agreed)
        if not caller.in_chat:
            if isinstance(answer, AcceptedElicitation):
                caller = dataclasses.replace(caller, door=getattr(answer.data, "door", None))
            caller = dataclasses.replace(caller, offer=offer.model_dump() if offer else None)
            name = NAMES[type(arguments)]
            await self.audit.note(caller, "proposal", f"MCP host: {name}({arguments.model_dump_json()})")
        return await self.tool_runner.run(caller, arguments)


def create_server(
    config: Config,
    tool_runner: ToolRunner,
    tokens: Tokens,
    sign_in: SignIn,
    audit: Audit,
    stdio_token: str | None = None,
) -> MCPServer:
    calls = _ToolCalls(config, tool_runner, tokens, sign_in, audit, stdio_token)
    url = config.mcp.public_url
    # Tokens come from the operator's login, not from OAuth, so a 401 points to no metadata.
    auth = {"issuer_url": url, "resource_server_url": None}
    server = MCPServer(
        "door-gateway",
        version=__version__,
        instructions="Tell the user each result's `message` as it is. Only `confirmed` means opened.",
        log_level=None,
        token_verifier=calls if url else None,
        auth=AuthSettings.model_validate(auth) if url else None,
        # One key for all workers: the answer to a question may reach another than the one that asked.
        request_state_security=RequestStateSecurity(keys=[tokens.digest("mcp")], ttl=_CONFIRM_WITHIN_S),
    )
    for arguments, tool in _tools(calls).items():
        acts = issubclass(arguments, OpenDoor | Change)
        hints = ToolAnnotations(read_only_hint=not acts, destructive_hint=acts, idempotent_hint=not acts)
        server.add_tool(tool, NAMES[arguments], description=arguments.__doc__, annotations=hints)
    return server


def _tools(calls: _ToolCalls) -> dict[type[Arguments], Callable[..., Any]]:
    async def ask_to_open(ctx: Context, tel: str | None) -> Confirmation | Elicit[Confirmation]:
        return await calls.ask(ctx, OpenDoor(tel=tel))

    async def open_door(
        ctx: Context,
        answer: Annotated[ElicitationResult[Confirmation], Resolve(ask_to_open)],
        tel: Tel | None = None,
    ) -> ToolResult:
        return await calls.run(ctx, OpenDoor(tel=tel), answer)

    async def get_door_status(ctx: Context) -> ToolResult:
        return await calls.run(ctx, GetDoorStatus())

    async def list_bookings(ctx: Context) -> ToolResult:
        return await calls.run(ctx, ListBookings())

    async def search_rules(ctx: Context, query: Query) -> ToolResult:
        return await calls.run(ctx, SearchRules(query=query))

    return {
        OpenDoor: open_door,
        **_changing_tools(calls),
        GetDoorStatus: get_door_status,
        ListBookings: list_bookings,
        SearchRules: search_rules,
    }


def _changing_tools(calls: _ToolCalls) -> dict[type[Arguments], Callable[..., Any]]:
    def confirmed(find_terms: Callable[..., Any]) -> Resolve:
        """Keeps the terms with the answer, so that the call is refused if they have changed meanwhile."""

        async def ask(
            ctx: Context, terms: Annotated[_Terms, Resolve(find_terms)]
        ) -> Confirmation | Elicit[Confirmation]:
            return await calls.ask_about(ctx, terms)

        def pair(
            terms: Annotated[_Terms, Resolve(find_terms)],
            answer: Annotated[ElicitationResult[Confirmation], Resolve(ask)],
        ) -> _Answered:
            return _Answered(terms.arguments, answer, terms.offer)

        return Resolve(pair)

    async def to_book(ctx: Context, hours: int, starts_at: str | None) -> _Terms:
        return await calls.terms(ctx, BookSeat(hours=hours, starts_at=starts_at))

    async def to_cancel(ctx: Context, booking: str | None, day: str | None) -> _Terms:
        return await calls.terms(ctx, CancelBooking(booking=booking, day=day))

    async def to_extend(
        ctx: Context, booking: str | None, day: str | None, hours: float | None, ends_at: str | None
    ) -> _Terms:
        return await calls.terms(ctx, ExtendBooking(booking=booking, day=day, hours=hours, ends_at=ends_at))

    # The SDK hands each tool's arguments to its function above.
    async def book_seat(
        ctx: Context,
        answered: Annotated[_Answered, confirmed(to_book)],
        hours: Hours = DEFAULT_HOURS,
        starts_at: StartsAt = None,
    ) -> ToolResult:
        return await calls.run(ctx, *answered)

    async def cancel_booking(
        ctx: Context,
        answered: Annotated[_Answered, confirmed(to_cancel)],
        booking: BookingId = None,
        day: Day = None,
    ) -> ToolResult:
        return await calls.run(ctx, *answered)

    async def extend_booking(
        ctx: Context,
        answered: Annotated[_Answered, confirmed(to_extend)],
        booking: BookingId = None,
        day: Day = None,
        hours: MoreHours = None,
        ends_at: EndsAt = None,
    ) -> ToolResult:
        return await calls.run(ctx, *answered)

    return {BookSeat: book_seat, CancelBooking: cancel_booking, ExtendBooking: extend_booking}
