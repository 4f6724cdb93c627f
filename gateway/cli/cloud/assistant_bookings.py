"""The commands of `door-gateway assistant` that manage the built-in stores, customers and bookings."""

import json
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.cli.cloud.options import (
    ConfigFile,
    Name,
    Replace,
    check_hours,
    check_name,
    load_assistant_config,
    local_caller,
    with_database,
)
from gateway.cli.options import JsonOption
from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.assistant import Door
    from gateway.assistant.config import Config
    from gateway.assistant.records.seats import SqlBookings
    from gateway.cloud.database.connection import Database

T = TypeVar("T")
commands = typer.Typer()


@commands.command()
def add_store(
    context: typer.Context,
    store: Name,
    gateway: Annotated[str, typer.Option(help="The gateway's id.")],
    door: Annotated[str, typer.Option(help="The entrance's door id.")],
    time_zone: Annotated[str, typer.Option(help="Such as Asia/Shanghai.")],
    name: Annotated[str | None, typer.Option(help="What customers call it.")] = None,
    seats: Annotated[int, typer.Option(min=1, max=100_000)] = 20,
    replace: Replace = False,
    config: ConfigFile = None,
) -> None:
    """Add a store, and say which door is its entrance."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant import Store

    _check_doors(loaded, gateway, [door])
    record = Store(id=store, name=check_name(name or store), gateway=gateway, door=door, time_zone=time_zone)
    _with_seats(loaded, lambda built_in: built_in.add_store(record, seats, replace=replace))
    typer.echo(f"store {store}: {seats} seats behind {gateway}/{door}")


@commands.command()
def add_customer(
    context: typer.Context,
    customer: Name,
    phone: Annotated[str, typer.Option(help="The customer's phone number.")],
    replace: Replace = False,
    config: ConfigFile = None,
) -> None:
    """Add a customer, under the id that your login gives them."""
    loaded = load_assistant_config(context, config)

    _with_seats(loaded, lambda built_in: built_in.add_customer(customer, phone, replace=replace))
    typer.echo(f"customer {customer}")


@commands.command()
def add_booking(
    context: typer.Context,
    customer: Name,
    store: Annotated[str, typer.Option(help="The store's id.")],
    start: Annotated[
        str | None, typer.Option(help="On the store's clock, as 2027-03-01T09:00; or now.")
    ] = None,
    hours: float = 2,
    door: Annotated[
        list[str] | None,
        typer.Option(help="A door that it opens, as ID or ID=NAME. Repeat it for each, the entrance too."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Book a free seat for a customer."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.bookings import on_store_clock, store_time

    async def add(seats: "SqlBookings") -> None:
        if await seats.customer(customer) is None:
            raise UserError(f"there is no customer {customer!r}; `assistant add-customer` adds one")
        try:
            begins = datetime.now(UTC) if start in (None, "now") else store_time(str(start), stores[store])
        except ValueError as error:
            raise UserError(f"--start: {error}") from None
        ends = begins.astimezone(UTC) + timedelta(hours=hours)
        booking = await seats.book(customer, store, begins, ends, str(uuid.uuid4()), doors)
        if booking is None:
            raise UserError(f"{store} has no free seat for all of that time")
        times = " to ".join(on_store_clock(moment, booking.store) for moment in (begins, ends))
        typer.echo(f"booking {booking.id}: seat {booking.seat}, {times} ({booking.store.time_zone})")

    check_hours(hours)
    stores = {each.id: each for each in _with_seats(loaded, lambda seats: seats.stores())}
    if store not in stores:
        raise UserError(f"there is no store {store!r}; `assistant add-store` adds one")
    doors = [_door(each) for each in door or ()]
    _check_doors(loaded, stores[store].gateway, [each.id for each in doors])
    _with_seats(loaded, add)


@commands.command()
def list_bookings(
    context: typer.Context,
    customer: Annotated[str | None, typer.Option(help="Only this customer's.")] = None,
    store: Annotated[str | None, typer.Option(help="Only this store's.")] = None,
    past: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    as_json: JsonOption = False,
    config: ConfigFile = None,
) -> None:
    """Print current and future bookings, with times on each store's clock."""
    loaded = load_assistant_config(context, config)
    from gateway.assistant.bookings import on_store_clock

    since = datetime.fromtimestamp(0, UTC) if past else datetime.now(UTC)
    found = _with_seats(loaded, lambda seats: seats.search(since, customer, store))
    for owner, booking in found:
        doors = [each.id for each in booking.doors] or [booking.store.door]
        start = on_store_clock(booking.starts_at, booking.store)
        end = f"to {on_store_clock(booking.ends_at, booking.store)}" if booking.ends_at else "with no end"
        seat = f"seat {booking.seat}, " if booking.seat else ""
        line = f"{booking.id} {owner} at {booking.store.id}: {seat}{start} {end}"
        line += f", opens {', '.join(doors)}"
        record = {
            "booking": booking.id,
            "customer": owner,
            "store": booking.store.id,
            "seat": booking.seat,
            "starts_at": booking.starts_at.timestamp(),
            "ends_at": booking.ends_at and booking.ends_at.timestamp(),
            "doors": doors,
        }
        typer.echo(json.dumps(record) if as_json else line)
    if not found and not as_json:
        typer.echo("no bookings")


@commands.command()
def cancel_booking(context: typer.Context, booking: Name, config: ConfigFile = None) -> None:
    """Remove a booking, by the id that list-bookings prints."""
    loaded = load_assistant_config(context, config)

    if not _with_seats(loaded, lambda seats: seats.remove(booking, local_caller())):
        raise UserError(f"there is no booking {booking!r}")


def _with_seats(config: "Config", work: Callable[["SqlBookings"], Awaitable[T]]) -> T:
    from gateway.assistant.records.seats import SqlBookings

    if config.assistant.bookings:
        raise UserError(f"bookings come from {config.assistant.bookings}; change them there")
    return with_database(config, lambda database: work(SqlBookings(database)))


def _check_doors(config: "Config", gateway: str, doors: list[str]) -> None:
    from gateway.cloud.database.tables import gateways
    from gateway.cloud.stores.enrolment_files import EnrolmentFiles
    from gateway.cloud.stores.records import door_ids

    async def listed(database: "Database") -> dict[str, list[str]]:
        await EnrolmentFiles(database, config.gateways.enrolments).load()
        return {row.id: door_ids(row) for row in await database.select(gateways.select())}

    known = with_database(config, listed)
    if missing := [door for door in doors if door not in known.get(gateway, ())]:
        owners = [gateway] if gateway in known else list(known)[:10]
        examples = ", ".join(f"{owner}/{each}" for owner in owners for each in known[owner])
        raise UserError(f"{gateway}/{missing[0]} is in no enrolment record; these are: {examples}")


def _door(option: str) -> "Door":
    from gateway.assistant import Door

    door, *names = (part.strip() for part in option.split("="))
    names = [check_name(name) for name in names]
    return Door(id=door, name=names[0] if names else "", aliases=tuple(names[1:]))
