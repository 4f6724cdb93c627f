"""The commands of `door-gateway fleet` for the people who sign in to the console."""

import json
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from gateway.cli.cloud import fleet
from gateway.cli.cloud.options import ConfigFile, load_config, local_caller, with_database
from gateway.cli.options import JsonOption

if TYPE_CHECKING:
    from gateway.cloud.console.users import Users

T = TypeVar("T")
UserName = Annotated[str, typer.Argument(help="The name with which the person signs in.")]
RoleOption = Annotated[Literal["viewer", "operator", "admin"], typer.Option(case_sensitive=False)]

# The commands below join the group `fleet`, so this has none of its own.
app = typer.Typer()


def _with_users(context: typer.Context, config: Path | None, work: Callable[["Users"], Awaitable[T]]) -> T:
    loaded = load_config(context, config)
    from gateway.cloud.console.users import Users

    return with_database(loaded, lambda database: work(Users(database)))


@fleet.commands.command()
def add_user(context: typer.Context, name: UserName, role: RoleOption, config: ConfigFile = None) -> None:
    """Add a user of the console, and print the password. It is shown only this once."""
    typer.echo(_with_users(context, config, lambda users: users.add(local_caller(), name, role)))


@fleet.commands.command()
def list_users(context: typer.Context, as_json: JsonOption = False, config: ConfigFile = None) -> None:
    """List the console's users by name."""
    users = _with_users(context, config, lambda users: users.all())
    if as_json:
        typer.echo(json.dumps([user.model_dump() for user in users]))
        return
    for user in users:
        added = datetime.fromtimestamp(user.created_at).astimezone()
        typer.echo(f"{added:%Y-%m-%d}  {user.role:<8}  {user.name}")


@fleet.commands.command()
def set_role(context: typer.Context, name: UserName, role: RoleOption, config: ConfigFile = None) -> None:
    """Change a user's role, at once."""
    _with_users(context, config, lambda users: users.set_role(local_caller(), name, role))
    typer.echo(f"The user {name} now has the role {role}.")


@fleet.commands.command()
def reset_password(context: typer.Context, name: UserName, config: ConfigFile = None) -> None:
    """Sign a user out everywhere, and print a new password."""
    typer.echo(_with_users(context, config, lambda users: users.reset_password(local_caller(), name)))


@fleet.commands.command()
def withdraw_user(context: typer.Context, name: UserName, config: ConfigFile = None) -> None:
    """Remove a user, who is signed out at once, and list the codes that they issued."""
    issued = _with_users(context, config, lambda users: users.withdraw(local_caller(), name))
    typer.echo(f"The user {name} can no longer sign in.")
    if issued:
        typer.echo("They issued these codes, which work until you revoke them:")
    for row in issued:
        typer.echo(
            f"{row.credential}  {row.kind:<4}  {row.gateway}  {row.door}  {row.customer or row.sub or ''}"
        )
