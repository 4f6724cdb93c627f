"""`door-gateway fleet import-bookings`."""

import collections
import io
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.cloud import fleet
from gateway.cli.cloud.options import ConfigFile, load_config, local_caller, with_database
from gateway.common.spreadsheet import write_rows
from gateway.errors import UserError

# The command joins the group `fleet`, so this has none of its own.
app = typer.Typer()
_SKIPPED = {
    "cancelled": "its booking was ended; to let the person in again, give the row a new booking id",
    "erased": "the person was erased; to add them again, give the row a new customer id",
}


@fleet.commands.command()
def import_bookings(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A CSV of members or cards, with headings.")],
    store: Annotated[str, typer.Option(help="For rows that name no store.")] = "",
    doors: Annotated[str, typer.Option(help="For rows that name no doors, such as front,gym.")] = "",
    time_zone: Annotated[str | None, typer.Option(help="For stores that have no time zone.")] = None,
    ignore_other_columns: Annotated[
        bool, typer.Option("--ignore-other-columns", help="Leave out columns with unknown headings.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Make a booking of each row, and print the PINs as CSV. Running it twice is harmless."""
    loaded = load_config(context, config)
    from zoneinfo import available_timezones

    from gateway.cloud.members.importing import import_members
    from gateway.cloud.members.rows import HEADINGS
    from gateway.cloud.members.sheet import read_sheet
    from gateway.cloud.signing_key import SigningKey

    if time_zone and time_zone not in available_timezones():
        raise UserError("--time-zone must be a name such as Asia/Shanghai")
    if not (rows := read_sheet(file, HEADINGS, ignore_others=ignore_other_columns)):
        raise UserError(f"{file}: there are no rows under the headings")
    key, defaults = SigningKey(loaded), {"store": store, "doors": doors}
    done = with_database(
        loaded, lambda database: import_members(database, key, local_caller(), rows, defaults, time_zone)
    )
    # In groups, because a spreadsheet would drop a number's leading zero.
    pins = [
        (
            member.row,
            *map(member.person.get, ("name", "phone")),
            member.customer,
            member.terms["gateway"],
            re.sub(r"^(\d{4})", r"\1 ", pin),
        )
        for member, _, pin in done
        if pin
    ]
    if pins:
        table = io.StringIO()
        write_rows([("row", "name", "phone", "customer", "store", "pin"), *pins], table)
        typer.echo(table.getvalue().encode("utf-8" if sys.stdout.isatty() else "utf-8-sig"), nl=False)
    for member, change, _ in done:
        if change in _SKIPPED:
            typer.echo(f"row {member.row}: skipped, because {_SKIPPED[change]}", err=True)
    counts = collections.Counter(each.change for each in done)
    summary = ", ".join(f"{counts[change]} {change}" for change in ("created", "changed", "unchanged"))
    typer.echo(f"Bookings: {summary}. The running service sends them to the stores.", err=True)
