"""What `door-gateway fleet` and `door-gateway assistant` share: their file and its database."""

import asyncio
import importlib.util
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.assistant.config import Config as AssistantConfig
    from gateway.cloud.config import Config
    from gateway.cloud.database.connection import Database

T = TypeVar("T")
FLEET_MODULES = ("alembic", "apprise", "pwdlib", "sqlalchemy", "standardwebhooks")
ASSISTANT_MODULES = (*FLEET_MODULES, "anthropic", "defusedxml", "mcp", "openai", "opencc", "rjieba")


def require_extra(extra: str, modules: tuple[str, ...]) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise UserError(
            f'this command needs {", ".join(missing)}; in the checkout, run: pip install ".[{extra}]"'
        )


def check_name(value: str) -> str:
    if not 0 < len(value.strip()) <= 128 or not value.isprintable():
        raise typer.BadParameter("must be 1 to 128 printable characters")
    return value.strip()


ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="The service's file; or set DOOR_FLEET_CONFIG or DOOR_ASSISTANT_CONFIG."
    ),
]
Name = Annotated[str, typer.Argument(callback=check_name)]
Replace = Annotated[bool, typer.Option("--replace", help="Change it if it exists.")]


def check_hours(hours: float) -> None:
    if not 0 < hours <= 366 * 24:
        raise UserError("--hours must be above 0 and at most a year")


def config_path(context: typer.Context, path: Path | None) -> Path:
    group = "assistant" if "assistant" in context.command_path.split()[1:] else "fleet"
    require_extra(group, FLEET_MODULES)
    variables = sorted(
        ("DOOR_FLEET_CONFIG", "DOOR_ASSISTANT_CONFIG"), key=lambda name: group.upper() not in name
    )
    if not (chosen := path or context.obj or next(filter(None, map(os.environ.get, variables)), None)):
        raise UserError("name the configuration with --config FILE; `door-gateway fleet init` writes one")
    return Path(chosen)


def load_config(context: typer.Context, path: Path | None) -> "Config":
    """Only a file with an assistant needs the assistant's libraries."""
    path = config_path(context, path)
    from gateway.cloud.config import Config
    from gateway.common.settings import load_settings

    return load_settings(path, Config, _with_assistant)


def load_assistant_config(context: typer.Context, path: Path | None) -> "AssistantConfig":
    require_extra("assistant", ASSISTANT_MODULES)
    from gateway.assistant.config import Config

    if not isinstance(config := load_config(context, path), Config):
        raise UserError("assistant: missing; add an [assistant] table with token_secret_file")
    return config


def _with_assistant(tables: Iterable[str]) -> "type[Config] | None":
    if {"assistant", "model", "mcp", "wechat"}.isdisjoint(tables):
        return None
    require_extra("assistant", ASSISTANT_MODULES)
    from gateway.assistant.config import Config

    return Config


def with_database(config: "Config", work: Callable[["Database"], Awaitable[T]]) -> T:
    from gateway.cloud.problems import Problem
    from gateway.cloud.service import open_database

    async def run() -> T:
        with open_database(config) as database:
            return await work(database)

    try:
        return asyncio.run(run())
    except Problem as problem:
        raise UserError(problem.detail) from None


def local_caller() -> str:
    """For the audit table. No API key can have this name."""
    return f"(command line: {os.environ.get('SUDO_USER') or os.environ.get('USER') or os.getuid()})"
