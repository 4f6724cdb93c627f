"""From an installer's answers to the files of a gateway, checked before any of them is written."""

import os
import ssl
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gateway.common.broker import Broker
from gateway.common.files import json_text, merge_keys, read_json, read_text
from gateway.common.new_files import NewFile, Owner, create_all, person
from gateway.edge.config.model import Config, load_config
from gateway.edge.doctor.check_handover import CLOUD_KEY, HANDOVER_NOTE, RECOVERY_KEY, is_installed
from gateway.edge.hardware.boards import driver_class
from gateway.edge.journal.state_files import KEYS_FILE
from gateway.errors import UserError
from gateway.protocol.enrolment import Enrolment
from gateway.protocol.keys import PrivateKey, PublicKey, key_set
from gateway.protocol.names import Action
from gateway.technician.init.template import FIRST_READER, Table, config_text

SIGNING_KEY, TRUSTED_KEYS, PASSWORD = "gateway.jwk", "cloud.jwks", "mqtt-password"
BROKER_CA = "mqtt-ca.crt"
_INSTALLED_STATE = "var/lib/door-gateway"
_DRAFT = "draft.toml"
# Copies, since the service cannot see home folders.
_COPIES = {
    ("mqtt", "ca_file"): BROKER_CA,
    ("mqtt", "cert_file"): "mqtt.crt",
    ("mqtt", "key_file"): "mqtt.key",
    ("https", "cert_file"): "tls.crt",
    ("https", "key_file"): "tls.key",
}


@dataclass(frozen=True, kw_only=True)
class Answers:
    gateway_id: str
    board: Table
    relays: Mapping[str, int]  # by door
    lockers: str | None = None  # the relays of a range of doors
    pulse_s: float
    transports: Mapping[str, Table]  # the [mqtt] and [https] tables, without their files
    password: str | None = field(repr=False)
    tls_files: Mapping[tuple[str, str], Path]  # by table and key
    cloud_keys: Sequence[Path]
    recovery_key: Path | None
    reader: Table | None = None
    remote_diagnosis: bool = False


def set_up(answers: Answers, config: Path, state_dir: Path | None, handover: Path) -> list[Path]:
    """Write the gateway's files beside `config`, and the cloud's into `handover`. Returns the cloud's."""
    folder = config.absolute().parent
    state_name = str(state_dir.absolute()) if state_dir else default_state_dir(folder)
    state, usual = folder / state_name, folder / default_state_dir(folder)
    if is_installed(folder) and usual.is_dir() and state != usual:
        raise UserError(f"--state-dir: the service can write only to {usual}; mount the disk there instead")
    if os.path.lexists(rotated := state / KEYS_FILE.name):
        raise UserError(
            f"{rotated}: an earlier gateway's keys, which would override the new; move it away first"
        )

    signing_key = new_gateway_key()
    trusted, private_keys = _cloud_keys(answers)
    secrets = {SIGNING_KEY: json_text(signing_key.to_jwk())}
    public = {TRUSTED_KEYS: json_text({"keys": [key.to_jwk() for key in trusted]})}
    transports = {name: dict(keys) for name, keys in answers.transports.items()}
    if answers.password is not None:
        transports["mqtt"]["password_file"] = PASSWORD
        secrets[PASSWORD] = answers.password + "\n"
    for (transport, key), source in answers.tls_files.items():
        name = transports[transport][key] = _COPIES[transport, key]
        text = read_text(source)
        (secrets if "PRIVATE KEY" in text else public)[name] = text
    text = config_text(_tables(answers, state_name, transports))
    checked = check(config, text, secrets | public, answers.tls_files)
    if private_keys and is_installed(folder) and not os.path.lexists(folder / HANDOVER_NOTE):
        public[HANDOVER_NOTE] = f"{handover.absolute()}\n"
    public[config.name] = text

    record, installer = enrolment(checked, signing_key), person()
    for_cloud = [
        NewFile(handover / f"{answers.gateway_id}.json", json_text(record.to_dict()), 0o644, installer)
    ]
    for_cloud += [
        NewFile(handover / name, json_text(key.to_jwk()), 0o600, installer)
        for name, key in private_keys.items()
    ]
    create_all(
        [
            *([] if os.path.isdir(handover) else [NewFile(handover, None, 0o700, installer)]),  # noqa: PTH112
            *for_cloud,
            # The config comes last: the service starts only once it is there.
            *own_files(folder, state, secrets, public),
        ]
    )
    return [file.path for file in for_cloud]


def require_writable(config: Path) -> None:
    if not os.access(next(each for each in config.absolute().parents if os.path.lexists(each)), os.W_OK):
        raise UserError(f"{config}: cannot be written; use sudo, or name another place with --config")


def own_files(
    folder: Path, state: Path, secrets: Mapping[str, str], public: Mapping[str, str]
) -> list[NewFile]:
    service = service_owner(state)
    return [
        *(NewFile(folder / name, text, 0o600, service) for name, text in secrets.items()),
        *(NewFile(folder / name, text, 0o640, Owner(gid=service.gid)) for name, text in public.items()),
    ]


def enrolment(config: Config, key: PrivateKey) -> Enrolment:
    keys = {key.kid: key.public()}
    return Enrolment(
        gateway=config.gateway.id, doors=tuple(config.doors), keys=keys, pass_doors=config.pass_doors()
    )


def new_gateway_key() -> PrivateKey:
    return _new_key("gateway", (Action.OPEN, Action.STATUS))


def gateway_table(gateway_id: str, state_dir: str) -> dict[str, str]:
    return {
        "id": gateway_id,
        "state_dir": state_dir,
        "signing_key": SIGNING_KEY,
        "trusted_keys": TRUSTED_KEYS,
    }


def default_state_dir(folder: Path) -> str:
    return str(folder.parents[1] / _INSTALLED_STATE) if is_installed(folder) else "state"


def service_owner(state_dir: Path) -> Owner:
    """Whoever owns the state folder runs the service. Only root can give files away."""
    if os.geteuid() != 0 or not state_dir.is_dir():
        return Owner()
    found = state_dir.stat()
    return Owner(found.st_uid, found.st_gid)


def _new_key(role: str, actions: Iterable[str]) -> PrivateKey:
    return PrivateKey.generate(f"{role}-{os.urandom(4).hex()}", "ES256", actions)


def _cloud_actions(answers: Answers) -> set[str]:
    """A key that is stolen should do no more than this store needs."""
    actions: set[str] = {Action.OPEN, Action.STATUS, Action.HOLD_OPEN, Action.LOCKDOWN, Action.RESUME}
    if answers.reader:
        actions |= {Action.PASS, Action.GRANT, Action.REVOKE, Action.SET_SCHEDULE}
    if answers.remote_diagnosis:
        actions |= {Action.INSPECT, Action.CONFIGURE}
    return actions


def _cloud_keys(answers: Answers) -> tuple[list[PublicKey], dict[str, PrivateKey]]:
    """The keys to trust, and by file name those among them that had to be made."""
    given = [(path, key) for path in answers.cloud_keys for key in read_json(path, key_set).values()]
    made = {}
    if not given:
        made[CLOUD_KEY] = _new_key("cloud", _cloud_actions(answers))
    if path := answers.recovery_key:
        recovery = read_json(path, key_set).values()
        if not any(Action.SET_KEYS in key.actions for key in recovery):
            raise UserError(f'{path}: no key in it may set_keys; add that to the key\'s "actions"')
        given += [(path, key) for key in recovery]
    else:
        # With status, to learn the keys_version that a new set has to exceed.
        made[RECOVERY_KEY] = _new_key("recovery", (Action.SET_KEYS, Action.STATUS))
    return [*merge_keys(given), *(key.public() for key in made.values())], made


def _tables(
    answers: Answers, state_dir: str, transports: Mapping[str, Table]
) -> dict[tuple[str, ...], Table]:
    # A locker board times its own pulse.
    pulse_s = None if driver_class(str(answers.board["driver"])).latches else answers.pulse_s
    lockers = {"board": "main", "relays": answers.lockers, "id": "locker-{n}", "pulse_s": pulse_s}
    lockers["held_open_s"] = False  # An empty locker often stands open.
    return {
        ("gateway",): gateway_table(answers.gateway_id, state_dir),
        **{(name,): keys for name, keys in transports.items()},
        ("boards", "main"): answers.board,
        **{
            ("doors", door): {"board": "main", "relay": relay, "pulse_s": pulse_s}
            for door, relay in answers.relays.items()
        },
        **({("door_ranges", "lockers"): lockers} if answers.lockers else {}),
        **({("readers", FIRST_READER): answers.reader} if answers.reader else {}),
    }


def check(
    path: Path, text: str, files: Mapping[str, str], sources: Mapping[tuple[str, str], Path] | None = None
) -> Config:
    """Load a draft as the service would. Messages name the installer's own files."""
    if path.name in files:
        raise UserError(f"{path}: that name is needed for another file; use gateway.toml")
    with tempfile.TemporaryDirectory() as draft:
        for name, content in {**files, _DRAFT: text}.items():
            Path(draft, name).write_text(content, encoding="utf-8")
        try:
            _check_transports(config := load_config(Path(draft, _DRAFT)))
        except (UserError, ValueError) as error:
            message = str(error).replace(f"{Path(draft, _DRAFT)}: ", "")
            for place, source in (sources or {}).items():
                message = message.replace(str(Path(draft, _COPIES[place])), str(source))
            raise UserError(f"{message}\nNothing was written.") from None
    return config


def _check_transports(config: Config) -> None:
    if mqtt := config.mqtt:
        broker = Broker(
            mqtt.url, mqtt.version, mqtt.prefix, None, None, mqtt.ca_file, mqtt.cert_file, mqtt.key_file
        )
        if broker.tls:
            broker.tls_context()
    if (https := config.https) and https.cert_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                https.cert_file, https.key_file, password=""
            )
        except ssl.SSLError:
            raise ValueError(
                f"{https.cert_file}: must be a certificate in PEM form, given with its own unencrypted key"
            ) from None
