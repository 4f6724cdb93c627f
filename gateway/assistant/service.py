"""Wires the assistant's parts together."""

import contextlib
import logging
import pkgutil
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.assistant import models, phones
from gateway.assistant.bookings import Bookings
from gateway.assistant.chat.answering import Chat
from gateway.assistant.chat.turn import Tools, TurnServices
from gateway.assistant.config import AssistantSettings, Config
from gateway.assistant.models.base import Model
from gateway.assistant.records.audit import Audit
from gateway.assistant.records.backend import BackendBookings
from gateway.assistant.records.seats import SqlBookings
from gateway.assistant.records.turns import Turns
from gateway.assistant.sign_in import SignIn
from gateway.assistant.tokens import Tokens
from gateway.assistant.tools.doors import Doors
from gateway.assistant.tools.help import Help
from gateway.assistant.tools.passes import Passes
from gateway.assistant.tools.rules import Rules
from gateway.assistant.tools.runner import ToolRunner
from gateway.cloud.service import Service
from gateway.cloud.workers import in_background, repeat
from gateway.errors import UserError

if TYPE_CHECKING:
    from mcp.server import MCPServer

log = logging.getLogger(__name__)
CHECK_PASSES_EVERY_S = 5


@dataclass(frozen=True, kw_only=True)
class Assistant:
    config: Config
    cloud: Service
    chat: Chat
    tool_runner: ToolRunner
    doors: Doors
    passes: Passes
    bookings: Bookings
    tokens: Tokens
    sign_in: SignIn
    audit: Audit
    model_label: str

    def mcp_server(self, stdio_token: str | None = None) -> "MCPServer":
        from gateway.assistant.tools.mcp_server import create_server

        return create_server(
            self.config, self.tool_runner, self.tokens, self.sign_in, self.audit, stdio_token
        )


@contextlib.asynccontextmanager
async def running(config: Config, cloud: Service) -> AsyncIterator[Assistant]:
    """Raises UserError for anything in the configuration that cannot be used."""
    settings = config.assistant
    if not config.has_fleet and not cloud.stores.enrolments:
        raise UserError("gateways.enrolments: missing; list each gateway's enrolment record")
    async with contextlib.AsyncExitStack() as stack:
        tokens = Tokens.from_file(settings.token_secret_file)
        model = models.connect(config.model, settings.ask_phone)
        stack.push_async_callback(model.close)
        assistant = assemble(
            config,
            cloud,
            bookings=_owner_of_bookings(settings, cloud, stack),
            rules=stack.enter_context(contextlib.closing(Rules(settings.rules_dir))),
            model=model,
            tokens=tokens,
        )
        stack.push_async_callback(assistant.doors.finish)
        stack.push_async_callback(assistant.chat.close)
        revoking = repeat(assistant.passes.revoke_cancelled, CHECK_PASSES_EVERY_S)
        await stack.enter_async_context(in_background(revoking))
        _warn_of_unused_database(config)
        if not settings.support:
            log.warning(
                "assistant.support is not set, so a customer who needs a person gets no number to call"
            )
        yield assistant


def assemble(
    config: Config, cloud: Service, *, bookings: Bookings, rules: Rules, model: Model, tokens: Tokens
) -> Assistant:
    """Joins parts that are already open. It starts nothing."""
    database, enrolments = cloud.database, cloud.stores.enrolments
    audit = Audit(database)
    sign_in = SignIn(config.assistant, tokens, cloud.customers, SqlBookings(database))
    cloud.bookings.link_for = sign_in.link_for
    doors = Doors(database, cloud.commands, cloud.presence, audit, tokens)
    passes = Passes(
        config.assistant,
        enrolments,
        database=database,
        issuer=cloud.credentials,
        key=cloud.key,
        bookings=bookings,
        audit=audit,
        tokens=tokens,
    )
    tool_runner = ToolRunner(config, bookings, doors, passes, rules, audit, enrolments)
    tools: Tools = tool_runner
    if config.assistant.tools == "mcp":
        from gateway.assistant.tools.mcp_client import McpTools
        from gateway.assistant.tools.mcp_server import create_server

        tools = McpTools(
            config.mcp.server_url or create_server(config, tool_runner, tokens, sign_in, audit), tokens
        )
    services = TurnServices(
        config=config,
        model=model,
        tools=tools,
        tool_runner=tool_runner,
        help=Help(database, cloud.conditions),
        audit=audit,
    )
    return Assistant(
        config=config,
        cloud=cloud,
        chat=Chat(services, Turns(database), doors, passes, tokens),
        tool_runner=tool_runner,
        doors=doors,
        passes=passes,
        bookings=bookings,
        tokens=tokens,
        sign_in=sign_in,
        audit=audit,
        model_label=model.label,
    )


class _Masking(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        record.message = phones.mask(record.message)
        return super().formatMessage(record)

    def formatException(self, ei: "logging._SysExcInfoType") -> str:  # noqa: N802
        return phones.mask(super().formatException(ei))


def mask_logs() -> None:
    """Masks phone numbers in every library's lines too."""
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Masking(handler.formatter._fmt if handler.formatter else None))


def _owner_of_bookings(
    settings: AssistantSettings, cloud: Service, stack: contextlib.AsyncExitStack
) -> Bookings:
    if settings.booking_url and settings.booking_secret_file:
        backend = BackendBookings(settings.booking_url, settings.booking_secret_file, cloud)
        stack.push_async_callback(backend.close)
        return backend
    return _own_bookings(settings.bookings) if settings.bookings else SqlBookings(cloud.database)


def _own_bookings(name: str) -> Bookings:
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"assistant.bookings: {name} cannot be imported ({error})") from None
    bookings = factory() if callable(factory) else None
    if not isinstance(bookings, Bookings):
        raise UserError(f"assistant.bookings: {name}() must return a gateway.assistant.Bookings")
    return bookings


def _warn_of_unused_database(config: Config) -> None:
    unused = config.assistant.database
    if unused != config.database and (
        "sqlite" not in unused or Path(unused.removeprefix("sqlite:///")).exists()
    ):
        log.warning(
            "the database under [assistant] is not used, because there is a [fleet] table; bring its "
            "bookings over with `door-gateway fleet import`, and then remove it"
        )
