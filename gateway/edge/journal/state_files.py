"""The small files beside the journal. Each holds something that losing the journal must not undo."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from gateway.common.files import MAX_FILE_BYTES, read_json, write_durably
from gateway.edge.core.trust import Signer, TrustedKeys
from gateway.protocol.keys import key_set
from gateway.protocol.names import UNNAMED_LOCKDOWN

T = TypeVar("T")
Lockdowns = Mapping[str, frozenset[str]]  # the doors of each, by its id; none once it has ended
_FORMAT = 1


class TooLarge(Exception):
    """Nothing was stored, because the file could not be read again."""


class StateFile:
    """Its methods block, and raise OSError."""

    def __init__(self, name: str) -> None:
        self.name = name

    def exists(self, state_dir: Path) -> bool:
        return os.path.lexists(state_dir / self.name)

    def read(self, state_dir: Path) -> str | None:
        """None if there is no file. Any bytes can be read, so that the caller can judge a damaged one."""
        try:
            return (state_dir / self.name).read_bytes().strip().decode("latin-1")
        except FileNotFoundError:
            return None

    def write(self, state_dir: Path, text: str) -> None:
        if len(text) >= MAX_FILE_BYTES:
            raise TooLarge(self.name)
        write_durably(state_dir / self.name, f"{text}\n")


class JsonFile(StateFile, Generic[T]):
    """`parse` raises ValueError, with the remedy, for a document that it cannot use."""

    def __init__(
        self,
        name: str,
        parse: Callable[[Any], T],
        fields: Callable[[T], dict[str, Any]],
        indent: int | None = None,
    ) -> None:
        super().__init__(name)
        self._parse, self._fields, self._indent = parse, fields, indent

    def load(self, state_dir: Path) -> T | None:
        """None if there is no file. Raises UserError."""
        return read_json(state_dir / self.name, self._parse) if self.exists(state_dir) else None

    def save(self, state_dir: Path, value: T) -> None:
        self.write(state_dir, json.dumps({"format": _FORMAT, **self._fields(value)}, indent=self._indent))


class StoredSettings(NamedTuple):
    version: int
    settings: dict[str, Any]


class StoredSchedule(NamedTuple):
    version: int
    hours: Mapping[str, Any] | None  # as a claim; None once it is removed
    key: Signer


def locked_doors(lockdowns: Lockdowns) -> frozenset[str]:
    return frozenset().union(*lockdowns.values())


def _lockdown(document: Any) -> Lockdowns:
    """`doors` decides, because an earlier release reads and writes nothing else."""
    match _unless_newer(document):
        case {"doors": list(names)} if all(isinstance(name, str) for name in names):
            doors, ids = frozenset(names), document.get("ids")
            by_id = {
                name: doors.intersection(map(str, held))
                for name, held in (ids.items() if isinstance(ids, dict) else ())
                if isinstance(held, list)
            }
            if unnamed := doors - locked_doors(by_id):
                by_id[UNNAMED_LOCKDOWN] = unnamed.union(by_id.get(UNNAMED_LOCKDOWN, ()))
            return by_id
    raise ValueError("damaged; delete it, then send any lockdown again")


def _lockdown_fields(by_id: Lockdowns) -> dict[str, Any]:
    return {"doors": sorted(locked_doors(by_id)), "ids": {name: sorted(by_id[name]) for name in by_id}}


def _keys(document: Any) -> TrustedKeys:
    match _unless_newer(document):
        case {"keys_version": int(version)}:
            return TrustedKeys(key_set(document), version)
    raise ValueError("damaged; put the current keys in the configuration's trusted_keys, then delete it")


def _unless_newer(document: Any) -> Any:
    if isinstance(document, dict) and document.get("format", _FORMAT) != _FORMAT:
        raise ValueError("written by a newer door-gateway; install that version again")
    return document


def _settings(document: Any) -> StoredSettings:
    match document:
        case {"format": int(form), "config_version": int(version), "settings": dict(own)} if form == _FORMAT:
            return StoredSettings(version, own)
    raise ValueError("damaged, or written by a newer door-gateway")


def _schedules(document: Any) -> dict[str, StoredSchedule]:
    match document:
        case {"format": form, "doors": dict(doors)} if form == _FORMAT:
            return {door: _schedule(stored) for door, stored in doors.items()}
    raise ValueError("damaged, or written by a newer door-gateway; send each schedule again")


def _schedule(stored: Any) -> StoredSchedule:
    match stored:
        case {"version": int(version), "hours": dict() | None as hours, "key": [str(kid), str(x)]}:
            return StoredSchedule(version, hours, Signer(kid, x))
    raise ValueError("damaged; send each schedule again")


# Damage to these two stops a start: a guess could end a lockdown, or trust a revoked key.
LOCKDOWN_FILE = JsonFile("lockdown.json", _lockdown, _lockdown_fields)
KEYS_FILE = JsonFile(
    "trusted-keys.json",
    _keys,
    lambda trusted: {"keys_version": trusted.version, "keys": [k.to_jwk() for k in trusted.keys.values()]},
    indent=2,
)
# Damage to these two raises an alarm.
SETTINGS_FILE = JsonFile(
    "remote-settings.json",
    _settings,
    lambda stored: {"config_version": stored.version, "settings": stored.settings},
    indent=2,
)
SCHEDULES_FILE = JsonFile(
    "schedules.json", _schedules, lambda doors: {"doors": {door: s._asdict() for door, s in doors.items()}}
)
# The journal's id. Its presence says that this folder has held a journal.
EPOCH_FILE = StateFile("epoch")
# The journal's id and the last seq that was committed. SQLite drops a damaged or missing log without a word.
LAST_SEQ_FILE = StateFile("last-seq")
# One word and the id of the boot. Its modification time says when that word became true.
LAST_RUN_FILE = StateFile("last-run")
# The key of the hashes of PINs and cards, kept apart so that a copy of the journal reveals no PIN.
CODE_KEY_FILE = StateFile("code-key")
