"""`door-gateway assistant wechat`: setting up the official account."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.cli.cloud.options import ConfigFile, Name, load_assistant_config, with_database
from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.assistant.channels.wechat.api import Api
    from gateway.assistant.config import Config, WeChatSettings
    from gateway.cloud.database.connection import Database

T = TypeVar("T")
commands = typer.Typer(help="Set up and check the WeChat official account.", no_args_is_help=True)


@commands.command()
def check(context: typer.Context, config: ConfigFile = None) -> None:
    """Check the files, the secret and the IP allow-list. Sends nothing to anyone."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.channels.wechat.cipher import Cipher

    Cipher.from_settings(_settings(loaded))
    _with_api(loaded, lambda api: api.token())
    typer.echo("ok: WeChat accepts the AppID, the secret and this machine's address")


@commands.command()
def menu(context: typer.Context, config: ConfigFile = None) -> None:
    """Replace the account's whole menu with two buttons: open the door, and call a person."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.channels.wechat.words import MENU

    labels = {key: labels[loaded.assistant.language] for key, labels in MENU.items()}
    _with_api(loaded, lambda api: api.set_menu(labels))
    typer.echo(f"the menu is set: {', '.join(labels.values())}")


@commands.command()
def scene_code(
    context: typer.Context,
    store: Name,
    out: Annotated[Path, typer.Option("--out", "-o", help="The PNG file to write.")],
    config: ConfigFile = None,
) -> None:
    """Make the permanent QR code that chooses a store. Scanning it opens nothing."""
    loaded = load_assistant_config(context, config)
    import segno

    from gateway.assistant.channels.wechat.scenes import MAX_SCENE_CHARS, store_of
    from gateway.assistant.records.seats import SqlBookings
    from gateway.cloud.stores.enrolment_files import EnrolmentFiles

    async def exists(database: "Database") -> bool:
        await EnrolmentFiles(database, loaded.gateways.enrolments).load()
        return await store_of(store, SqlBookings(database), database) is not None

    if len(store) > MAX_SCENE_CHARS:
        raise UserError(f"WeChat takes an id of at most {MAX_SCENE_CHARS} characters")
    if not loaded.assistant.bookings and not with_database(loaded, exists):
        raise UserError(f"there is no store {store!r}; give the id of its gateway, or the one from add-store")
    code = segno.make_qr(_with_api(loaded, lambda api: api.scene_code(store)), error="Q")
    try:
        code.save(str(out), kind="png", scale=24)
    except OSError as error:
        raise UserError(f"{out}: cannot be written ({error.strerror})") from None
    typer.echo(f"wrote {out}; print it for the entrance")


def _settings(config: "Config") -> "WeChatSettings":
    if config.wechat is None:
        raise UserError(
            "wechat: missing; add a [wechat] table with app_id, secret_file, token_file and aes_key_file"
        )
    return config.wechat


def _with_api(config: "Config", work: Callable[["Api"], Awaitable[T]]) -> T:
    from gateway.assistant.channels.wechat.api import Api

    async def run() -> T:
        async with contextlib.aclosing(Api(_settings(config))) as api:
            return await work(api)

    return asyncio.run(run())
