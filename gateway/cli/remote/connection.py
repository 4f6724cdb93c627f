"""The options with which the remote commands reach a gateway."""

import contextlib
import functools
import inspect
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gateway.cli.options import JsonOption
from gateway.client import Client, Enrolment, Signer, load_enrolment, load_signer
from gateway.client.asynchronous import DEFAULT_KEEPALIVE_S, DEFAULT_LIFETIME_S, DEFAULT_SETTLE_TIMEOUT_S
from gateway.common.files import read_secret
from gateway.errors import UserError
from gateway.protocol.names import TOPIC_PREFIX


def _option(name: str, purpose: str) -> Any:
    variable = f"DOOR_GATEWAY_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=purpose)


KeyOption = Annotated[Path, _option("key", "The cloud's private JWK, which signs.")]
EnrolmentFile = Annotated[Path, _option("enrolment", "The store's enrolment record.")]
SubOption = Annotated[str | None, typer.Option("--sub", help="An opaque reference to who it is for.")]
StatusKeyOption = Annotated[
    Path | None, typer.Option("--status-key", help="A private JWK that may sign status, if --key may not.")
]


@dataclass(frozen=True, kw_only=True)
class Connection:
    url: Annotated[str, _option("url", "The broker (mqtt, mqtts, ws, wss) or the gateway (https).")]
    enrolment: Annotated[
        list[Path], _option("enrolment", "An enrolment record, or a folder of them. May be repeated.")
    ]
    as_json: JsonOption = False
    username: Annotated[str | None, _option("username", "The login at the broker.")] = None
    password_file: Annotated[
        Path | None, _option("password-file", "Holds the login's password. Or set DOOR_GATEWAY_PASSWORD.")
    ] = None
    ca_file: Annotated[Path | None, _option("ca-file", "The CA to trust, instead of the system's.")] = None
    cert_file: Annotated[Path | None, _option("cert-file", "A TLS client certificate.")] = None
    key_file: Annotated[Path | None, _option("key-file", "That certificate's key.")] = None
    mqtt_version: Annotated[Literal["5", "3.1.1"], _option("mqtt-version", "The MQTT version.")] = "5"
    prefix: Annotated[str, _option("prefix", "The first levels of every topic.")] = TOPIC_PREFIX
    keepalive: Annotated[int, _option("keepalive", "Seconds between pings to the broker.")] = (
        DEFAULT_KEEPALIVE_S
    )
    subscriptions: Annotated[
        Literal["auto", "named"], _option("subscriptions", "With named, no wildcard is subscribed to.")
    ] = "auto"

    @property
    def many(self) -> bool:
        """A folder counts even with one record, so that a script always gets output of the same form."""
        return len(self.enrolment) > 1 or self.enrolment[0].is_dir()

    @functools.cached_property
    def enrolments(self) -> dict[str, Enrolment]:
        """By gateway id, sorted."""
        found: dict[str, tuple[Path, Enrolment]] = {}
        for file in (file for path in self.enrolment for file in _record_files(path)):
            record = load_enrolment(file)
            first_file, first = found.setdefault(record.gateway, (file, record))
            if first.to_dict() != record.to_dict():
                raise UserError(
                    f"{first_file} and {file} are different records of {record.gateway}; keep one"
                )
        return {gateway: found[gateway][1] for gateway in sorted(found)}

    def client_arguments(self) -> dict[str, Any]:
        return {
            "url": self.url,
            "gateways": self.enrolments.values(),
            "username": self.username,
            "password": self._password,
            "ca_file": self.ca_file,
            "cert_file": self.cert_file,
            "key_file": self.key_file,
            "mqtt_version": self.mqtt_version,
            "prefix": self.prefix,
            "keepalive_s": self.keepalive,
            "subscriptions": self.subscriptions,
        }

    @functools.cached_property
    def _password(self) -> str | None:
        """Read once, because the file may be a pipe."""
        from_environment = os.environ.get("DOOR_GATEWAY_PASSWORD") or None
        return read_secret(self.password_file) if self.password_file else from_environment

    @contextlib.contextmanager
    def connect(self, **options: Any) -> Iterator[Client]:
        """The client's complaints about its arguments become plain errors."""
        logging.basicConfig(format="%(message)s")
        try:
            with Client(**self.client_arguments(), **options) as client:
                yield client
        except (ValueError, PermissionError) as error:
            raise UserError(str(error)) from None


def _record_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # macOS and editors leave hidden files beside the real ones.
    files = sorted(path.glob("[!.]*.[jJ][sS][oO][nN]"))
    if not files:
        raise UserError(
            f"{path}: no enrolment records can be read in this folder; their names must end in .json"
        )
    return files


@dataclass(frozen=True, kw_only=True)
class SendingConnection(Connection):
    """Enough for a token that is signed already."""

    lifetime: Annotated[float, _option("lifetime", "Seconds until the command expires.")] = DEFAULT_LIFETIME_S
    settle_timeout: Annotated[
        float, _option("settle-timeout", "Seconds to go on asking for the result after that.")
    ] = DEFAULT_SETTLE_TIMEOUT_S
    client_id: Annotated[str | None, _option("client-id", "The MQTT client id. By default a random one.")] = (
        None
    )
    wait: Annotated[bool, _option("wait", "Send even to a store that seems offline, and wait for it.")] = (
        False
    )

    @functools.cached_property
    def signer(self) -> Signer | None:
        return None

    def connect_signing(self) -> contextlib.AbstractContextManager[Client]:
        return self.connect(
            signer=self.signer,
            client_id=self.client_id,
            lifetime_s=self.lifetime,
            settle_timeout_s=self.settle_timeout,
        )


@dataclass(frozen=True, kw_only=True)
class SigningConnection(SendingConnection):
    key: KeyOption

    @functools.cached_property
    def signer(self) -> Signer:
        return load_signer(self.key)


@dataclass(frozen=True, kw_only=True)
class CommandConnection(SigningConnection):
    """For a command that changes something, and so can be settled."""

    sub: SubOption = None
    command_id: Annotated[
        str | None, typer.Option("--id", help="The command's id, to ask again. Needs --exp.")
    ] = None
    exp: Annotated[
        float | None,
        typer.Option(help="The id's first expiry, in seconds since 1970. Once past, nothing can happen."),
    ] = None

    def __post_init__(self) -> None:
        if self.command_id is not None and self.exp is None:
            raise typer.BadParameter("needs --exp, the expiry that it was first sent with", param_hint="--id")

    @property
    def identity(self) -> dict[str, Any]:
        """The arguments that every `Client` method for such a command takes."""
        return {"command_id": self.command_id, "expires_at": self.exp, "sub": self.sub}


def with_connection(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of a command's first parameter as options. Typer cannot group options itself."""
    first, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    def call(**values: Any) -> None:
        command(first.annotation(**{name: values.pop(name) for name in shared}), **values)

    return shown_as(call, command, [*own, *shared.values()])


def shown_as(
    call: Callable[..., None], command: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    """Typer sees in `call` these parameters, and the help of `command`."""
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__doc__ = command.__doc__
    return call
