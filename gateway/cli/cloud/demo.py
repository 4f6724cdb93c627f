"""`door-gateway demo`."""

import asyncio
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli import main
from gateway.cli.cloud.options import ASSISTANT_MODULES, require_extra
from gateway.cli.options import JsonOption
from gateway.errors import UserError

EXIT_INTERRUPTED = 130

app = typer.Typer()


@app.command()
def demo(
    say: Annotated[
        list[str] | None, typer.Option(help="Play this customer message instead of the showcase. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
    directory: Annotated[
        Path | None, typer.Option("--dir", help="Keep keys and ports in this folder, and stay up.")
    ] = None,
    showcase: Annotated[bool, typer.Option(help="Begin with the outcomes and a broker outage.")] = True,
    model_api: Annotated[
        Literal["openai", "anthropic", "json"] | None,
        typer.Option(help="How the model calls tools. With no model, a rule-based stand-in plays its part."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    model_url: Annotated[str | None, typer.Option(help="The model's server.")] = None,
    model_key_env: Annotated[
        str | None, typer.Option(help="The variable that holds the key for --model-url. No other is sent.")
    ] = None,
    model_timeout: Annotated[float, typer.Option(help="Seconds that the model may take in one turn.")] = 15,
    replies: Annotated[
        Literal["fixed", "model"], typer.Option(help="Fixed replies, or the model's wording beside them.")
    ] = "fixed",
    tools: Annotated[Literal["direct", "mcp"], typer.Option(help="How the tools are run.")] = "direct",
) -> None:
    """Run a simulated store on this machine: broker, lock, the real gateway and the chat assistant."""
    require_extra("demo", ("amqtt", *ASSISTANT_MODULES))
    from pydantic import ValidationError

    from gateway.assistant.config import ModelSettings
    from gateway.demo import run

    try:
        settings = ModelSettings(
            api=model_api or ("openai" if model or model_url else "json"),
            name=model,
            url=model_url,
            key_env=model_key_env,
            timeout_s=model_timeout,
        )
    except ValidationError as error:
        problem = error.errors()[0]
        flags = {"url": "--model-url", "timeout_s": "--model-timeout"}
        flag = flags.get("".join(map(str, problem["loc"])), "--model or --model-url")
        raise UserError(f"{flag}: {problem['msg'].removeprefix('Value error, ')}") from None
    options = run.Options(
        directory=directory.absolute() if directory else None,
        messages=say or (),
        as_json=as_json,
        showcase=showcase,
        stay=not say and (directory is not None or (sys.stdout.isatty() and not as_json)),
        model=settings,
        replies=replies,
        tools=tools,
    )
    if not asyncio.run(run.main(options)) and not options.stay:
        raise typer.Exit(EXIT_INTERRUPTED)


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    # How the demo starts its gateway: as `door-gateway`, but stopping when standard input closes,
    # so that it does not outlive even a demo that was killed.
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
