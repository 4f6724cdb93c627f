"""The commands that set up readers on site."""

import asyncio
import contextlib
import json
import time
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.common.text import wrap
from gateway.edge.config.model import Config, load_config
from gateway.technician import readers
from gateway.technician.local_gateway import run_interruptibly

app = typer.Typer()
group = typer.Typer(help="See what a reader sends, and set an OSDP reader's key.", no_args_is_help=True)
app.add_typer(group, name="readers")

ReaderName = Annotated[str | None, typer.Argument(help="The reader's name in the configuration.")]


@group.command()
def watch(
    reader: ReaderName = None,
    config: ConfigOption = INSTALLED_CONFIG,
    once: Annotated[bool, typer.Option("--once", help="Exit after the first code.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what the readers send, until Ctrl-C.

    A card's number is shown, so that you can grant it. Of a PIN or a pass, only the length is shown.
    """
    settings = load_config(config)
    run_interruptibly(_watch(settings, readers.choose_readers(settings, reader), once, as_json))


async def _watch(config: Config, names: list[str], once: bool, as_json: bool) -> None:
    before = None
    async with contextlib.aclosing(readers.reader_messages(config, names)) as messages:
        async for message in messages:
            for change in readers.changes(before, message):
                line = wrap(readers.sentence(change), time.strftime("%H:%M:%S "))
                typer.echo(json.dumps(change) if as_json else line)
            if once and message["codes"]:
                return
            before = message


@group.command("set-key")
def set_key(
    reader: ReaderName = None,
    config: ConfigOption = INSTALLED_CONFIG,
    old_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The key that the reader has now, if it is not new.")
    ] = None,
) -> None:
    """Give an OSDP reader its key.

    The key is the one in the reader's key_file, which is made if it is missing.

    Someone who listens to the cable while a new reader gets its key can learn it.
    Use a cable that you can see from end to end.
    """
    typer.echo(wrap(asyncio.run(readers.set_key(load_config(config), reader, old_key)), rest=""))
