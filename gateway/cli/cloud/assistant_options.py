"""What the commands of `door-gateway assistant` share: their options, their file and its database."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.assistant.config import Config
    from gateway.assistant.store.database import Database

ASSISTANT_MODULES = ("alembic", "anthropic", "mcp", "openai", "opencc", "rjieba", "sqlalchemy")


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
    Path | None, typer.Option("--config", "-c", help="The assistant's file; or set DOOR_ASSISTANT_CONFIG.")
]
Name = Annotated[str, typer.Argument(callback=check_name)]
Replace = Annotated[bool, typer.Option("--replace", help="Change it if it exists.")]


def check_hours(hours: float) -> None:
    if not 0 < hours <= 366 * 24:
        raise UserError("--hours must be above 0 and at most a year")


def load_config(context: typer.Context, path: Path | None) -> "Config":
    require_extra("assistant", ASSISTANT_MODULES)
    from gateway.assistant.config import Config
    from gateway.common.settings import load_settings

    chosen = path or context.obj or os.environ.get("DOOR_ASSISTANT_CONFIG")
    if not chosen:
        raise UserError("name the assistant's configuration with --config FILE")
    return load_settings(Path(chosen), Config)


@contextlib.contextmanager
def open_database(config: "Config", *, for_bookings: bool = False) -> Iterator["Database"]:
    from gateway.assistant.store.database import Database

    if for_bookings and config.assistant.bookings:
        raise UserError(f"bookings come from {config.assistant.bookings}; change them there")
    with contextlib.closing(Database(config.assistant.database)) as database:
        yield database
