"""`add`: a further board, door, bank of lockers or reader for a store that has a configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption
from gateway.cli.site.setup_options import (
    BaudOption,
    BoardSettingOption,
    DigitsOption,
    DriverOption,
    LinkOption,
    ReaderDriverOption,
    ReaderSettingOption,
    UnitOption,
    pairs,
)
from gateway.common.text import paragraph
from gateway.edge.config.model import Config, load_config
from gateway.edge.doctor.findings import RESTART
from gateway.errors import UserError
from gateway.protocol.enrolment import NAME, NAME_RULE
from gateway.technician import config_file
from gateway.technician.init.questions import Questions
from gateway.technician.init.template import table

app = typer.Typer()
add = typer.Typer(no_args_is_help=True, help="Add a board, a door, lockers or a reader to the configuration.")
app.add_typer(add, name="add")

_Name = Annotated[str, typer.Argument(help="Its id, which must be new.")]
_Board = Annotated[str | None, typer.Option(help="The board's id, unless there is only one.")]
_ENROL = "Unless this store joined with a code, send the cloud the record from `door-gateway keys enrolment`."


@add.command()
def board(
    name: _Name,
    link: LinkOption = None,
    driver: DriverOption = None,
    unit: UnitOption = None,
    baud: BaudOption = None,
    board_setting: BoardSettingOption = None,
    config: ConfigOption = INSTALLED_CONFIG,
) -> None:
    """Add a board, as `scan` shows it. It asks questions unless given --link."""
    settings = load_config(config)
    name = _new_name(name, settings.boards, "board")
    given = {"link": link, "driver": driver, "unit": unit, "baud": baud}
    keys = Questions(asking=link is None).board(given | pairs(board_setting, "--board-setting"))
    others = {}
    if (fire := settings.gateway.fire_input) and not fire.board:
        # With two boards, the fire input has to say which one it is on.
        named = fire.model_copy(update={"board": next(iter(settings.boards))})
        others = {"fire_input": named.model_dump(by_alias=True, exclude_none=True)}
    steps = ["Give it a door with `door-gateway add door`."]
    _add(config, ("boards", name), keys, steps, gateway_keys=others)


@add.command()
def door(
    name: _Name,
    relay: Annotated[int, typer.Option(help="The relay's number, as printed on the board.")],
    board: _Board = None,
    pulse: Annotated[float | None, typer.Option(help="Seconds for which the lock is released.")] = None,
    config: ConfigOption = INSTALLED_CONFIG,
) -> None:
    """Add a door. `commission` then finds its sensors."""
    settings = load_config(config)
    name = _new_name(name, settings.doors, "door")
    keys = {"board": _choose_board(settings, board), "relay": relay, "pulse_s": pulse}
    _add(config, ("doors", name), keys, [f"Prove it with `door-gateway commission {name}`.", _ENROL])


@add.command()
def lockers(
    name: Annotated[str, typer.Argument(help="With box, the doors are box-1, box-2 and so on.")],
    relays: Annotated[str, typer.Option(metavar="1-24", help="The numbers of the locks.")],
    board: _Board = None,
    config: ConfigOption = INSTALLED_CONFIG,
) -> None:
    """Add a range of doors, one for each lock."""
    settings = load_config(config)
    name = _new_name(name, settings.door_ranges, "range")
    keys: dict[str, Any] = {"board": _choose_board(settings, board), "relays": relays, "id": f"{name}-{{n}}"}
    keys["held_open_s"] = False  # An empty locker often stands open.
    _add(config, ("door_ranges", name), keys, ["Prove each with `door-gateway commission`.", _ENROL])


@add.command()
def reader(
    name: _Name,
    link: Annotated[str | None, typer.Option(help="The reader's device, such as /dev/ttyACM0.")] = None,
    driver: ReaderDriverOption = None,
    door: Annotated[
        list[str] | None, typer.Option(help="A door that it opens, unless there is only one. Repeatable.")
    ] = None,
    digits: DigitsOption = None,
    card_format: Annotated[
        str | None, typer.Option(help="How it sends a card: decimal (the default), hex or rdm6300.")
    ] = None,
    reverse_bytes: Annotated[
        bool, typer.Option("--reverse-bytes", help="It sends a card's bytes in the other order.")
    ] = False,
    reader_setting: ReaderSettingOption = None,
    config: ConfigOption = INSTALLED_CONFIG,
) -> None:
    """Add a reader of passes, PINs or cards. It asks questions unless given --link."""
    settings = load_config(config)
    name = _new_name(name, settings.readers, "reader")
    if not door and len(settings.doors) > 1:
        raise UserError("--door: missing; name each door that this reader opens")
    given: dict[str, Any] = {"link": link, "driver": driver, "digits": digits, "card_format": card_format}
    given |= {"reverse_bytes": reverse_bytes or None} | pairs(reader_setting, "--reader-setting")
    keys = Questions(asking=link is None).reader(
        name, given, [each.strip() for each in door or settings.doors]
    )
    rights = "If no cloud key has the actions pass, grant and revoke, add them with `door-gateway set-keys`."
    key = [f"Give it its key with `door-gateway readers set-key {name}`."] if "key_file" in keys else []
    _add(config, ("readers", name), keys, [*key, _ENROL, rights])


def _new_name(name: str, taken: Mapping[str, object], kind: str) -> str:
    name = name.strip()
    if not NAME.fullmatch(name):
        raise UserError(f"the {kind}'s id must be {NAME_RULE}")
    if name in taken:
        raise UserError(f'there is already a {kind} "{name}"; choose another id')
    return name


def _choose_board(settings: Config, board: str | None) -> str:
    if board is None and len(settings.boards) > 1:
        raise UserError(f"--board: missing; use one of: {', '.join(settings.boards)}")
    return board.strip() if board else next(iter(settings.boards))


def _add(
    path: Path,
    place: tuple[str, ...],
    keys: Mapping[str, Any],
    steps: list[str],
    gateway_keys: Mapping[str, Any] | None = None,
) -> None:
    keys = {key: value for key, value in keys.items() if value is not None}
    text = table(place, keys)
    backup = config_file.save(path, {place: keys, ("gateway",): gateway_keys or {}})
    typer.echo(f"\n{text}\n{paragraph(f'Added to {path}. The old file is {backup}')}\n\nNext:")
    for step in [f"Restart the service: {RESTART}", *steps]:
        typer.echo("-" + paragraph(step, "  ")[1:])
