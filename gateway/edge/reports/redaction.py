"""What may leave the store. People paste secrets anywhere, so only what is known to be harmless is kept."""

import contextlib
import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gateway.common.files import read_text
from gateway.edge.config.model import known_choices, known_keys
from gateway.errors import UserError

REMOVED = "(removed)"
KNOWN_KEYS = sorted(known_keys())
_CHOICES = known_choices()
_NAMED_TABLES = ("boards", "doors", "door_ranges", "readers")
_SECRET_FILES = ("signing_key", "password_file", "key_file")
_SHAPES = {
    "id": r"[\w.{}-]+",
    "relays": r"[\d, -]+",
    "doors": r"[\w.*?-]+",
    "board": r"[\w.-]+",
    "prefix": r"[\w./-]+",
    "listen": r"[\w.:\[\]-]+:\d+",
    "link": r"/dev/[\w./:+-]+|pinctrl-\w+",
    "state_dir": r"[\w. /-]+",
}
# Anything shorter would match ordinary words.
_SHORTEST_SECRET = 4


class Redactor:
    """`settings` is the harmless part of the configuration. `scrub` takes the rest out of other text."""

    def __init__(self, path: Path, text: str | None = None) -> None:
        """`text` stands in for what the file holds now."""
        self._folder = path.absolute().parent
        self._secrets: set[str] = set()
        self.settings: Any
        try:
            self.settings = self._table(tomllib.loads(read_text(path) if text is None else text))
        except (UserError, ValueError, RecursionError):
            self.settings = "left out: it cannot be read as TOML, so its secrets cannot be told apart"

    def scrub(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.scrub(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.scrub(each) for each in value]
        if isinstance(value, str):
            for secret in sorted(self._secrets, key=len, reverse=True):
                value = value.replace(secret, REMOVED)
        return value

    def _table(self, table: dict[str, Any], depth: int = 0) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for number, (key, value) in enumerate(table.items(), 1):
            if key not in KNOWN_KEYS:
                like = "".join(f", like {each}" for each in difflib.get_close_matches(key, KNOWN_KEYS, n=1))
                kept[f"(unknown key {number}{like})"] = self._remove(value)
            elif isinstance(value, dict) and key in _NAMED_TABLES and not depth:
                kept[key] = {
                    name: self._table(each, 2) if isinstance(each, dict) else self._remove(each)
                    for name, each in value.items()
                }
            elif isinstance(value, dict):
                kept[key] = self._table(value, depth + 1)
            else:
                kept[key] = self._value(key, value)
        return kept

    def _value(self, key: str, value: Any) -> Any:
        names_file = key.endswith(("_file", "_key", "_keys"))
        if key in ("username", "client_id"):
            return REMOVED  # It may be a token, but is usually the gateway's id, which must stay elsewhere.
        if isinstance(value, int | float) and not names_file and key != "url":
            return value
        if key == "doors" and isinstance(value, list):
            return [self._value(key, each) for each in value]
        if not isinstance(value, str):
            return self._remove(value)
        if key in ("url", "link") and "://" in value:
            return self._url(value)
        if names_file or key == "link":
            with contextlib.suppress(OSError, ValueError, UserError):
                if (file := self._folder / value).exists():
                    if key in _SECRET_FILES and file.is_file():
                        self._learn(file)
                    return value
        if value in _CHOICES or re.fullmatch(_SHAPES.get(key, "(?!)"), value):
            return value
        return self._remove(value)

    def _learn(self, file: Path) -> None:
        with contextlib.suppress(UserError):
            text = read_text(file)
            self._remove(
                re.findall(r'"d"\s*:\s*"([^"]+)"', text) or [line.strip() for line in text.splitlines()]
            )

    def _url(self, url: str) -> str:
        with contextlib.suppress(ValueError):
            parts = urlsplit(url.strip())
            if "@" not in url and parts.port != 0 and parts.hostname:
                rest = url.strip().partition(parts.netloc)[2].strip("/")
                if parts.query or parts.fragment:
                    self._remove(rest)
                return f"{parts.scheme}://{parts.netloc}" + f"/{REMOVED}" * bool(rest)
        # The host may go on being named, but nothing that stood before it.
        self._remove(url.partition("://")[2].rpartition("@")[0].partition(":")[2])
        return self._remove(url)

    def _remove(self, value: Any) -> str:
        self._secrets.update(text for text in _texts(value) if len(text) >= _SHORTEST_SECRET)
        return REMOVED


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif not isinstance(value, bool):
        yield str(value)
