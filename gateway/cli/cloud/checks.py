"""What `fleet doctor` checks."""

import base64
import contextlib
import os
import socket
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy as sa

from gateway.cloud.backups.making import may_set_keys, sqlite_file
from gateway.cloud.config import Config
from gateway.cloud.database.connection import make_engine, needs_migration, place_of
from gateway.cloud.database.tables import audit, deliveries, service
from gateway.cloud.service import open_database, receivers
from gateway.cloud.signing_key import SigningKey, earlier_key_file
from gateway.cloud.stores.logins import Logins
from gateway.common.mqtt_failures import explain
from gateway.edge.doctor.findings import About, Finding
from gateway.errors import UserError

_PATIENCE_S, _BACKUP_AGE_S, _DELIVERY_AGE_S = 10, 36 * 3600, 300
_BROKER_LOG = "see `journalctl -u mosquitto` and /var/log/mosquitto, and check [gateways]"
_SERVICE_LOG = "see `journalctl -u door-fleet`"
_FROM_A_BACKUP = "put the file back, or run `fleet restore` with the newest backup"


async def examine(config: Config, config_file: Path) -> list[Finding]:
    findings = list(_from_outside(config))
    try:
        key = SigningKey(config)
        config.gateways.login()
    except UserError as error:
        key = None
        findings.append(About("keys").fault("key_unusable", str(error), _FROM_A_BACKUP))
    try:
        _refuse_unless_current(config.database)
        with open_database(config) as database:
            findings.append(await database.read(_database))
            findings.append(await database.read(_broker))
            if config.gateways.logins and key:
                findings.append(await _logins(Logins(config.gateways, database, key)))
            findings.append(await database.read(_backup))
            findings += await database.read(lambda connection: list(_receivers(config, connection)))
    except (UserError, sa.exc.DBAPIError) as error:
        fix = "start it, and check its disk; if it is lost, run `fleet restore` with the newest backup"
        findings.append(About("database").fault("database_unusable", str(getattr(error, "orig", error)), fix))
    return [*findings, *_recovery_key(config, config_file)]


def _refuse_unless_current(url: str) -> None:
    """Opening the database would create or migrate it."""
    if url.startswith("sqlite") and not (file := sqlite_file(url)).exists():
        raise UserError(f"{file}: there is no such file")
    engine = make_engine(url)
    try:
        with engine.connect() as connection:
            if not sa.inspect(connection).get_table_names():
                raise UserError(f"{place_of(engine)} is empty")
            if needs_migration(connection):
                raise UserError(f"{place_of(engine)} is an earlier version's until the service restarts")
    finally:
        engine.dispose()


def _from_outside(config: Config) -> Iterator[Finding]:
    """The certificate, and the stores' way to the broker."""
    about, url = About("certificate"), urlsplit(config.fleet.public_url or "")
    if url.scheme != "https":
        yield about.note("no_public_url", "not checked, because [fleet] has no public_url with https")
        return
    name, port = url.hostname or "", url.port or 443
    try:
        context = ssl.create_default_context(cafile=config.fleet.ca_file)
    except OSError as error:
        yield about.fault("ca_unusable", f"{config.fleet.ca_file}: {error.strerror}", _FROM_A_BACKUP)
        return
    try:
        try:
            plain = socket.create_connection((name, port), _PATIENCE_S)
        except OSError as error:
            plain = socket.create_connection(("127.0.0.1", port), _PATIENCE_S)
            cause = f"this server cannot reach itself as {name} ({error})"
            fix = f"point the name at it and let port {port} in; if the console opens on a phone, all is well"
            yield About("address").warning("name_unreachable", cause, fix)
        with plain, context.wrap_socket(plain, server_hostname=name) as connection:
            yield _lifetime(about, connection)
            store_url = urlsplit(config.gateways.store_url or "")
            if (store_url.scheme, store_url.netloc) == ("wss", url.netloc):
                yield _way_to_broker(connection, url.netloc, store_url.path)
    except OSError as error:
        fix = "see `journalctl -u caddy`, or your own proxy's log"
        if not config.fleet.ca_file:
            fix += "; a public CA signs only if the name points here, and ports 80 and 443 are open"
        yield about.fault("no_certificate", f"{url.geturl()}: {explain(error)}", fix)


def _lifetime(about: About, connection: ssl.SSLSocket) -> Finding:
    certificate = connection.getpeercert() or {}
    begins, ends = (ssl.cert_time_to_seconds(str(certificate[each])) for each in ("notBefore", "notAfter"))
    cause = f"valid until {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(ends))}"
    # Caddy renews it when a third of its life is left.
    if ends - time.time() < (ends - begins) / 6:
        fix = "see `journalctl -u caddy`, and keep port 80 open"
        return about.warning("certificate_ending", f"{cause}, and not renewed", fix)
    return about.ok(cause)


def _way_to_broker(connection: ssl.SSLSocket, host: str, path: str) -> Finding:
    about, status = About("stores' connection"), b""
    request = (
        f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n"
    )
    with contextlib.suppress(OSError):
        connection.sendall(request.encode())
        status = connection.recv(12)
    if status.endswith(b"101"):
        return about.ok(f"wss://{host}{path} reaches the broker")
    return about.fault("no_way_to_broker", f"wss://{host}{path} does not reach the broker", _BROKER_LOG)


def _database(connection: sa.Connection) -> Finding:
    if connection.dialect.name == "sqlite":
        verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
        if verdict != "ok":
            raise UserError(f"{place_of(connection.engine)} is damaged: {verdict}")
    return About("database").ok(place_of(connection.engine))


def _broker(connection: sa.Connection) -> Finding:
    row = connection.execute(service.select()).one()
    if row.lease_until < time.time():
        fix = f"run `sudo systemctl restart door-fleet`, and {_SERVICE_LOG}"
        return About("service").fault("service_stopped", "it is not running", fix)
    if not row.following:
        return About("broker").fault("broker_lost", "the service runs, but does not hear it", _BROKER_LOG)
    return About("broker").ok("the service runs, and hears it")


async def _logins(logins: Logins) -> Finding:
    about, restart = About("logins"), "run `sudo systemctl restart mosquitto`"
    try:
        wrong = await logins.check(mend=False)
    except UserError as error:
        return about.fault("logins_unknown", str(error), f"{restart}; if that does not help, {_BROKER_LOG}")
    if lost := await logins.lost():
        cause = f"{len(lost)} encrypted under a key that is gone, such as {', '.join(lost[:5])}"
        return about.fault("logins_lost", cause, "put the earlier key back, or let these stores join again")
    if wrong:
        cause = f"{len(wrong)} missing or wrong at the broker, such as {', '.join(wrong[:5])}"
        return about.fault(
            "logins_wrong", cause, "the running service remakes them within a minute; check again"
        )
    return about.ok("every store has its own")


def _backup(connection: sa.Connection) -> Finding:
    about = About("backup")
    fix = "run `sudo systemctl start door-fleet-backup`, or `fleet backup FILE`, and copy it off this server"
    last = connection.scalar(
        sa.select(audit.c.at).filter_by(action="backup").order_by(audit.c.at.desc()).limit(1)
    )
    if last is None:
        return about.warning("no_backup", "none is known", fix)
    cause = f"the last was made {(time.time() - last) / 3600:.0f} hours ago"
    return about.warning("backup_old", cause, fix) if time.time() - last > _BACKUP_AGE_S else about.ok(cause)


def _receivers(config: Config, connection: sa.Connection) -> Iterator[Finding]:
    about = About("alerts")
    try:
        webhooks, alerts = receivers(config)
    except UserError as error:
        yield about.fault("receiver_unusable", str(error), "correct it, and restart the service")
        return
    if not alerts:
        fix = "add [[alerts]] to the configuration, restart the service, and run `fleet test-alerts`"
        yield about.warning("no_receiver", "nobody is told when a store needs somebody", fix)
    for alert in alerts:
        yield _waiting(connection, about, alert.id, alert.place, "`fleet test-alerts` shows why")
    for hook in webhooks:
        yield _waiting(connection, About("webhooks"), hook.id, hook.place, _SERVICE_LOG)


def _waiting(connection: sa.Connection, about: About, receiver: str, place: str, fix: str) -> Finding:
    facts = sa.func.count(), sa.func.min(deliveries.c.created_at), sa.func.max(deliveries.c.attempts)
    count, since, attempts = connection.execute(sa.select(*facts).filter_by(receiver=receiver)).one()
    cause, late = f"{place} has {count} waiting", count and time.time() - since > _DELIVERY_AGE_S
    if attempts:
        report = about.fault if late else about.warning
        return report("receiver_refuses", f"{cause}, and has refused some", fix)
    if late:
        return about.fault("receiver_behind", f"{cause}, some for over 5 minutes", _SERVICE_LOG)
    return about.ok(cause)


def _recovery_key(config: Config, config_file: Path) -> Iterator[Finding]:
    about, found = About("recovery key"), set()
    for folder in (
        config_file.absolute().parent,
        Path.cwd(),
        Path.home(),
        Path("/root"),
        *Path("/home").glob("*"),
    ):
        with contextlib.suppress(OSError):
            found |= {each for each in folder.iterdir() if each.suffix == ".jwk" and may_set_keys(each)}
    # A service with only the chat may sign with such a key, and cannot start without it.
    own = {each.resolve() for each in (config.gateways.signing_key, earlier_key_file(config.gateways))}
    found = {each for each in found if each.resolve() not in own}
    for file in sorted(found):
        cause = f"{file} is still here, so whoever breaks in can shut you out of every store"
        yield about.warning(
            "recovery_key_here", cause, f"copy it to a safe place, then run `shred -u {file}`"
        )
    if not found:
        yield about.ok("it is not beside the configuration or in a home folder")
