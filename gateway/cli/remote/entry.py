"""Letting people in while the network is down: passes, PINs, cards and schedules."""

import dataclasses
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.options import Door, JsonOption
from gateway.cli.remote.connection import (
    CommandConnection,
    EnrolmentFile,
    KeyOption,
    StatusKeyOption,
    SubOption,
    with_connection,
)
from gateway.cli.remote.results import EXITS, not_asked, report, send
from gateway.cli.remote.stores import NotDone, run_on_stores
from gateway.cli.remote.text import local_time
from gateway.client import (
    Client,
    Enrolment,
    Pass,
    Result,
    check_code,
    check_hours,
    issue_pass,
    load_enrolment,
    load_signer,
    make_pin,
    render_qr,
)
from gateway.common.files import read_json, read_text
from gateway.common.new_files import create_file
from gateway.common.text import printable
from gateway.common.typed_times import parse_length, parse_moment
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action

app = typer.Typer()


def _seconds(parse: Callable[[str], float]) -> Callable[[str], int]:
    """Typer would replace a ValueError's advice with the text that was typed."""

    def parser(text: str) -> int:
        try:
            return int(parse(text))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parser


_TIME_HELP = "Such as '2027-02-06 09:00' in this computer's time zone, or 2027-02-06T09:00+08:00."
From = Annotated[
    float | None,
    typer.Option(
        "--from", parser=_seconds(parse_moment), metavar="TIME", help=f"When it starts. {_TIME_HELP}"
    ),
]
Until = Annotated[
    float | None, typer.Option(parser=_seconds(parse_moment), metavar="TIME", help="When it ends.")
]
Uses = Annotated[int | None, typer.Option(min=1, help="How many openings. By default any number.")]
Credential = Annotated[str | None, typer.Option(help="Its id, for revoke. By default a random one.")]


@app.command("issue-pass")
def issue(
    door: Door,
    key: KeyOption,
    enrolment: EnrolmentFile,
    valid_from: From = None,
    until: Until = None,
    length_s: Annotated[
        float | None,
        typer.Option(
            "--for", parser=_seconds(parse_length), metavar="LENGTH", help="Instead of --until: 90m, 2h, 7d."
        ),
    ] = None,
    uses: Uses = None,
    sub: SubOption = None,
    credential: Credential = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write its QR code to a new .png or .svg file.")
    ] = None,
    qr: Annotated[bool, typer.Option("--qr", help="Draw its QR code in the terminal.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Sign a pass, and print its token or its QR code. This needs no connection."""
    if length_s is not None and until is None:
        until = (int(time.time()) if valid_from is None else valid_from) + length_s
    elif length_s is not None or until is None:
        raise typer.BadParameter("say when the pass ends, with one of --until and --for")
    if until <= time.time():
        raise typer.BadParameter(f"the pass would end in the past, at {local_time(until)}")
    if out and out.suffix.lower() not in (".png", ".svg"):
        raise typer.BadParameter("the file's name must end in .png or .svg", param_hint="--out")
    if qr and as_json:
        raise typer.BadParameter("cannot be used with --json", param_hint="--qr")
    if enrolment.is_dir():
        raise UserError(
            f"{enrolment}: a pass is for one store; name its record in this folder with --enrolment"
        )
    signer, record = read_json(key, PrivateKey.from_jwk), load_enrolment(enrolment)
    try:
        issued = issue_pass(
            signer,
            record,
            door,
            valid_from=valid_from,
            valid_until=until,
            uses=uses,
            sub=sub,
            credential=credential,
        )
        if out:
            picture = render_qr(issued.token, "png" if out.suffix.lower() == ".png" else "svg")
            create_file(out, picture, mode=0o600)
        if qr:
            typer.echo(render_qr(issued.token, "terminal"), nl=False)
    except ValueError as error:
        raise UserError(str(error)) from None
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(issued)))
    elif not (out or qr):
        typer.echo(issued.token)
    for line in _describe_pass(issued, signer, record):
        typer.echo(printable(line), err=True)


@app.command("grant", epilog=EXITS)
@with_connection
def grant(
    connection: CommandConnection,
    door: Door,
    credential: Credential = None,
    kind: Annotated[Literal["pin", "card"], typer.Option(help="What the code is.")] = "pin",
    code_file: Annotated[
        Path | None,
        typer.Option(
            allow_dash=True, help="Holds the PIN or the card's number. With -, you type or pipe it."
        ),
    ] = None,
    keep_pin: Annotated[
        Path | None,
        typer.Option(help="Make a PIN and keep it in this file. If the file exists, use its PIN."),
    ] = None,
    valid_from: From = None,
    until: Until = None,
    uses: Uses = None,
    hours: Annotated[
        Path | None, typer.Option(help="A JSON file of the weekly hours in which it works.")
    ] = None,
    replaces: Annotated[
        str | None,
        typer.Option(help="A grant's id, which ends in the same step. Without a code, its code is kept."),
    ] = None,
    status_key: StatusKeyOption = None,
) -> None:
    """Store a PIN or a card at a gateway. Without a code, this makes a PIN and prints it."""
    if code_file and keep_pin:
        raise typer.BadParameter("give only one of --code-file and --keep-pin")
    if kind == "card" and not (code_file or replaces):
        raise typer.BadParameter("a card needs --code-file, which holds its number; - asks for it")
    repeatable = code_file or keep_pin or replaces
    if connection.many and not (credential and repeatable):
        raise typer.BadParameter(
            "many stores need --credential, and --keep-pin or --code-file, "
            "so that a later run sends the same grant"
        )
    if connection.command_id and (connection.exp or 0) > time.time() and not repeatable:
        raise typer.BadParameter("before its expiry, it needs --keep-pin or --code-file", param_hint="--id")
    if until is not None and until <= time.time() and connection.command_id is None:
        raise typer.BadParameter(f"the grant would end in the past, at {local_time(until)}")
    weekly = read_json(hours, check_hours) if hours else None
    status_signer = load_signer(status_key) if status_key else None
    if keep_pin and not keep_pin.exists():
        create_file(keep_pin, f"{make_pin()}\n", mode=0o600)
    source = code_file or keep_pin
    code = _read_code(kind, source) if source else None

    def call(client: Client, gateway: str) -> Result:
        result = client.grant(
            gateway,
            door,
            credential=credential,
            kind=kind,
            code=code,
            valid_from=valid_from,
            valid_until=until,
            uses=uses,
            hours=weekly,
            replaces=replaces,
            status_signer=status_signer,
            **connection.identity,
        )
        # Only a PIN that exists nowhere else is printed.
        return dataclasses.replace(result, code=None) if source else result

    report(connection, run_on_stores(connection, call), Action.GRANT, door)


@app.command("revoke", epilog=EXITS)
@with_connection
def revoke(
    connection: CommandConnection,
    credential: Annotated[str, typer.Argument(help="The id of a grant or a pass.")],
    door: Annotated[str | None, typer.Option(help="Only at this door. By default at every door.")] = None,
) -> None:
    """End a grant or a pass for good. It works on until the store has confirmed this."""
    send(connection, Action.REVOKE, door, credential=credential)


@app.command("set-schedule", epilog=EXITS)
@with_connection
def set_schedule(
    connection: CommandConnection,
    door: Door,
    hours: Annotated[Path | None, typer.Argument(help="A JSON file of weekly hours.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the door's schedule.")] = False,
    schedule_version: Annotated[
        int | None, typer.Option(min=1, help="By default, one above the version in the store's status.")
    ] = None,
) -> None:
    """Keep a door released during weekly hours."""
    if remove == (hours is not None):
        raise typer.BadParameter("give either a file of hours or --remove")
    if connection.command_id and schedule_version is None:
        raise typer.BadParameter(
            "needs the --schedule-version that it was first sent with", param_hint="--id"
        )
    weekly = read_json(hours, check_hours) if hours else None

    def call(client: Client, gateway: str) -> Result | NotDone:
        version = schedule_version
        if version is None:
            answer = client.status(gateway)
            if answer.status is None:
                return not_asked(answer, "its status, or --schedule-version,")
            version = (answer.status.get("doors", {}).get(door, {}).get("schedule_version") or 0) + 1
        return client.set_schedule(gateway, door, weekly, schedule_version=version, **connection.identity)

    report(connection, run_on_stores(connection, call), Action.SET_SCHEDULE, door)


def _read_code(kind: str, source: Path) -> str:
    """Never from an argument, which the shell's history keeps and other users can see."""
    if str(source) != "-":
        place, text = str(source), read_text(source)
    elif sys.stdin.isatty():
        name = "PIN" if kind == "pin" else "Card number"
        place, text = name, typer.prompt(name, hide_input=True, confirmation_prompt=True, err=True)
    else:
        place, text = "standard input", read_text(Path("/dev/stdin"))
    if len(text.strip().splitlines()) > 1:
        raise UserError(f"{place}: has several lines; give one code")
    try:
        return check_code(kind, text)
    except ValueError as error:
        raise UserError(f"{place}: {error}") from None


def _describe_pass(issued: Pass, signer: PrivateKey, record: Enrolment) -> list[str]:
    uses = {None: "any number of times", 1: "once"}.get(issued.uses, f"{issued.uses} times")
    lines = [
        f"The pass {issued.credential} opens {issued.door} at {issued.gateway} {uses},",
        f"from {local_time(issued.valid_from)} until {local_time(issued.valid_until)}.",
    ]
    # The store's own files decide, and may be newer than these.
    if refusal := signer.public().refusal(Action.PASS, issued.door):
        lines.append(f"WARNING: the store will probably refuse it: {refusal}.")
    if issued.door not in record.pass_doors:
        lines.append(
            "WARNING: the enrolment record lists no reader for this door. "
            "If it has one now, get a new record with `door-gateway keys enrolment`."
        )
    return lines
