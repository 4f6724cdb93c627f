"""The chat API and its page, and the MCP endpoint."""

import contextlib
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway import __version__
from gateway.assistant.buttons import Button, Press, button, open_buttons
from gateway.assistant.calls import Caller
from gateway.assistant.replies import Contact, Replies
from gateway.assistant.service import Assistant, log
from gateway.assistant.text import Language
from gateway.assistant.tokens import Identity
from gateway.assistant.tools.passes import ShownPass
from gateway.cloud.api.errors import mistakes
from gateway.cloud.limits import bearer_token, read_body
from gateway.cloud.problems import Problem
from gateway.cloud.serving import NO_TELEMETRY

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 64 * 1024
_STATUS = {None: 200, "empty": 422, "too_long": 413, "too_many": 429, "id_reused": 409}
MessageId = Annotated[str, Field(pattern=r"^[A-Za-z0-9._:-]{1,128}$")]


class _Identified(BaseModel):
    id: MessageId = Field(description="New for each message, kept for a retry")
    written_during: MessageId | None = Field(
        default=None, description="The oldest message that had no reply yet when this one was written"
    )


class ChatMessage(_Identified):
    text: str


class HelpRequest(_Identified):
    language: Language | None = None


class OpenRequest(HelpRequest):
    door: str | None = Field(
        default=None, pattern=r"^[\w.:-]{1,64}$", description="If the booking has several"
    )


class Welcome(BaseModel):
    store: str | None
    greeting: str
    buttons: list[Button]
    menu: list[Button] = Field(description="To show at all times. The last one calls a person")
    support: Contact | None


class Progress(BaseModel):
    waiting_for: Literal["store", "bookings", "reply"]


class _Customer(HTTPBearer):
    """As an HTTPBearer, it tells the OpenAPI document that the route needs a token."""

    async def __call__(self, request: Request) -> Any:  # type: ignore[override]
        return request.scope["identity"]


Customer = Annotated[Identity, Depends(_Customer(scheme_name="HTTPBearer"))]


class ChatReply(BaseModel):
    reply: str
    command_id: str
    door: dict[str, Any] | None = Field(description="The result's claims, or null if no command was sent")
    refusal: str | None
    buttons: list[Button]
    support: Contact | None = Field(description="How to reach the staff, if the reply names them")
    entry_pass: ShownPass | None = Field(
        serialization_alias="pass", description="A pass to show, if the store did not answer"
    )


class _CheckRequest:
    """Finds the customer before any of the body is read, limits the body, and adds the answer's headers."""

    def __init__(self, app: ASGIApp, assistant: Assistant) -> None:
        self._app, self._assistant = app, assistant

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # From this the page works out how long a reply was on its way.
                headers["Server-Timing"] = f"app;dur={(time.monotonic() - started) * 1000:.0f}"
                headers["Content-Security-Policy"] = "default-src 'self'; img-src data:"
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store"
                headers["Service-Worker-Allowed"] = "../"
            await send(message)

        answer = self._app
        if scope["type"] == "http":
            try:
                path = scope["path"].removeprefix(scope.get("root_path", ""))
                if path.startswith("/v1/") and not await self._identify(scope):
                    answer = self._sign_in_first(Request(scope))
                else:
                    receive = await read_body(scope, receive, MAX_BODY_BYTES)
            except Problem as error:
                answer = JSONResponse({"detail": error.detail}, error.status)
        await answer(scope, receive, send_with_headers)

    async def _identify(self, scope: Scope) -> bool:
        token = bearer_token(scope)
        scope["identity"] = token and await self._assistant.sign_in.identify(token)
        return bool(scope["identity"])

    def _sign_in_first(self, request: Request) -> Response:
        settings = self._assistant.config.assistant
        body = {
            "detail": "the token is missing, wrong or expired",
            "reply": Replies(_accepted_language(request, settings.language), settings.support)("sign_in"),
            "sign_in_url": settings.sign_in_url,
            "support": jsonable_encoder(self._assistant.chat.support),
        }
        return JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})


def create_app(assistant: Assistant) -> FastAPI:
    public_url = assistant.config.mcp.public_url
    mcp = None
    if public_url:
        from gateway.assistant.channels.mcp_http import McpEndpoint

        mcp = McpEndpoint(assistant.mcp_server, public_url)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with mcp.running() if mcp else contextlib.nullcontext():
            yield

    app = FastAPI(
        title="door assistant",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        telemetry=NO_TELEMETRY,
    )
    app.add_middleware(_CheckRequest, assistant)
    _add_handlers(app, assistant)
    _add_customer_routes(app, assistant)
    if assistant.config.wechat:
        from gateway.assistant.channels.wechat.route import router

        app.include_router(router(assistant, assistant.config.wechat))

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok", "model": assistant.model_label}

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=STATIC))
    if mcp:
        app.mount("/", mcp)
    return app


def _add_customer_routes(app: FastAPI, assistant: Assistant) -> None:
    @app.post("/v1/open")
    async def open_door(request: OpenRequest, identity: Customer, response: Response) -> ChatReply:
        return await reply_to(request, Press(request.language, request.door).text, identity, response)

    @app.post("/v1/help")
    async def call_a_person(request: HelpRequest, identity: Customer, response: Response) -> ChatReply:
        return await reply_to(request, Press(request.language, action="help").text, identity, response)

    @app.post("/v1/chat")
    async def chat(message: ChatMessage, identity: Customer, response: Response) -> ChatReply:
        return await reply_to(message, message.text, identity, response)

    async def reply_to(message: _Identified, text: str, identity: Identity, response: Response) -> ChatReply:
        answer = await assistant.chat.answer(identity, message.id, text, message.written_during)
        response.status_code = _STATUS[answer.refusal]
        return ChatReply(**vars(answer))

    @app.get("/v1/chat/{message_id}")
    async def earlier_answer(message_id: str, identity: Customer) -> ChatReply:
        if answer := await assistant.chat.earlier_answer(identity, message_id):
            return ChatReply(**vars(answer))
        raise HTTPException(404, "no message with this id has arrived")

    @app.get("/v1/chat/{message_id}/pass")
    async def earlier_pass(message_id: str, identity: Customer) -> ShownPass:
        if shown := await assistant.chat.earlier_pass(identity, message_id):
            return shown
        raise HTTPException(404, "this message has no pass that is still valid")

    @app.get("/v1/chat/{message_id}/progress")
    async def progress(message_id: str, identity: Customer) -> Progress:
        return Progress(waiting_for=await assistant.chat.waiting_for(identity, message_id))

    @app.get("/v1/welcome")
    async def welcome(request: Request, identity: Customer) -> Welcome:
        language = _accepted_language(request, assistant.config.assistant.language)
        caller = Caller(
            customer=identity.customer, store=identity.store, language=language, command_id="welcome"
        )
        circumstances = await assistant.tool_runner.circumstances(caller)
        return Welcome(
            store=circumstances.store.name if circumstances.store else None,
            greeting=assistant.tool_runner.replies(caller)("greeting"),
            buttons=open_buttons(language, circumstances.doors.booked),
            menu=[button(language, "bookings"), button(language, "help")],
            support=assistant.chat.support,
        )


def _accepted_language(request: Request, otherwise: Language) -> Language:
    first = request.headers.get("accept-language", "")[:2].lower()
    return "en" if first == "en" else "zh" if first == "zh" else otherwise


def _add_handlers(app: FastAPI, assistant: Assistant) -> None:
    settings = assistant.config.assistant

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": mistakes(error)}, 422)

    @app.exception_handler(SQLAlchemyError)
    async def no_database(_: Request, error: SQLAlchemyError) -> Response:
        log.error("the database failed: %s", error)
        return JSONResponse({"reply": Replies(settings.language, settings.support)("broken")}, 503)
