"""`init`: writing a new store's configuration and keys."""

import shlex
from pathlib import Path
from typing import Annotated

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
from gateway.common.files import read_secret
from gateway.common.new_files import refuse_existing
from gateway.common.text import paragraph
from gateway.edge.doctor.check_handover import CLOUD_KEY, RECOVERY_KEY, is_installed
from gateway.errors import UserError
from gateway.technician.init import questions
from gateway.technician.init.site import SIGNING_KEY, Answers, require_writable, set_up

app = typer.Typer()


@app.command()
def init(
    config: ConfigOption = INSTALLED_CONFIG,
    gateway_id: Annotated[
        str | None, typer.Option("--id", help="This gateway's id, such as store-17.")
    ] = None,
    link: LinkOption = None,
    driver: DriverOption = None,
    unit: UnitOption = None,
    baud: BaudOption = None,
    board_setting: BoardSettingOption = None,
    door: Annotated[list[str] | None, typer.Option(help="A door's id. Repeatable. By default front.")] = None,
    relay: Annotated[
        list[int] | None, typer.Option(help="Each door's relay. By default 1, 2 and so on.")
    ] = None,
    lockers: Annotated[
        str | None, typer.Option(metavar="1-24", help="Make a door locker-N for each of these relays.")
    ] = None,
    pulse: Annotated[float, typer.Option(help="Seconds for which a lock is released.")] = 3,
    reader: Annotated[
        str | None, typer.Option(help="A reader's device. The new cloud key may then let people in offline.")
    ] = None,
    reader_driver: ReaderDriverOption = None,
    digits: DigitsOption = None,
    reader_setting: ReaderSettingOption = None,
    remote_diagnosis: Annotated[
        bool, typer.Option("--remote-diagnosis", help="Let the new cloud key inspect and configure.")
    ] = False,
    broker: Annotated[str | None, typer.Option(help="Such as mqtts://broker.example.com:8883.")] = None,
    username: Annotated[
        str | None, typer.Option(help="The broker login. With a password, the id by default.")
    ] = None,
    password_file: Annotated[Path | None, typer.Option(help="Holds that login's password.")] = None,
    ca_file: Annotated[Path | None, typer.Option(help="The broker's CA, if it is a private one.")] = None,
    cert_file: Annotated[Path | None, typer.Option(help="A client certificate for the broker.")] = None,
    key_file: Annotated[Path | None, typer.Option(help="That certificate's key.")] = None,
    listen: Annotated[
        str | None, typer.Option(help=f"ADDRESS:PORT for HTTPS. Without a broker, {questions.LOOPBACK}.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The certificate for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="That certificate's key.")] = None,
    cloud_keys: Annotated[
        list[Path] | None, typer.Option(help="The cloud's public JWK set. Without it, a first key is made.")
    ] = None,
    recovery_key: Annotated[
        Path | None, typer.Option(help="A public JWK that may set_keys. Without it, one is made.")
    ] = None,
    handover: Annotated[Path, typer.Option(help="The folder for what goes to the cloud.")] = Path("handover"),
    state_dir: Annotated[Path | None, typer.Option(help="Where the journal goes.")] = None,
) -> None:
    """Set up a store without a join code. It asks questions unless given --id and --link."""
    refuse_existing(
        [config, config.parent / SIGNING_KEY, *([] if recovery_key else [handover / RECOVERY_KEY])]
    )
    require_writable(config)
    ask = questions.Questions(asking=gateway_id is None or link is None, flags="--id and --link")
    gateway_id = ask.gateway_id(gateway_id)
    board = ask.board(
        {"link": link, "driver": driver, "unit": unit, "baud": baud} | pairs(board_setting, "--board-setting")
    )
    lockers = ask.door_range(lockers, board, single_doors=bool(door or relay))
    relays = ask.relays(door or [], relay or [], board) if door or relay or not lockers else {}
    broker = ask.broker(broker, listening=listen is not None)
    password = read_secret(password_file) if password_file else None
    if broker:
        username, password = ask.login(username, password, gateway_id)
        ca_file = ask.ca_file(ca_file, broker)
    elif username or password_file or ca_file or cert_file or key_file:
        raise UserError("a login and certificates for a broker need --broker")
    if (tls_cert or tls_key) and not listen:
        raise UserError("--tls-cert and --tls-key need --listen, such as --listen 0.0.0.0:8443")
    transports = {"mqtt": {"url": broker, "username": username}} if broker else {}
    if listen or not broker:
        transports["https"] = {"listen": listen or questions.LOOPBACK}
    tls_files = {
        ("mqtt", "ca_file"): ca_file,
        ("mqtt", "cert_file"): cert_file,
        ("mqtt", "key_file"): key_file,
        ("https", "cert_file"): tls_cert,
        ("https", "key_file"): tls_key,
    }
    cloud_keys = list(ask.cloud_keys(cloud_keys or []))
    if remote_diagnosis and cloud_keys:
        raise UserError('--remote-diagnosis: init makes no cloud key here; add to the "actions" of your own')
    reader_table = ask.optional_reader(
        {"link": reader, "driver": reader_driver, "digits": digits}
        | pairs(reader_setting, "--reader-setting"),
        doors=[*relays, *(["locker-*"] if lockers else [])],
    )
    answers = Answers(
        gateway_id=gateway_id,
        board=board,
        relays=relays,
        lockers=lockers,
        pulse_s=pulse,
        transports=transports,
        password=password,
        tls_files={place: path for place, path in tls_files.items() if path},
        cloud_keys=cloud_keys,
        reader=reader_table,
        remote_diagnosis=remote_diagnosis or (not cloud_keys and ask.remote_diagnosis()),
        recovery_key=recovery_key,
    )
    _explain(config, set_up(answers, config, state_dir, handover), local_only=not broker and not listen)
    if reader_table and "key_file" in reader_table:
        typer.echo(f"  door-gateway readers set-key -c {shlex.quote(str(config))}")


def _explain(config: Path, for_cloud: list[Path], *, local_only: bool) -> None:
    purposes = {
        CLOUD_KEY: "PRIVATE. Opens doors. For the cloud.",
        RECOVERY_KEY: "PRIVATE. Replaces keys. Keep it offline.",
    }
    lines = ["", f"Wrote {config}", "", "For the cloud:"]
    for path in for_cloud:
        lines += [f"  {path}", f"    {purposes.get(path.name, 'The enrolment record. Public.')}"]
    if any(path.name in purposes for path in for_cloud):
        lines.append(paragraph("Copy them off this machine, then delete the private keys here."))
    if local_only:
        lines += [
            "",
            paragraph(f"With no broker, only this machine can send commands: http://{questions.LOOPBACK}"),
        ]
    if is_installed(config.absolute().parent):
        start = "sudo systemctl start door-gateway"
    else:
        start = f"door-gateway run -c {shlex.quote(str(config))}"
    typer.echo("\n".join([*lines, "", "Next:", f"  {start}"]))
