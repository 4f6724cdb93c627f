"""`test` and `commission`: the two commands that release a lock from the gateway itself."""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import EXIT_CODES, INSTALLED_CONFIG, ConfigOption, Door, JsonOption
from gateway.common.text import wrap
from gateway.edge.config.doors import RangedDoor
from gateway.edge.config.model import Config, load_config
from gateway.edge.doctor.findings import RESTART
from gateway.edge.doctor.service_socket import Unreachable, pulse
from gateway.edge.doctor.time_text import date
from gateway.edge.reports.trace import describe_result
from gateway.edge.system.disk import DiskThread
from gateway.errors import UserError
from gateway.protocol.tokens import Claims
from gateway.technician import config_file
from gateway.technician.commission import DoorWalk, inputs_to_read, without_exit_pulses
from gateway.technician.local_gateway import choose_door, local_gateway, run_interruptibly
from gateway.technician.locker_walk import LockerWalk
from gateway.technician.walk import YES, InputEnded, Walk

app = typer.Typer()

_MAX_ANSWER_BYTES = 200


@app.command("test", epilog="Exits with 0 for confirmed, 3 for failed and 4 for unknown.")
def pulse_door(
    door: Door,
    config: ConfigOption = INSTALLED_CONFIG,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Release a door's lock once, through the journal."""
    settings = load_config(config)
    choose_door(settings, door)
    if not yes:
        if not os.isatty(0):
            raise UserError("this releases a lock, and there is no terminal to ask on; add --yes")
        if not typer.confirm(f"Release {door} for {settings.doors[door].pulse_s:g} s?", err=True):
            raise UserError("Nothing was released.")
    result: Claims = {}
    run_interruptibly(_pulse(config, settings, door, result, as_json))
    if not result:
        raise UserError("Stopped. Nothing was released.")
    raise typer.Exit(EXIT_CODES[result["outcome"]])


async def _pulse(path: Path, config: Config, door: str, result: Claims, as_json: bool) -> None:
    async with local_gateway(path, config) as source:
        detail = "stopped before an answer came"
        try:
            answer = await pulse(source, door)
            result |= {**answer["result"], "token": answer["token"]}
        except Unreachable as error:
            detail = str(error)
        except UserError as error:
            detail = ""
            raise UserError(f"{door}: {error}") from None
        finally:
            if detail:
                no_answer = {"door": door, "outcome": "unknown", "reason": "no_answer", "detail": detail}
                result |= result or no_answer
                _report(result, as_json)


def _report(result: Claims, as_json: bool) -> None:
    lines = [*describe_result(result), *([f"id {result['command_id']}"] if "command_id" in result else [])]
    typer.echo(json.dumps(result) if as_json else "\n".join(lines))


@app.command(epilog="Exits with 0 if no check failed, and otherwise with 1.")
def commission(
    door: Annotated[str | None, typer.Argument(help="The door's id, unless there is only one.")] = None,
    config: ConfigOption = INSTALLED_CONFIG,
    inputs: Annotated[int, typer.Option(min=0, max=256, help="How many inputs the board has.")] = 8,
    board: Annotated[
        list[str] | None, typer.Option(help="Another board that has sensors of this door. Repeatable.")
    ] = None,
    pin: Annotated[
        list[int] | None, typer.Option(help="On GPIO, a BCM pin with a sensor. Repeatable.")
    ] = None,
    save: Annotated[
        bool | None,
        typer.Option(help="Whether to save what it finds in the configuration. By default it asks."),
    ] = None,
) -> None:
    """Walk through a door: find its sensors, time its lock, and prove its ways out."""
    settings = load_config(config)
    door = choose_door(settings, door)
    numbers = inputs_to_read(settings, door, inputs, board or (), pin or ())
    walk = run_interruptibly(_walk(config, settings, door, numbers))
    if walk is None:
        raise UserError("\nStopped before the end.")
    if (changes := walk.changes()) and config_file.differs(config, changes):
        if ("doors", door) in changes and isinstance(settings.doors[door], RangedDoor):
            _say("To use these, leave this door's relay out of its range, and give it a table of its own.")
        elif save or (save is None and _agrees_to_save(config)):
            backup = config_file.save(config, changes)
            again = "" if walk.passed else " Then run commission again."
            _say(f"Saved. The old file is {backup}")
            _say(f"Restart the service with `{RESTART}`.{again}")
        else:
            _say("Not saved. You can put those lines in by hand, in place of any with the same key.")
    typer.echo(f"\nResult: {'PASS' if walk.passed else 'FAIL'}")
    raise typer.Exit(0 if walk.passed else 1)


def _agrees_to_save(path: Path) -> bool:
    typer.echo(f"\n{wrap(f'Save these in {path}? [y/N]', rest='')} ", nl=False)
    with contextlib.suppress(InputEnded):
        return _read_line().lower() in YES
    return False


def _say(text: str) -> None:
    typer.echo(f"\n{wrap(text, rest='')}")


async def _walk(path: Path, config: Config, door: str, numbers: dict[str, list[int]]) -> Walk:
    # A thread waits for the keyboard, so that the door is supervised meanwhile.
    with contextlib.closing(DiskThread()) as keyboard:

        async def prompt(question: str) -> str:
            typer.echo(f"\n{wrap(question, rest='')} ", nl=False)
            line = await keyboard.run(_read_line)
            if not os.isatty(0):
                typer.echo()
            return line

        async with local_gateway(path, without_exit_pulses(config)) as source:
            is_locker = config.wiring().driver_class(config.doors[door].board).latches
            walk = (LockerWalk if is_locker else DoorWalk)(config, door, source, prompt)
            await walk.run(numbers)
            walk.note_witness()
            _show(walk, config, door)
    return walk


def _read_line() -> str:
    """Unbuffered: a thread that holds the lock of sys.stdin would abort the exit."""
    line = b""
    with contextlib.suppress(OSError):
        while len(line) < _MAX_ANSWER_BYTES and not line.endswith(b"\n") and (byte := os.read(0, 1)):
            line += byte
    if not line:
        raise InputEnded("\nStopped: the input ended. commission needs someone at the door to answer.")
    return line.decode(errors="replace").strip()


def _show(walk: Walk, config: Config, door: str) -> None:
    typer.echo("\n" + wrap(f"{config.gateway.id}, door {door}, {date(time.time())}"))
    for check in walk.sheet:
        typer.echo(wrap(f"{check.name}: {check.detail}", f"{check.mark}  ", " " * 6))
    for table, keys in walk.changes().items():
        lines = [config_file.as_toml(key, value) for key, value in keys.items()]
        typer.echo("\n".join(["", f"For [{'.'.join(table)}]:", *lines]))
