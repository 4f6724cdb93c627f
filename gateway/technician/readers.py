"""Seeing what readers send, and giving an OSDP reader its key."""

import asyncio
import contextlib
import os
import secrets
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from gateway.common.new_files import NewFile, Owner, create_all
from gateway.edge.config.model import Config
from gateway.edge.doctor.account import service_account
from gateway.edge.doctor.direct_readers import running_readers
from gateway.edge.doctor.service_socket import Unreachable, checked, find_service, in_use
from gateway.edge.hardware.readers.base import ReaderBusy, ReaderLost
from gateway.edge.hardware.readers.osdp import KEY_BYTES, OsdpSettings, read_key
from gateway.edge.hardware.readers.osdp_frames import FACTORY_KEY
from gateway.edge.hardware.readers.osdp_session import KeyRefused, Session
from gateway.edge.transports.reader_codes import CodeNotes
from gateway.edge.transports.technician_api import Message
from gateway.errors import UserError

_LOOK_EVERY_S = 0.1
_BUSY_TRIES = 60


def choose_readers(config: Config, name: str | None) -> list[str]:
    """That reader, or all of them."""
    if not config.readers:
        raise UserError("there is no reader; add a table such as [readers.entrance] to the configuration")
    if name is not None and name not in config.readers:
        raise UserError(f"no reader {name!r}; use one of: {', '.join(config.readers)}")
    return [name] if name else list(config.readers)


async def reader_messages(config: Config, names: list[str]) -> AsyncGenerator[Message]:
    """From the service, or else from the readers. Raises Unreachable only before the first."""
    state_dir, begun = config.gateway.state_dir, False
    while True:
        try:
            if service := await find_service(state_dir):
                async with contextlib.aclosing(service.answers({"ask": "codes"})) as stream:
                    async for message in stream:
                        if missing := [name for name in names if name not in checked(message)["readers"]]:
                            raise UserError(f"the service does not have reader {missing[0]!r}; restart it")
                        begun = True
                        yield {
                            "service": True,
                            "readers": {name: message["readers"][name] for name in names},
                            "codes": [code for code in message["codes"] if code["reader"] in names],
                        }
            else:
                notes, begun = CodeNotes(), True
                async with running_readers(config, names, notes.add) as readers:
                    # A service that starts needs its readers.
                    while not in_use(state_dir):
                        yield {"service": False, **notes.message(readers)}
                        await asyncio.sleep(_LOOK_EVERY_S)
        except Unreachable:
            if not begun:
                raise
            await asyncio.sleep(_LOOK_EVERY_S)


def changes(before: Message | None, now: Message) -> Iterator[Message]:
    """What is new in a message of `reader_messages`. Each has a `kind`."""
    if before is None or before["service"] != now["service"]:
        before = None
        yield {"kind": "service", "running": now["service"]}
    for name, state in now["readers"].items():
        # What was ignored before the watch began is not news.
        old = before["readers"][name] if before else state | {"online": None}
        if state["online"] is not None and (old["online"], old["problem"]) != (
            state["online"],
            state["problem"],
        ):
            yield {"reader": name, "kind": "state", "online": state["online"], "problem": state["problem"]}
        if state["ignored"] > old["ignored"]:
            yield {"reader": name, "kind": "ignored", "why": state["last_ignored"]}
    yield from now["codes"]


def sentence(change: Message) -> str:
    if change["kind"] == "service":
        if change["running"]:
            return "The service is running, so a valid code opens its door."
        return "The service is not running, so no code opens a door."
    match change:
        case {"kind": "state"}:
            text = "ready" if change["online"] else f"OFFLINE: {change['problem']}"
        case {"kind": "ignored"}:
            text = f"ignored {change['why']}"
        case {"kind": "card"}:
            text = f"card {change['number']}"
        case {"kind": "pin"}:
            text = f"a PIN of {change['length']} digits"
        case _:
            text = f"a pass of {change['length']} characters"
    return f"{change['reader']}: {text}"


async def set_key(config: Config, name: str | None, old_key_file: Path | None) -> str:
    """Gives the reader the key in its `key_file`, which is made if it is missing. Returns what to tell."""
    secured = {
        each: (settings, settings.key_file)
        for each in choose_readers(config, name)
        if isinstance(settings := config.readers[each], OsdpSettings) and settings.key_file
    }
    if not secured:
        raise UserError('only a reader with driver = "osdp" and a key_file has a key')
    if len(secured) > 1:
        raise UserError(f"name a reader; use one of: {', '.join(secured)}")
    name, (settings, key_file) = secured.popitem()
    old_key = read_key(old_key_file) if old_key_file else None
    try:
        # The key is on disk before the reader has it, because a reader whose key is lost must be reset.
        if not os.path.lexists(key_file):  # noqa: ASYNC240
            _make_key(config, key_file)
        with contextlib.closing(settings.session()) as session:
            await _install(session, read_key(key_file), old_key)
    except ReaderBusy:
        raise UserError(
            f"reader {name}: another program holds {settings.link}. If that is the service, the reader "
            "already has a key; stop the service to change it"
        ) from None
    except ReaderLost as error:
        raise UserError(f"reader {name}: {error}") from None
    return f"Reader {name} has the key in {key_file}, and its secure channel works. Keep a copy of that file."


def _make_key(config: Config, path: Path) -> None:
    account = service_account(config.gateway)
    owner = Owner(account.uid, account.gid) if os.geteuid() == 0 else Owner()
    create_all([NewFile(path, secrets.token_hex(KEY_BYTES) + "\n", 0o600, owner)])


async def _install(session: Session, key: bytes, old_key: bytes | None) -> None:
    # It refuses the old key if an earlier attempt succeeded.
    with contextlib.suppress(KeyRefused):
        await _connect(session, old_key or FACTORY_KEY)
        # Some readers change their key before they answer. The next connection shows whether it was taken.
        with contextlib.suppress(ReaderLost):
            await session.replace_key(key)
    try:
        await _connect(session, key)
    except KeyRefused:
        raise ReaderLost(
            "it has another key; give that with --old-key, or put the reader into install mode as its "
            "manual says"
        ) from None
    await session.poll()  # A reader may keep a new key only once it has been used for a command.


async def _connect(session: Session, key: bytes) -> None:
    """A running service frees the port between its own attempts, so it need not be stopped."""
    for tries_left in reversed(range(_BUSY_TRIES)):
        session.close()
        try:
            await session.connect(key)
            return
        except ReaderBusy:
            if not tries_left:
                raise
            await asyncio.sleep(_LOOK_EVERY_S)
