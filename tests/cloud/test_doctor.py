import json
import time

import sqlalchemy as sa

from gateway.cli.cloud.checks import examine
from gateway.cloud.database.connection import make_engine, migrate
from gateway.cloud.database.tables import audit, deliveries
from gateway.protocol.keys import PrivateKey
from tests.cloud.test_backups import back_up, load
from tests.support.programs import free_port


async def troubles(rig, subject, config=None):
    findings = await examine(config or load(rig.config), rig.config)
    return [(each.level, each.code, each.cause) for each in findings if each.subject == subject]


async def test_an_old_backup_is_named(rig, tmp_path):
    back_up(rig, tmp_path / "backup")
    assert not [each for each in await examine(load(rig.config), rig.config) if each.level == "fault"]
    assert await troubles(rig, "backup") == [("ok", "ok", "the last was made 0 hours ago")]
    await rig.fleet.database.change(audit.update().values(at=time.time() - 2 * 86400))
    assert await troubles(rig, "backup") == [("warning", "backup_old", "the last was made 48 hours ago")]


async def test_what_waits_for_a_receiver_is_named(rig):
    row = {"message_id": "1", "body": "", "encrypted": False, "due_at": 2**40}
    for subject, (receiver,) in (("alerts", rig.fleet.alerts), ("webhooks", rig.fleet.webhooks)):
        for attempts, age_s, expected in (
            (0, 1, ("ok", "ok")),
            (1, 1, ("warning", "receiver_refuses")),
            (9, 400, ("fault", "receiver_refuses")),
            (0, 400, ("fault", "receiver_behind")),
        ):
            waiting = row | {"receiver": receiver.id, "attempts": attempts, "created_at": time.time() - age_s}
            await rig.fleet.database.change(deliveries.delete())
            await rig.fleet.database.change(deliveries.insert().values(waiting))
            ((*found, cause),) = await troubles(rig, subject)
            assert (tuple(found), "has 1 waiting" in cause) == (expected, True)


async def test_a_lost_empty_or_earlier_database_is_a_fault_and_is_left_as_it_is(rig, tmp_path):
    async def assert_fault(words):
        ((level, _, cause),) = await troubles(rig, "database")
        assert (level, words in cause) == ("fault", True)

    await rig.stop()
    (tmp_path / "fleet.db").unlink()
    await assert_fault("no such file")
    (tmp_path / "fleet.db").touch()
    await assert_fault("is empty")
    engine = make_engine(load(rig.config).database)
    with engine.begin() as connection:
        migrate(connection, "+1")
    tables = sa.inspect(engine).get_table_names()
    await assert_fault("an earlier version's")
    assert sa.inspect(engine).get_table_names() == tables
    engine.dispose()


async def test_a_lost_key_or_ca_is_named_and_the_key_in_use_is_not_to_be_shredded(rig, tmp_path):
    await rig.stop()
    config = load(rig.config)
    key_file = config.gateways.signing_key
    key = json.loads(key_file.read_text())
    key_file.write_text(json.dumps(key | {"actions": ["open", "set_keys"]}))
    assert "set_keys" in PrivateKey.from_jwk(json.loads(key_file.read_text())).actions
    assert str(key_file) not in str(await troubles(rig, "recovery key"))
    key_file.unlink()
    ((_, code, cause),) = await troubles(rig, "keys")
    assert (code, str(key_file) in cause) == ("key_unusable", True)

    fleet = config.fleet.model_copy(
        update={"public_url": f"https://127.0.0.1:{free_port()}", "ca_file": tmp_path / "ca.pem"}
    )
    ((_, code, cause),) = await troubles(rig, "certificate", config.model_copy(update={"fleet": fleet}))
    assert (code, "ca.pem" in cause) == ("ca_unusable", True)
