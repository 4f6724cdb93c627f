"""`history` and `trace`: what the journal remembers."""

import io
import sys
from collections.abc import Collection, Iterable
from typing import Annotated, TextIO, TypeVar

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption, JsonOption
from gateway.cli.remote.connection import SigningConnection
from gateway.cli.remote.reports import (
    REMOTELY,
    Ask,
    Shown,
    ask_stores,
    leave,
    note_time_zone,
    on_site_or_remotely,
    show,
    show_stores,
)
from gateway.common.text import wrap
from gateway.edge.config.model import load_config
from gateway.edge.journal.query import JournalReader
from gateway.edge.reports.history import entry, write_csv, write_json, write_table
from gateway.edge.reports.pages import BadQuery, Query
from gateway.edge.reports.queries import HistoryQuery, TraceQuery
from gateway.edge.reports.timeline import Timeline, timeline_of
from gateway.edge.reports.trace import describe_timeline
from gateway.errors import UserError
from gateway.protocol.names import MAX_TEXT_BYTES, Report
from gateway.protocol.tokens import Claims

app = typer.Typer()

Q = TypeVar("Q", bound=Query)
TABLE_ROWS = 50
_OWN_ZONE = "this computer's"
_TIME = 'Such as 2026-03-01, "2026-03-01 22:15", 22:15, "yesterday 10pm" or 2h.'


@app.command("history", epilog=REMOTELY)
@on_site_or_remotely
def history(
    remote: SigningConnection | None,
    config: ConfigOption = INSTALLED_CONFIG,
    door: Annotated[str | None, typer.Option(help="Only this door.")] = None,
    sub: Annotated[str | None, typer.Option(help="Only this booking or customer, by its sub.")] = None,
    since: Annotated[str | None, typer.Option(help=_TIME)] = None,
    until: Annotated[str | None, typer.Option(help="Likewise. A date includes its whole day.")] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(help="confirmed, failed or unknown. Repeatable.")
    ] = None,
    event: Annotated[list[str] | None, typer.Option(help="An event or an alarm. Repeatable.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"The latest so many. A table without --since shows {TABLE_ROWS}."),
    ] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")] = False,
) -> None:
    """List stored results and events, oldest first."""
    if as_json and as_csv:
        raise UserError("choose one of --json and --csv")
    if limit is None and since is None and not (as_json or as_csv):
        limit = TABLE_ROWS
    query = _query(
        HistoryQuery,
        door=None if door is None else _name("--door", door),
        sub=None if sub is None else _name("--sub", sub),
        since=since,
        until=until,
        outcome=_names(outcome),
        event=_names(event),
        limit=limit and min(limit, 2**53),
    )
    if query.since is not None and query.until is not None and query.since > query.until:
        raise UserError("--since is later than --until; give each its date")
    if remote:
        _remote_history(remote, query, as_csv)
        return
    settings = load_config(config)
    _check_door(query.door, settings.doors)
    reader = JournalReader(settings.gateway.state_dir)
    # `position` fails before anything is printed.
    stored = query.records(reader, reader.position()[1]) if reader.exists() else ()
    records = (each.claims() for each in stored)
    if as_json:
        write_json(records, sys.stdout)
    elif as_csv:
        write_csv(records, sys.stdout)
    elif reader.exists():
        _write_table(records, limit, sys.stdout)
    else:
        typer.echo("No journal yet: nothing has been recorded.")


def _remote_history(remote: SigningConnection, query: HistoryQuery, as_csv: bool) -> None:
    def fetch(ask: Ask, gateway: str) -> Shown:
        pages = ask(Report.HISTORY, query.following())
        note_time_zone(gateway, pages[0], _OWN_ZONE)
        records, text = [entry(each) for page in pages for each in page["items"]], io.StringIO()
        _write_table(records, query.limit, text)
        return Shown(text.getvalue().rstrip("\n"), records, f"{len(records)} listed")

    _check_door(query.door, dict.fromkeys(door for each in remote.enrolments.values() for door in each.doors))
    answers = ask_stores(remote, fetch)
    if as_csv:
        listed = [each.document for each in answers.values() if each.error is None]
        if listed:
            write_csv((each for records in listed for each in records), sys.stdout, gateways=remote.many)
        leave(answers)
    show_stores(remote, answers)


def _write_table(records: Iterable[Claims], limit: int | None, out: TextIO) -> None:
    count = write_table(records, out)
    if count == limit:
        out.write(f"The latest {limit}. For more: --since or --limit.\n")
    elif not count:
        out.write("Nothing matches.\n")


def _check_door(door: str | None, doors: Collection[str]) -> None:
    if door is not None and door not in doors:
        # The journal may still know it.
        typer.echo(wrap(f"No door {door!r} is configured; there are: {', '.join(doors)}"), err=True)


@app.command("trace", epilog=f"Exits with 1 if it is not in the journal. {REMOTELY}")
@on_site_or_remotely
def trace(
    remote: SigningConnection | None,
    name: Annotated[str, typer.Argument(metavar="ID", help="A command's id, a credential's id, or a sub.")],
    config: ConfigOption = INSTALLED_CONFIG,
    around: Annotated[str | None, typer.Option(help=f"When it was sent or used. {_TIME}")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show one command's timeline, with its timings and what happened around it."""
    query = _query(TraceQuery, command_id=_name("ID", name), around=around)
    if remote is None:
        reader = JournalReader(load_config(config).gateway.state_dir)
        show(_traced(timeline_of(reader, query.command_id, query.around)), as_json)

    def fetch(ask: Ask, gateway: str) -> Shown:
        (page,) = ask(Report.TRACE, query.following())
        note_time_zone(gateway, page, _OWN_ZONE)
        return _traced({key: value for key, value in page.items() if key not in ("next", "utc_offset_s")})

    answers = ask_stores(remote, fetch)
    if any(not each.exit_code for each in answers.values()):
        # It is no fault of the other stores that they do not have it.
        for gateway, each in answers.items():
            if each.error is None and each.exit_code:
                answers[gateway] = each._replace(text="", exit_code=0)
    show_stores(remote, answers)


def _traced(timeline: Timeline) -> Shown:
    found = timeline["found"]
    return Shown(
        "\n".join(describe_timeline(timeline)), timeline, "found" if found else "not found", 0 if found else 1
    )


def _name(flag: str, text: str) -> str:
    # Bytes that are not UTF-8 arrive as surrogates, which no journal holds.
    name = text.strip().encode(errors="replace")
    if not 0 < len(name) <= MAX_TEXT_BYTES:
        raise UserError(f"{flag}: must have 1 to {MAX_TEXT_BYTES} bytes")
    return name.decode()


def _names(given: list[str] | None) -> list[str]:
    return [name.strip().lower() for each in given or () for name in each.split(",")]


def _query(model: type[Q], **flags: object) -> Q:
    try:
        return model.read(flags)
    except BadQuery as error:
        raise UserError(str(error).replace("query.", "--", 1)) from None
