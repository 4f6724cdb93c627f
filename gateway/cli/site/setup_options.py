"""What the commands that set up a store share: their flags."""

import tomllib
from typing import Annotated

import typer

LINK_HELP = "A serial port, tcp://HOST:502 or rtu+tcp://HOST:4196."
LinkOption = Annotated[str | None, typer.Option(help=LINK_HELP)]
DriverOption = Annotated[str | None, typer.Option(help="The board's family. By default waveshare.")]
UnitOption = Annotated[int | None, typer.Option(help="The board's unit id.")]
BaudOption = Annotated[int | None, typer.Option(help="By default 9600.")]
BoardSettingOption = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Any other key of the board. Repeatable.")
]
ReaderDriverOption = Annotated[str | None, typer.Option(help="The kind of reader. By default serial.")]
DigitsOption = Annotated[
    str | None,
    typer.Option(help="What its digits are: pin or card. By default it reads only passes."),
]
ReaderSettingOption = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Any other key of the reader. Repeatable.")
]


def pairs(settings: list[str] | None, flag: str) -> dict[str, str | int | float]:
    found: dict[str, str | int | float] = {}
    for setting in settings or ():
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not key.isidentifier() or not key.isascii():
            raise typer.BadParameter("must look like KEY=VALUE", param_hint=flag)
        try:
            value = tomllib.loads(f"value = {text}")["value"] if text.isprintable() else text
        except tomllib.TOMLDecodeError:
            value = text
        found[key] = value if isinstance(value, str | int | float) else text
    return found
