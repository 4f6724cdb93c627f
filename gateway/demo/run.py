"""What `door-gateway demo` does, in order."""

import asyncio
import contextlib
import json
import logging
import signal
import tempfile
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from gateway.assistant.config import Config, ModelSettings
from gateway.common.settings import load_settings
from gateway.demo import folder, showcase, store
from gateway.demo.serving import listen, serving
from gateway.demo.store import DemoStore

if TYPE_CHECKING:
    from gateway.assistant.service import Assistant
    from gateway.cloud.service import Service

RULES = Path(__file__).with_name("rules")
# A person needs time to push the door. A script only waits for it to relock.
PULSE_S, SCRIPT_PULSE_S = 3, 1
# Without a kept folder the page takes this port if it is free, so that an open page finds the next run.
PAGE_PORT = 8470


@dataclass(frozen=True, kw_only=True)
class Options:
    directory: Path | None
    messages: Sequence[str]
    as_json: bool
    showcase: bool
    stay: bool
    model: ModelSettings
    replies: str
    tools: str

    @property
    def console(self) -> bool:
        """A program that reads the JSON gets one store, and nothing else on its broker."""
        return self.stay and not self.as_json


async def main(options: Options) -> bool:
    """False if a signal cut it short."""
    # amqtt reports every client that leaves as a fault.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.getLogger("gateway.client").setLevel(logging.ERROR)  # the broker is stopped on purpose
    work = asyncio.create_task(_run(options))

    def stop() -> None:
        if not work.cancelling():  # a second Ctrl-C must not interrupt the stopping
            work.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await work
    return not work.cancelled()


async def _run(options: Options) -> None:
    async with contextlib.AsyncExitStack() as stack:
        path = options.directory or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="door-demo-"))
        )
        ports = folder.prepare(path, SCRIPT_PULSE_S if options.messages else PULSE_S)
        demo = await stack.enter_async_context(store.running(path, ports))
        # The assistant loads while the gateway starts.
        chats = options.messages or options.stay
        cloud, assistant = await stack.enter_async_context(_service(path, options)) if chats else (None, None)
        await demo.at_rest()
        if assistant and options.messages:
            await _script(demo, assistant, options)
        elif options.showcase:
            await _showcase(demo, options.as_json)
        if cloud and assistant and options.stay:
            await _stay(demo, cloud, assistant, options)


@contextlib.asynccontextmanager
async def _service(path: Path, options: Options) -> AsyncIterator[tuple["Service", "Assistant"]]:
    from gateway.assistant import service
    from gateway.cloud import service as cloud

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    service.mask_logs()
    config = load_settings(path / "assistant.toml", Config)
    chosen = {"replies": options.replies, "tools": options.tools, "rules_dir": RULES}
    settings = config.assistant.model_copy(update=chosen | {"free_text": options.replies == "model"})
    config = config.model_copy(update={"assistant": settings, "model": options.model})
    if options.console:
        config = config.model_copy(
            update={"fleet": config.fleet.model_copy(update={"database": settings.database})}
        )
    async with cloud.running(config) as shared, service.running(config, shared) as assistant:
        await store.add_customers(shared.database)
        yield shared, assistant


async def _script(demo: DemoStore, assistant: "Assistant", options: Options) -> None:
    from gateway.assistant.tokens import Identity

    for number, text in enumerate(options.messages, 1):
        answer = await assistant.chat.answer(Identity(store.CUSTOMER), str(uuid.uuid4()), text)
        if options.as_json:
            typer.echo(json.dumps({"reply": answer.reply, "pulses": demo.door.pulses, "door": answer.door}))
        else:
            typer.echo(_printable(f"> {text}\n{answer.reply}\n(pulses so far: {demo.door.pulses})\n"))
        if answer.door and number < len(options.messages):
            await demo.at_rest()  # or the next opening would only lengthen this pulse, and go uncounted


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() or each.isspace() else "\ufffd" for each in text)


async def _showcase(demo: DemoStore, as_json: bool) -> None:
    if as_json:
        steps = [step async for step in showcase.play(demo)]
        typer.echo(json.dumps({"showcase": steps, "outage": await showcase.play_outage(demo)}))
        return
    typer.echo("Signed commands go over MQTT to the real gateway, which drives a simulated board and lock.\n")
    async for step in showcase.play(demo):
        typer.echo(showcase.describe(step))
    typer.echo(showcase.describe_outage(await showcase.play_outage(demo)))


async def _stay(demo: DemoStore, cloud: "Service", assistant: "Assistant", options: Options) -> None:
    """Serves the pages until the demo is stopped."""
    from gateway.demo import console
    from gateway.demo.page import create_app

    port = demo.ports.page if options.directory else PAGE_PORT
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(listen(port, or_any=not options.directory))
        login = await stack.enter_async_context(console.running(demo, cloud)) if options.console else None
        app = create_app(assistant, demo, await demo.grant_pin(), login)
        addresses = store.addresses(demo, await stack.enter_async_context(serving(app, listener)))
        lines = [f"Chat with the door at {addresses['page_url']}"]
        if login:
            shown = "See three stores in the console at {url} (name: {name}, password: {password})"
            lines.append(shown.format_map(login))

        announcement = demo.folder / "demo.json"
        folder.write_json(announcement, addresses)
        # Whoever waits for this file must not take the last run's for the next one's.
        stack.callback(announcement.unlink, missing_ok=True)
        lines += [f"Keys and addresses for your own client: {announcement}", "Ctrl-C stops everything."]
        typer.echo(json.dumps(addresses) if options.as_json else "\n".join(["", *lines]))
        await demo.gateway.wait()
        raise demo.trouble()
