"""Reading the small files that people write, and writing the ones that must survive a power cut."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from gateway.errors import UserError
from gateway.protocol.keys import PublicKey

T = TypeVar("T")
MAX_FILE_BYTES = 1 << 20


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"{path}: cannot be read ({error.strerror}); check the path and its permissions"
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path}: larger than 1 MiB; is this the right file?")
    return data


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_secret(path: Path) -> str:
    """A password file, without the line end that editors add."""
    return read_text(path).rstrip("\r\n")


class RepeatedKey(ValueError):
    """A JSON object has one key twice."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The `object_pairs_hook` for JSON that a person wrote. Python would silently keep the last value."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise RepeatedKey(f"the key {key[:60]!r} appears twice in one object; write it once")
        found[key] = value
    return found


def read_json(path: Path, build: Callable[[Any], T]) -> T:
    """A JSON file, passed through `build`, which raises ValueError for content that it cannot use."""
    text = read_text(path)
    try:
        return build(json.loads(text, object_pairs_hook=unique_keys))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: not JSON (line {error.lineno}: {error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None


def merge_keys(given: Iterable[tuple[Path, PublicKey]]) -> list[PublicKey]:
    """Keys from several files, each once."""
    merged: dict[str, PublicKey] = {}
    for path, key in given:
        if merged.setdefault(key.kid, key).to_jwk() != key.to_jwk():
            raise UserError(f"{path}: an earlier, different key has the kid {key.kid!r}; rename one")
    return list(merged.values())


def json_text(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


def write_durably(path: Path, text: str) -> None:
    """Replace a file so that a power cut leaves the old content or the new. Raises OSError."""
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    with draft.open("x", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    directory = os.open(path, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
