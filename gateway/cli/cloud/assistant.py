"""`door-gateway assistant`: serve the chat, sign a customer in, and see how it works."""

import asyncio
import json
import os
from datetime import UTC, datetime
from typing import Annotated

import typer

from gateway.cli.cloud import assistant_bookings, assistant_wechat
from gateway.cli.cloud.options import (
    ConfigFile,
    Name,
    check_hours,
    load_assistant_config,
    load_config,
    with_database,
)
from gateway.cli.options import JsonOption
from gateway.errors import UserError

TOKEN_VARIABLE = "DOOR_ASSISTANT_TOKEN"

app = typer.Typer()
commands = typer.Typer(invoke_without_command=True)
commands.add_typer(assistant_bookings.commands)
commands.add_typer(assistant_wechat.commands, name="wechat")
app.add_typer(commands, name="assistant")


@commands.callback()
def assistant(context: typer.Context, config: ConfigFile = None) -> None:
    """Serve the chat API and page. Its commands manage the built-in seats."""
    context.obj = config
    if context.invoked_subcommand is None:
        loaded = load_config(context, config)
        from gateway.cli.cloud.serving import serve

        asyncio.run(serve(loaded))


@commands.command()
def mcp(context: typer.Context, config: ConfigFile = None) -> None:
    """Serve the tools over MCP on stdio, for the customer whose token is in DOOR_ASSISTANT_TOKEN."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant import service
    from gateway.assistant.config import ModelSettings
    from gateway.cloud import service as cloud
    from gateway.common.logs import start_logging

    async def serve() -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        # The host brings the model, so ours needs no key here.
        modelless = loaded.model_copy(update={"model": ModelSettings()})
        async with cloud.running(modelless) as shared, service.running(modelless, shared) as running:
            if await running.sign_in.identify(token) is None:
                raise UserError(f"{TOKEN_VARIABLE} holds no valid token; `assistant token` issues one")
            await running.mcp_server(token).run_stdio_async()

    start_logging(verbose=False)
    service.mask_logs()
    asyncio.run(serve())


@commands.command()
def check(context: typer.Context, config: ConfigFile = None) -> None:
    """Try the configured model on a few messages, and say what to change. Opens nothing."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant import models
    from gateway.assistant.chat.model_check import check_model

    async def count_problems() -> int:
        model, problems = models.connect(loaded.model, loaded.assistant.ask_phone), 0
        typer.echo(f"model: {model.label}")
        try:
            async for finding in check_model(loaded, model):
                typer.echo(
                    f"{'FAIL' if finding.problem else 'ok  '} {finding.message} ({finding.seconds:.1f} s)"
                )
                if finding.problem:
                    typer.echo(f"     {finding.problem}")
                    problems += 1
        finally:
            await model.close()
        return problems

    if asyncio.run(count_problems()):
        raise typer.Exit(1)


@commands.command()
def token(
    context: typer.Context,
    customer: Name,
    store: Annotated[str | None, typer.Option(help="Confine the chat to this store.")] = None,
    hours: float = 12,
    config: ConfigFile = None,
) -> None:
    """Print a token that signs a customer in."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.records.seats import SqlBookings
    from gateway.assistant.tokens import Identity, Tokens

    check_hours(hours)
    if not loaded.assistant.bookings and not with_database(
        loaded, lambda each: SqlBookings(each).customer(customer)
    ):
        raise UserError(f"there is no customer {customer!r}; `assistant add-customer` adds one")
    tokens = Tokens.from_file(loaded.assistant.token_secret_file)
    typer.echo(tokens.issue(Identity(customer, store), hours * 3600))


@commands.command()
def audit(
    context: typer.Context,
    command_id: Annotated[str | None, typer.Argument()] = None,
    customer: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 100,
    as_json: JsonOption = False,
    config: ConfigFile = None,
) -> None:
    """Print the latest proposals, decisions and outcomes."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.records.audit import Audit

    entries = with_database(
        loaded, lambda each: Audit(each).read(command_id=command_id, customer=customer, limit=limit)
    )
    for entry in entries:
        at = datetime.fromtimestamp(entry["at"], UTC).isoformat(timespec="seconds")
        line = f"{at} {entry['command_id']} {entry['step']}: {entry['detail']!r}"
        typer.echo(json.dumps(entry) if as_json else line)
