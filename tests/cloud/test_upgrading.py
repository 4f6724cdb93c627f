"""A fleet and an assistant that the last release set up go on with all their data, apart or as one."""

import asyncio
import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import psycopg
import pytest
from typer.testing import CliRunner

from gateway.assistant import Door
from gateway.assistant import config as chat_config
from gateway.assistant import service as chat_service
from gateway.assistant.channels import web as chat_web
from gateway.assistant.records.audit import Audit
from gateway.assistant.records.seats import SqlBookings
from gateway.assistant.records.turns import Turns
from gateway.cli.cloud import assistant as assistant_commands
from gateway.cli.cloud import fleet as fleet_commands
from gateway.cloud import service
from gateway.cloud.commands.sending import answer_of
from gateway.cloud.config import Config
from gateway.cloud.database.tables import commands, credentials, wishes
from gateway.cloud.web import create_app
from gateway.common.settings import load_settings
from gateway.errors import UserError
from tests.cloud.rig import Api
from tests.support.programs import ROOT, free_port, need


class Release:
    """A copy of the fixture, with new addresses. Nothing listens on them."""

    def __init__(self, folder, kind, server):
        self.folder, self.sources = folder, {}
        shutil.copytree(Path(__file__).with_name("version_2") / kind, folder, dirs_exist_ok=True)
        self.expected = json.loads((folder / "expected.json").read_text())
        for name in ("fleet", "assistant"):
            text = re.sub(r"127\.0\.0\.1:\d+", lambda _: f"127.0.0.1:{free_port()}", self.text(name))
            self.sources[name] = source = self._restore(name, server)
            text = re.sub(r'^database = ".*?"', f'database = "{source}"', text, flags=re.M)
            # The last openings of both had no answer, and together they would now raise an alert.
            (folder / f"{name}.toml").write_text(text.replace("[fleet]\n", "[fleet]\nfailed_openings = 9\n"))
        chat = self.text("assistant").partition("[gateways]")[0]
        both = self.text("fleet").replace("[gateways]", f'{chat}[gateways]\nenrolments = ["store-17.json"]')
        (folder / "both.toml").write_text(both)

    def _restore(self, name, server):
        dump = self.folder / f"{name}.sql"
        if server is None:
            with contextlib.closing(sqlite3.connect(dump.with_suffix(".db"))) as connection:
                connection.executescript(dump.read_text())
                connection.execute("PRAGMA journal_mode=WAL")
            return str(dump.with_suffix(".db"))
        database = f"old_{uuid.uuid4().hex}"
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        url = server.url.removesuffix("postgres") + database
        subprocess.run(
            [need("psql"), "-qv", "ON_ERROR_STOP=1", "-o", "/dev/null", "-f", dump, url], check=True
        )
        return url

    def text(self, name):
        return (self.folder / f"{name}.toml").read_text()

    async def command(self, file, group, *words):
        app = (fleet_commands if group == "fleet" else assistant_commands).app
        words = [group, *words, "--config", str(self.folder / f"{file}.toml")]
        return (await asyncio.to_thread(CliRunner().invoke, app, words, catch_exceptions=False)).stdout

    async def check_fleet(self, file):
        expected = self.expected["fleet"]
        config = load_settings(
            self.folder / f"{file}.toml", Config if file == "fleet" else chat_config.Config
        )
        async with service.running(config) as cloud, _client(create_app(cloud)) as http:
            api = Api()
            api.http = http
            signed_in = {
                "Cookie": expected["console"]["cookie"],
                "X-CSRF-Token": expected["console"]["csrf_token"],
            }
            assert (await http.get("/v1/me", headers=signed_in)).json()["name"] == "night-desk (console)"
            http.headers["Authorization"] = f"Bearer {expected['api_key']}"
            for route, items in expected["lists"].items():
                path, _, query = route.partition("?")
                found = await api.items(path, **dict(httpx2.QueryParams(query)))
                for item in items:
                    item.pop("stale", None)
                    if path == "/v1/events/counts":  # That release left out the opening without an answer.
                        item["unknown"] = 1
                        if file == "both":  # The chat's attempts come on top.
                            assert all(found[0][name] >= count for name, count in item.items())
                            continue
                    assert any(item.items() <= each.items() for each in found), (route, item)
                assert file == "both" or len(found) == len(items)
            attempts = await api.items("/v1/timeline", name="open", outcome="confirmed")
            assert {bool(each["caller"]) for each in attempts if each.get("sent")} == {True}
            for each in expected["repeats"]:
                cloud.client._settle_timeout_s = 0.1
                reply = await api.post(each["route"], each["request"], each["idempotency_key"])
                same = {
                    name: each["answer"].get(name)
                    for name in ("command_id", "outcome", "credential", "code", "token")
                }
                assert (reply.status_code, {name: reply.json().get(name) for name in same}) == (
                    each["status"],
                    same,
                )

    async def check_chat(self, file):
        expected = self.expected["assistant"]
        for words, lines in (
            (("list-bookings", "--all"), "bookings"),
            (("audit", "--limit", "999"), "audit"),
        ):
            printed = (await self.command(file, "assistant", *words, "--json")).splitlines()
            assert [json.loads(line) | {"id": 0} for line in printed] == [
                each | {"id": 0} for each in expected[lines]
            ]
        config = load_settings(self.folder / f"{file}.toml", chat_config.Config)
        async with (
            service.running(config) as cloud,
            chat_service.running(config, cloud) as assistant,
            _client(chat_web.create_app(assistant)) as http,
        ):
            cloud.client._settle_timeout_s = 0.1
            for message in expected["messages"]:
                bearer = {"Authorization": f"Bearer {expected['tokens'][message['customer']]}"}
                answer = (await http.get(f"/v1/chat/{message['id']}", headers=bearer)).json()
                assert not answer["pass"] or answer["pass"].pop("image")
                stored = message["answer"] | message["changed_at_stop"]
                # A reply may have gained fields, and a button that calls a person.
                answer["buttons"] = [each for each in answer["buttons"] if each["text"] != "[联系工作人员]"]
                assert {name: answer[name] for name in stored} == stored
            passes = await cloud.database.select(credentials.select().where(credentials.c.customer > ""))
            assert sorted(each.state for each in passes) == ["revoked", "revoking", "stored"]
            waiting = await cloud.database.select(wishes.select().filter_by(action="revoke", state="pending"))
            assert [each.credential for each in waiting] == [
                each.credential for each in passes if each.state == "revoking"
            ]


def _client(app):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://service")


@pytest.fixture(params=["sqlite", "postgresql"])
def release(request, tmp_path, monkeypatch):
    server = request.getfixturevalue("postgresql") if request.param == "postgresql" else None
    release, now = Release(tmp_path, request.param, server), time.time
    since_s = now() - release.expected["dumped_at"] - 10
    monkeypatch.setattr(time, "time", lambda: now() - since_s)
    monkeypatch.setattr("gateway.assistant.tools.doors.RELOCK_CHECK_S", 0.05)
    return release


async def test_each_goes_on_alone_and_can_join_the_other_later(release):
    await release.check_fleet("fleet")
    await release.check_chat("assistant")
    await release.command("both", "fleet", "import", release.sources["assistant"])
    await release.check_fleet("both")
    assert len((await release.command("both", "assistant", "list-bookings", "--all")).splitlines()) == len(
        release.expected["assistant"]["bookings"]
    )


async def test_an_import_brings_everything_once_and_leaves_its_source_untouched(release):
    source, file = release.sources["assistant"], release.folder / "assistant.db"
    before = file.exists() and file.read_bytes()
    assert "bookings" in await release.command("fleet", "fleet", "import", source)
    await release.check_chat("both")
    await release.check_fleet("both")
    cancelled = release.expected["assistant"]["bookings"][0]["booking"]
    await release.command("both", "assistant", "cancel-booking", cancelled)
    assert "nothing new" in await release.command("both", "fleet", "import", source)
    assert cancelled not in await release.command("both", "assistant", "list-bookings", "--all")
    assert (file.exists() and file.read_bytes()) == before


async def test_an_import_that_cannot_be_done_whole_changes_nothing(release):
    await release.command("both", "assistant", "add-customer", "other", "--phone", "13800000001")
    (release.folder / "notes").write_text("notes " * 200)
    for source, words in [
        (release.sources["assistant"], "another one has the number of 'customer-1'"),
        (release.sources["fleet"], "own database"),
        (str(release.folder / "missing.db"), "missing.db: cannot be imported"),
        (str(release.folder / "notes"), "not a database"),
    ]:
        with pytest.raises(UserError, match=words):
            await release.command("both", "fleet", "import", source)
    assert await release.command("both", "assistant", "list-bookings", "--all") == "no bookings\n"
    assert not (release.folder / "missing.db").exists()


@pytest.mark.parametrize(("version", "door"), [(1, "front"), (2, "locker-12")])
async def test_the_assistants_earlier_fixtures_open(tmp_path, version, door):
    config = load_settings(Release(tmp_path, "sqlite", None).folder / "assistant.toml", chat_config.Config)
    (tmp_path / "assistant.db").unlink()
    with contextlib.closing(sqlite3.connect(tmp_path / "assistant.db")) as old:
        old.executescript((ROOT / f"tests/assistant/version_{version}.sql").read_text(encoding="utf-8"))
    with service.open_database(config) as database:
        (booking,) = await SqlBookings(database).bookings("customer-1", datetime(2020, 1, 1, tzinfo=UTC))
        doors = (Door(id="front"), Door(id="locker-12", name="Locker 12", aliases=("柜子",)))
        assert booking.doors == (doors if version == 2 else ())
        opening = (await database.select(commands.select().filter_by(customer="customer-1", door=door)))[-1]
        assert answer_of(opening)["outcome"] == "confirmed"
        assert (await Turns(database).get(opening.id)).memory.language == "zh"
        assert (await Audit(database).read(command_id=opening.id))[-1]["step"] == "reply"
        revoking = await database.select(credentials.select().filter_by(state="revoking"))
        assert [each.booking for each in revoking] == ["cancelled-booking"] * (version - 1)
