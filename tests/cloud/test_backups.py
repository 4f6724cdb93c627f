import asyncio
import json
import os
import zipfile
from functools import partial
from pathlib import Path

import pytest
import sqlalchemy as sa

from gateway.cloud.backups import making, restoring
from gateway.cloud.config import Config
from gateway.cloud.database.connection import make_engine
from gateway.cloud.database.tables import audit, metadata
from gateway.common.settings import load_settings
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from tests.cloud.rig import new_key

load = partial(load_settings, model=Config)


def back_up(rig, target):
    return making.back_up(load(rig.config), rig.config, target, "test")


def restore(file, config, database=None):
    return "\n".join(restoring.restore(file, config, database, load, "test"))


def rows(config):
    """With where each is SQL's NULL, which reads like JSON's null."""
    engine = make_engine(load(config).database)
    with engine.connect() as connection:
        found = {
            name: sorted(
                map(repr, connection.execute(sa.select(table, *(each.is_(None) for each in table.c))))
            )
            for name, table in metadata.tables.items()
            if table is not audit
        }
    engine.dispose()
    return found


async def test_a_restore_brings_back_every_row_and_can_be_undone(either_database, rig, tmp_path):
    await rig.add_store()
    pin = {"gateway": "store-1", "door": "front", "kind": "pin", "sub": "王"}
    grant = (await rig.post("/v1/grants", pin)).json()
    await rig.open()
    await rig.stop()
    saved, file = rows(rig.config), back_up(rig, tmp_path / "backup")
    assert file.stat().st_mode & 0o777 == 0o600
    restore(file, blank := tmp_path / "blank/fleet.toml", str(tmp_path / "other.db"))
    assert rows(blank) == saved

    await rig.start()
    await rig.post("/v1/keys", {"name": "later", "role": "viewer"})
    await rig.stop()
    later = rows(rig.config)
    notes = restore(file, rig.config)
    assert rows(rig.config) == saved != later
    await rig.start()
    assert (await rig.get(f"/v1/credentials/{grant['credential']}"))["sub"] == "王"
    assert (await rig.open()).json()["outcome"] == "confirmed"
    await rig.stop()
    restore(Path(notes.split()[-1].rstrip(".")), rig.config)
    assert rows(rig.config) == later


async def test_a_running_service_is_backed_up_and_notices_a_restore(either_database, rig, tmp_path):
    file = back_up(rig, tmp_path / "backup")
    noticing = asyncio.create_task(restoring.until_restored(rig.fleet.database))
    await rig.post("/v1/keys", {"name": "later", "role": "viewer"})
    await asyncio.sleep(1)
    assert not noticing.done()
    restore(file, rig.config)
    await asyncio.wait_for(noticing, 20)
    assert [each["name"] for each in await rig.items("/v1/keys")] == ["admin"]


async def test_a_new_server_leaves_a_database_alone_that_outlived_the_old_one(unstarted, tmp_path):
    unstarted.settings["database"] = str(tmp_path / "elsewhere.db")
    rig = await unstarted.start()
    file = back_up(rig, tmp_path / "backup")
    await rig.post("/v1/keys", {"name": "later", "role": "viewer"})
    assert "only the files" in restore(file, tmp_path / "blank/fleet.toml")
    assert len(await rig.items("/v1/keys")) == 2
    await rig.stop()


async def test_a_restore_replaces_a_ruined_database_but_not_a_newer_key(rig, tmp_path):
    await rig.stop()
    saved, file, key_file = rows(rig.config), back_up(rig, tmp_path / "backup"), tmp_path / "fleet-1.jwk"
    key_file.rename(f"{key_file}.earlier")
    key_file.write_text(newer := json.dumps(new_key("fleet-2").to_jwk()))
    (tmp_path / "fleet.db").write_text("ruined " * 200)
    with pytest.raises(UserError, match="no backup was made"):
        back_up(rig, tmp_path / "second")
    assert "could not be used" in restore(file, rig.config)
    assert (rows(rig.config), key_file.read_text()) == (saved, newer)


async def test_a_backup_lacks_the_recovery_key_and_a_bad_one_changes_nothing(rig, tmp_path):
    recovery = PrivateKey.generate("recovery", actions=["set_keys"]).to_jwk()
    (tmp_path / "recovery.jwk").write_text(json.dumps(recovery))
    rig.config.write_text(
        rig.config.read_text().replace("[gateways]", '[gateways]\nrecovery_keys = "recovery.jwk"')
    )
    file = back_up(rig, tmp_path / "backup")
    with zipfile.ZipFile(file) as archive:
        assert not [name for name in archive.namelist() if recovery["d"].encode() in archive.read(name)]
    with pytest.raises(UserError, match="already exists"):
        back_up(rig, file)
    whole, before = file.read_bytes(), sorted(tmp_path.iterdir())
    for damaged in (whole[:-100], whole[:2000] + bytes(50) + whole[2050:], b""):
        file.write_bytes(damaged)
        with pytest.raises(UserError, match="damaged"):
            restore(file, rig.config)
    assert sorted(tmp_path.iterdir()) == before


async def test_a_folder_keeps_two_weeks_and_what_is_not_a_backup(rig, tmp_path):
    (folder := tmp_path / "nightly").mkdir()
    files = [folder / f"door-fleet-200101{day:02}-033000.zip" for day in range(1, 21)]
    for file in (*files, other := folder / "door-fleet-keep.zip"):
        file.touch()
        os.utime(file, (0, 0))
    assert {back_up(rig, folder), other, *files[-13:]} == set(folder.iterdir())
