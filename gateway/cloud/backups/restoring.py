"""Putting a backup on a blank server, or over a running service. What it replaces is kept."""

import asyncio
import contextlib
import os
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sa
import tomlkit
from sqlalchemy.exc import DBAPIError

from gateway.cloud import audit
from gateway.cloud.backups import making, tables
from gateway.cloud.backups.making import BESIDE, CONFIG, DATABASE, OUTSIDE, private_key, sqlite_file
from gateway.cloud.config import Config, database_url
from gateway.cloud.database.connection import Database, place_of
from gateway.cloud.database.tables import audit as records
from gateway.cloud.signing_key import earlier_key_file
from gateway.cloud.workers import POLL_S, logging_failures
from gateway.common.files import read_text
from gateway.common.new_files import NewFile, Owner, create_all, refuse_existing
from gateway.errors import UserError

_CLOCKS_DIFFER_S = 60


def restore(
    file: Path, config_file: Path, database: str | None, load: Callable[[Path], Config], caller: str
) -> list[str]:
    """Into `database`, or the one in use here, or else the one that it names. Returns notes for the user."""
    config_file, notes = config_file.absolute(), list[str]()
    present = load(config_file) if config_file.exists() else None
    with _unpacked(file, config_file.parent) as unpacked, contextlib.ExitStack() as stack:
        source = stack.enter_context(contextlib.closing(Database(f"sqlite:///{unpacked / DATABASE}")))
        url = _choose_database(unpacked / CONFIG, config_file.parent, database, present, load)
        files = _changed_files(unpacked, config_file, present, notes)
        if not present:
            refuse_existing(files)
        target = stack.enter_context(contextlib.closing(_open(url, notes)))
        if present:
            kept = making.dated(config_file.parent, "before-restore")
            making.write(present, url, config_file, kept, caller, complete=False)
            notes.append(f"What was here before is in {kept}.")
        try:
            with source.engine.connect() as reading, target.transaction() as writing:
                if not present and writing.scalar(sa.select(records.c.id).limit(1)):
                    notes.append(
                        f"{place_of(target.engine)} is in use and may be newer, so only the files were "
                        "restored. To replace it too, restore once more."
                    )
                else:
                    tables.restore(reading, writing)
                _put(files, config_file.parent)
                audit.record(writing, caller, "restore", name=file.name)
        except DBAPIError as error:
            raise UserError(f"{place_of(target.engine)}: not restored: {error.orig}") from None
    return notes


async def until_restored(database: Database) -> None:
    """After a restore, what a running service has in memory is wrong."""
    began = checked = time.time()
    while True:
        await asyncio.sleep(POLL_S)
        with logging_failures("looking for a restore"):
            since, now = max(began, checked - _CLOCKS_DIFFER_S), time.time()
            if await database.select(
                sa.select(records.c.id)
                .where(records.c.at > since, records.c.at <= now)
                .filter_by(action="restore")
            ):
                return
            checked = now


@contextlib.contextmanager
def _unpacked(file: Path, folder: Path) -> Iterator[Path]:
    try:
        with zipfile.ZipFile(file) as archive:
            if not {CONFIG, DATABASE} <= set(archive.namelist()):
                raise zipfile.BadZipFile
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
                archive.extractall(scratch)
                yield Path(scratch)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError(f"{file}: damaged, or not made by `fleet backup`; nothing was changed") from None
    except OSError as error:
        raise UserError(f"{file}: not restored: {error}") from None


def _choose_database(
    saved: Path, folder: Path, given: str | None, present: Config | None, load: Callable[[Path], Config]
) -> str:
    """Returns its URL, and makes the saved configuration name it."""
    config, document = load(saved), tomlkit.parse(read_text(saved))
    named = config.database.replace(str(saved.parent), str(folder))
    try:
        url = database_url(given, Path.cwd()) if given else present.database if present else named
    except ValueError as error:
        raise UserError(f"--database {error}") from None
    if url != named:
        table = document.setdefault("fleet" if config.has_fleet else "assistant", tomlkit.table())
        table["database"] = url.removeprefix("sqlite:///")
        saved.write_text(tomlkit.dumps(document), "utf-8")
    return url


def _changed_files(
    unpacked: Path, config_file: Path, present: Config | None, notes: list[str]
) -> dict[Path, bytes]:
    folder = config_file.parent
    files = {folder / each.relative_to(unpacked / BESIDE): each for each in (unpacked / BESIDE).rglob("*")}
    # A backup writes only into the configuration's folder, whatever paths it holds.
    for each in filter(Path.is_file, (unpacked / OUTSIDE).rglob("*")):
        if not (place := "/" / each.relative_to(unpacked / OUTSIDE)).exists():
            files[copy := folder / each.relative_to(unpacked)] = each
            notes.append(f"The configuration names {place}. Move {copy} there.")
    if present and (key_file := present.gateways.signing_key) in files:
        earlier_file = earlier_key_file(present.gateways)
        saved, earlier = private_key(files[key_file]), private_key(earlier_file)
        if saved and earlier and saved.public().x == earlier.public().x:
            files = {place: each for place, each in files.items() if place not in (key_file, earlier_file)}
            notes.append("The signing key was changed after this backup, so the present one stays.")
    # It comes last, so that an interrupted restore can be run again.
    files[config_file] = unpacked / CONFIG
    contents = {place: each.read_bytes() for place, each in files.items() if each.is_file()}
    return {
        place: data for place, data in contents.items() if not place.is_file() or place.read_bytes() != data
    }


def _open(url: str, notes: list[str]) -> Database:
    try:
        return Database(url)
    except UserError as error:
        if not url.startswith("sqlite") or not (file := sqlite_file(url)).is_file():
            raise UserError(f"{error}\nNothing was restored. --database names another database.") from None
    aside = f"{file}.unusable-{int(time.time())}"
    for ending in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{file}{ending}").rename(f"{aside}{ending}")
    notes.append(f"The database could not be used, and is now {aside}. If the service runs, restart it.")
    create_all([NewFile(file, b"", 0o600, _owner_of(Path(aside)))])
    return Database(url)


def _put(files: dict[Path, bytes], folder: Path) -> None:
    for place, data in files.items():
        (draft := Path(f"{place}.new")).unlink(missing_ok=True)
        create_all([NewFile(draft, data, 0o600, _owner_of(place if place.exists() else folder))])
        draft.replace(place)


def _owner_of(path: Path) -> Owner:
    """So that the service can read what root restores."""
    return Owner(path.stat().st_uid, path.stat().st_gid) if os.geteuid() == 0 else Owner()
