"""doctor: keys, modes, certificates and the disk."""

import contextlib
import os
import shlex
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from cryptography import x509

from gateway.common.files import read_json, read_text
from gateway.edge.config.model import Config
from gateway.edge.doctor.account import READ, WRITE, Account
from gateway.edge.doctor.check_clock import SET_THE_CLOCK
from gateway.edge.doctor.findings import RESTART, About, Finding
from gateway.edge.doctor.time_text import zoned_date
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.errors import UserError
from gateway.protocol.keys import key_set
from gateway.protocol.names import Action

MIN_FREE_BYTES = 16 << 20
EXPIRY_NOTICE_DAYS = 21


def secret_files(config: Config) -> dict[str, Path]:
    mqtt, https = config.mqtt, config.https
    files = {
        "gateway.signing_key": config.gateway.signing_key,
        "mqtt.password_file": mqtt.password_file if mqtt else None,
        # Without a key_file, the key is in the certificate's file.
        "mqtt.key_file": (mqtt.key_file or mqtt.cert_file) if mqtt else None,
        "https.key_file": (https.key_file or https.cert_file) if https else None,
        **{
            f"readers.{name}.key_file": getattr(each, "key_file", None)
            for name, each in config.readers.items()
        },
    }
    return {key: path for key, path in files.items() if path}


def check_keys(path: Path, config: Config, account: Account) -> Iterator[Finding]:
    keys, settings = About("keys"), config.gateway
    yield from _modes(path, config, account)
    try:
        rotated = KEYS_FILE.load(settings.state_dir)
        trusted = rotated.keys if rotated else read_json(settings.trusted_keys, key_set)
    except UserError:
        return  # reported with the configuration
    yield keys.ok(
        f"trusts {', '.join(trusted)}" + (f" (rotated, version {rotated.version})" if rotated else "")
    )
    for key in trusted.values():
        if unknown := sorted(key.actions.difference(Action)):
            cause = f"key {key.kid!r} has actions that this release ignores: {', '.join(unknown)}"
            yield keys.warning("unknown_action", cause, "correct their spelling, or install a newer release")
    if not any(key.allows(Action.SET_KEYS, None) for key in trusted.values()):
        yield keys.warning(
            "no_recovery_key",
            "no recovery key: none may set_keys, so replacing a lost or leaked cloud key takes a visit",
            'add to trusted_keys a key with "actions": ["set_keys"], and keep its private half elsewhere',
        )


def _modes(path: Path, config: Config, account: Account) -> Iterator[Finding]:
    keys, secrets = About("keys"), secret_files(config)
    public = {"the configuration": path, "gateway.trusted_keys": config.gateway.trusted_keys}
    for key, file in {**secrets, **public, "gateway.state_dir": config.gateway.state_dir}.items():
        with contextlib.suppress(OSError):
            mode, quoted = stat.S_IMODE(file.stat().st_mode), shlex.quote(str(file))
            if key in secrets and mode & 0o027:
                cause = f"other users have access to {key} (mode {mode:o})"
                yield keys.fault("key_mode", cause, f"sudo chmod 600 {quoted}")
            elif mode & stat.S_IWOTH:
                cause = f"any user can change {key} (mode {mode:o}), and so open the door"
                yield keys.fault("key_mode", cause, f"sudo chmod o-w {quoted}")
            if file.is_file() and account.uid != os.geteuid() and not account.may(file, READ):
                cause = f"the service's user, {account.name}, cannot read {key}"
                yield keys.fault("key_owner", cause, f"sudo chown {account.name} {quoted}")


def check_disk(state_dir: Path, account: Account) -> Iterator[Finding]:
    disk = About("disk")
    nearest = next(each for each in (state_dir, *state_dir.absolute().parents) if os.path.lexists(each))
    try:
        space = os.statvfs(nearest)
        if not nearest.is_dir():
            yield disk.fault("state_dir", f"{nearest} is not a folder", "name another gateway.state_dir")
            return
        files = [each for each in state_dir.iterdir() if each.is_file()] if nearest == state_dir else []
        needed = [nearest, *(each for each in files if each.name.startswith("journal."))]
        barred = [each for each in needed if not account.may(each, READ | WRITE)]
    except OSError as error:
        yield disk.fault("state_dir", f"{nearest}: {error.strerror}", "check the path, or try with sudo")
        return
    free = space.f_bavail * space.f_frsize
    if space.f_flag & os.ST_RDONLY:
        yield disk.fault(
            "disk_read_only",
            f"{nearest} is on a read-only disk, so nothing opens. Worn SD cards turn read-only",
            "look for errors in `sudo dmesg`; replace the card, or give state_dir a writable partition",
        )
    elif free < MIN_FREE_BYTES or (space.f_files and not space.f_favail):
        yield disk.fault(
            "disk_full",
            f"full: {free >> 20} MiB and {space.f_favail} files free. Nothing opens unrecorded",
            "free space, as with `sudo journalctl --vacuum-size=50M`. Never delete the gateway's journal",
        )
    elif barred:
        yield disk.fault(
            "state_dir",
            f"the service's user, {account.name}, cannot write {barred[0]}",
            f"sudo install -d {(name := shlex.quote(str(state_dir)))}; sudo chown -R {account.name}: {name}; "
            f"sudo chmod -R u+rwX {name}",
        )
    else:
        yield disk.ok(f"{free >> 20:,} MiB free")


def check_certificates(config: Config) -> Iterator[Finding]:
    for table, settings in (("mqtt", config.mqtt), ("https", config.https)):
        for key in ("cert_file", "ca_file", "client_ca_file"):
            if file := getattr(settings, key, None):
                try:
                    chain = x509.load_pem_x509_certificates(read_text(file).encode())
                except (UserError, ValueError):
                    continue  # reported with the configuration
                own = key == "cert_file"
                # A bundle of authorities may well hold old ones.
                certificate = chain[0] if own else max(chain, key=lambda each: each.not_valid_after_utc)
                renew = f"put a new certificate in {file}" + (f", then {RESTART}" * (table == "https"))
                yield from check_certificate(About(f"{table}.{key}"), certificate, renew, authority=not own)


def check_certificate(
    about: About, certificate: x509.Certificate, renew: str, *, authority: bool = False
) -> Iterator[Finding]:
    now = time.time()
    start, end = certificate.not_valid_before_utc.timestamp(), certificate.not_valid_after_utc.timestamp()
    if now >= end:
        yield about.fault("certificate_expired", f"the certificate expired on {zoned_date(end)}", renew)
    elif now < start:
        cause = (
            f"the certificate is not valid until {zoned_date(start)}, and the clock says {zoned_date(now)}"
        )
        yield about.fault("certificate_not_yet_valid", cause, f"if the clock is wrong, {SET_THE_CLOCK}")
    # One that lives for hours, as from the server's private CA, is renewed by a program.
    elif end - now < EXPIRY_NOTICE_DAYS * 86400 and end - start > 2 * 86400:
        yield about.warning(
            "certificate_expiring", f"the certificate expires soon, on {zoned_date(end)}", renew
        )
    else:
        yield about.ok(f"the certificate is valid until {zoned_date(end)[:10]}")
    if certificate.issuer == certificate.subject and not authority:
        yield about.warning(
            "self_signed",
            "the certificate is self-signed, so each renewal must be copied to the other side",
            "use one from a certificate authority, which may be your own",
        )
