"""Changing a configuration file. It keeps its comments, owner and mode, and is never left invalid."""

import itertools
import os
import stat
import tomllib
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Table

from gateway.common.files import read_text, sync_folder
from gateway.common.new_files import NewFile, Owner, create_all
from gateway.edge.config.site import load_site
from gateway.errors import UserError

# By table, such as ("doors", "front"): the keys to set. A table is made if it is missing.
Changes = Mapping[tuple[str, ...], Mapping[str, Any]]


def as_toml(key: str, value: object) -> str:
    """One line, as `save` would write it."""
    return f"{tomlkit.key(key).as_string()} = {_item(value).as_string()}"


def differs(path: Path, changes: Changes) -> bool:
    """Whether `save` would change a setting. Raises UserError."""
    text = read_text(path)
    return _merged(path, text, changes) != _merged(path, text, {})


def save(path: Path, changes: Changes) -> Path:
    """Returns the backup of the old file. Raises UserError, and then nothing has changed."""
    target, old = path.resolve(), read_text(path)
    new, found = _edited(path, old, changes), target.stat()
    mode, owner = stat.S_IMODE(found.st_mode), Owner(found.st_uid, found.st_gid)
    _check(path, new)
    draft, backup = _unused(target, "new"), _unused(target, "bak")
    create_all([NewFile(draft, new, mode, owner), NewFile(backup, old, mode, owner)])
    try:
        draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise UserError(f"{path}: cannot be replaced ({error.strerror}); its old text is {backup}") from None
    return backup


def _check(path: Path, text: str) -> None:
    """Load the text as the service would: from the same folder, since its paths are relative."""
    draft = _unused(path, "new")
    create_all([NewFile(draft, text, 0o600)])
    try:
        load_site(draft)
    except UserError as error:
        raise UserError(f"{str(error).replace(f'{draft}: ', '')}\nNothing was changed.") from None
    finally:
        draft.unlink()


def _unused(path: Path, kind: str) -> Path:
    names = (path.with_name(f"{path.name}.{kind}{n}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _merged(path: Path, text: str, changes: Changes) -> dict[str, Any]:
    """The settings that the changes should give."""
    try:
        settings = tomllib.loads(text)
        for place, keys in changes.items():
            table = settings
            for name in place:
                table = table.setdefault(name, {})
            table.update(keys)
    except (ValueError, AttributeError):
        raise UserError(f"{path}: has a mistake; run `door-gateway check`") from None
    return settings


def _edited(path: Path, text: str, changes: Changes) -> str:
    wanted = _merged(path, text, changes)
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n").removesuffix("\n") + "\n")
        for (*parents, name), keys in changes.items():
            parent: Any = document
            for each in parents:
                if each not in parent:
                    parent[each] = tomlkit.table(is_super_table=True)
                parent = parent[each]
            if name in parent:
                _update(parent[name], keys)
            else:
                parent[name] = _new_table(keys)
        edited = tomlkit.dumps(document).rstrip("\n") + "\n"
        if tomllib.loads(edited) == wanted:
            return edited.replace("\n", "\r\n") if "\r\n" in text else edited
    except (TOMLKitError, ValueError):
        pass
    raise UserError(f"{path}: its layout cannot be changed safely; edit it by hand. Nothing was changed.")


def _new_table(keys: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    _update(table, keys)
    return table.add(tomlkit.nl())


def _update(table: MutableMapping[str, Any], keys: Mapping[str, Any]) -> None:
    # Comments at a table's end may introduce the next table, so new keys go before them.
    body = table.value.body if isinstance(table, Table) else []
    trailing = []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    for key, value in keys.items():
        if table.get(key) != value:
            table[key] = _item(value)
    body.extend(reversed(trailing))


def _item(value: Any) -> tomlkit.items.Item:
    if not isinstance(value, dict):
        return tomlkit.item(value)  # type: ignore[no-any-return]
    return tomlkit.value(f"{{ {', '.join(as_toml(key, each) for key, each in value.items())} }}")
