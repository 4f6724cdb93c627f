"""Making a backup."""

import contextlib
import os
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from alembic.util import CommandError
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError

from gateway.client import PrivateKey
from gateway.cloud import audit
from gateway.cloud.backups import tables
from gateway.cloud.config import Config
from gateway.cloud.database.connection import make_engine, place_of
from gateway.cloud.signing_key import earlier_key_file
from gateway.common.files import read_json
from gateway.common.new_files import Owner, person, refuse_existing
from gateway.errors import UserError

# What a backup holds. The files are those that the configuration names, in its folder and outside it.
CONFIG, DATABASE, BESIDE, OUTSIDE = "config.toml", "database.sqlite", "files", "outside"
_KEPT, _KEPT_S = 14, 14 * 86400


def back_up(config: Config, config_file: Path, target: Path, caller: str) -> Path:
    """In a folder, it makes a dated file and deletes old ones. Raises UserError."""
    file = dated(target, "door-fleet") if target.is_dir() else target
    write(config, config.database, config_file, file, caller)
    if file != target:
        for old in sorted(target.glob("door-fleet-????????-??????.zip"))[:-_KEPT]:
            if old.stat().st_mtime < time.time() - _KEPT_S:
                old.unlink()
    return file


def dated(folder: Path, name: str) -> Path:
    while (file := folder / time.strftime(f"{name}-%Y%m%d-%H%M%S.zip", time.gmtime())).exists():
        time.sleep(1)
    return file


def write(
    config: Config, url: str, config_file: Path, file: Path, caller: str, *, complete: bool = True
) -> None:
    """The file appears whole or not at all. Unless it must be `complete`, missing files are passed over."""
    refuse_existing([file])
    if url.startswith("sqlite") and not (place := sqlite_file(url)).exists():
        raise UserError(f"{place}: there is no such database, so no backup was made")
    engine, folder = make_engine(url), Path(os.path.abspath(config_file)).parent  # noqa: PTH100
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".unfinished-") as scratch:
            tables.snapshot(engine, Path(scratch, DATABASE))
            (draft := Path(scratch, "backup")).touch(0o600)
            with draft.open("wb") as stream:
                with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                    archive.write(config_file, CONFIG)
                    archive.write(Path(scratch, DATABASE), DATABASE)
                    for each in _files(config, folder):
                        if complete or each.exists():
                            inside = each.is_relative_to(folder)
                            name = Path(BESIDE, each.relative_to(folder)) if inside else f"{OUTSIDE}{each}"
                            archive.write(each, name)
                stream.flush()
                os.fsync(stream.fileno())
            if person() != Owner():
                with contextlib.suppress(PermissionError):  # A stick's file system has no owners.
                    os.chown(draft, *person())
            draft.rename(file)
        # An older database may lack a column, and the backup is made all the same.
        with contextlib.suppress(DBAPIError), engine.begin() as connection:
            audit.record(connection, caller, "backup", name=file.name)
    except (DBAPIError, CommandError) as error:
        cause = getattr(error, "orig", "written by a newer door-gateway")
        raise UserError(f"{place_of(engine)}: no backup was made: {cause}") from None
    except OSError as error:
        raise UserError(f"{file}: no backup was made: {error}") from None
    finally:
        engine.dispose()


def sqlite_file(url: str) -> Path:
    return Path(url.removeprefix("sqlite:///"))


def private_key(file: Path) -> PrivateKey | None:
    with contextlib.suppress(UserError):
        return read_json(file, PrivateKey.from_jwk)
    return None


def _files(config: Config, folder: Path) -> list[Path]:
    settings, ca_file = config.gateways, config.fleet.ca_file
    maybe = [earlier_key_file(settings), folder / "webhook.secret"]  # `init` makes this before it is named.
    maybe += [ca_file.with_suffix(".key")] if ca_file else []
    found = {*_named(config), *filter(Path.exists, maybe)}
    # A folder of rules could hold the recovery key, and recovery_keys could name it by mistake.
    found -= {each for each in found - {settings.signing_key} if may_set_keys(each)}
    return sorted({Path(os.path.normpath(each)) for each in found})


def may_set_keys(file: Path) -> bool:
    key = private_key(file)
    return key is not None and "set_keys" in key.actions


def _named(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield from filter(Path.is_file, value.rglob("*")) if value.is_dir() else [value]
    elif isinstance(value, BaseModel | list):
        for each in dict(value).values() if isinstance(value, BaseModel) else value:
            yield from _named(each)
