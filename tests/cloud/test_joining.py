"""`door-gateway join` against the service over TLS, with real mosquitto and simulated boards."""

import asyncio
import contextlib
import json
import time
import tomllib
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import httpx2
import pytest

from gateway.cli.site import join as join_command
from gateway.client import sign_key_set
from gateway.cloud.database.tables import gateways, joins, logins
from gateway.cloud.serving import WebServer, listen
from gateway.cloud.stores import wirings
from gateway.common.broker import Broker, client_tls_context
from gateway.common.join_code import JoinCode
from gateway.common.mqtt import MqttConnection
from gateway.common.settings import Address
from gateway.edge.config.site import load_site
from gateway.edge.doctor import board_reader
from gateway.errors import UserError
from gateway.protocol.keys import PrivateKey
from gateway.technician.init import ports
from gateway.technician.join import boards, boot_file, steps
from gateway.technician.scan import Sweep
from tests.cloud.real import RealStore
from tests.cloud.rig import eventually
from tests.support.certificates import Authority
from tests.support.mosquitto import Mosquitto
from tests.support.store import SENSORS, Store
from tests.support.technician import run

READER = '\n[readers.pad]\ndriver = "serial"\nlink = "/dev/unused"\ndoors = ["front"]\ndigits = "pin"\n'


class Pi:
    """An empty folder, and then a gateway in this process."""

    run, halt, takes, _spent = RealStore.run, RealStore.halt, RealStore.takes, RealStore._spent

    def __init__(self, folder):
        self.config, self._life = folder / "gateway.toml", contextlib.AsyncExitStack()
        folder.mkdir()

    def write_config(self):
        """A PIN needs the time, and this machine may not be synchronised."""
        self.config.write_text(
            self.config.read_text().replace("[gateway]\n", '[gateway]\nclock = "trusted"\n')
        )

    async def join(self, *words):
        ended = await asyncio.to_thread(run, self, "join", *words)
        return SimpleNamespace(code=ended.code, text=" ".join((ended.out + ended.err).split()))

    @property
    def files(self):
        return sorted(each.name for each in self.config.parent.iterdir())

    @property
    def tables(self):
        return tomllib.loads(self.config.read_text())


@pytest.fixture
async def cloud(unstarted, real_time, tmp_path, monkeypatch):
    rig, authority = unstarted, Authority(tmp_path / "ca")
    monkeypatch.setattr(ports, "DEVICES", tmp_path)
    monkeypatch.setattr(boards, "sweeps", lambda *_: [Sweep("Modbus", 9600, [1, 2])])  # Silence is slow.
    monkeypatch.setattr(board_reader, "signal", mock.Mock())  # `join` runs in a thread here.
    async with contextlib.AsyncExitStack() as stack:
        rig.broker = stack.enter_context(Mosquitto(tmp_path, admin=("fleet", "secret")))
        (tmp_path / "password").write_text("secret\n")
        recovery = PrivateKey.generate("recovery", actions=["set_keys"]).public()
        (tmp_path / "recovery.jwks").write_text(json.dumps(recovery.to_jwk()))
        rig.gateways |= {"url": rig.broker.url, "username": "fleet", "password_file": "password"}
        rig.gateways |= {"logins": "mosquitto", "recovery_keys": "recovery.jwks"}
        listener = listen(Address("127.0.0.1", 0))
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        rig.settings |= {"public_url": url, "ca_file": str(authority.ca_file)}
        await rig.start(connected=True)
        web = WebServer(rig.app, 1)
        web.config.ssl_certfile, web.config.ssl_keyfile = authority.server()
        serving = asyncio.create_task(web.serve([listener]))
        stack.push_async_callback(asyncio.wait, [serving])
        stack.callback(setattr, web, "should_exit", True)

        async def code(gateway="store-1", **body):
            reply = await rig.post("/v1/joins", {"gateway": gateway, **body})
            assert reply.status_code == 201, reply.text
            return reply.json()["code"]

        def pi(name):
            stack.push_async_callback((made := Pi(tmp_path / name)).halt)
            return made

        rig.code, rig.pi, rig.authority = code, pi, authority
        rig.board = lambda name, **options: stack.enter_context(Store(tmp_path / name, **options))
        rig.serve = lambda pair: web.config.ssl.load_cert_chain(*pair)
        yield rig


async def attempt(broker, client_id, subscribe=None, publish=None):
    """Whether the broker allows the login, and the subscription or the message."""
    allowed = asyncio.Queue()

    def answered(*details):
        allowed.put_nowait(not details[-1].is_failure)

    def up():
        if publish:
            connection.publish(publish, "", on_answer=answered)
        elif not subscribe:
            allowed.put_nowait(True)

    connection = MqttConnection(
        broker,
        client_id=client_id,
        keepalive_s=30,
        max_packet_bytes=1 << 20,
        on_message=lambda _: None,
        on_up=up,
        on_down=lambda _: allowed.put_nowait(False),
        on_subscription=answered,
    )
    if subscribe:
        connection.subscribe(subscribe)
    connection.start()
    try:
        return await asyncio.wait_for(allowed.get(), 30)
    finally:
        await connection.close()


@pytest.mark.parametrize("either_database", ["postgresql"], indirect=True)  # The others use SQLite.
async def test_a_store_joins_and_opens_and_its_next_pi_gets_its_wiring_and_pins(cloud, either_database):
    board, first, second = cloud.board("board"), cloud.pi("first"), cloud.pi("second")
    code = await cloud.code(name="人民路", time_zone="Asia/Shanghai")
    joined = await first.join(code, "--link", board.link)
    assert joined.code == 0, joined.text
    assert first.files == ["cloud.jwks", "gateway.jwk", "gateway.toml", "mqtt-password"]
    assert set(load_site(first.config).configured_keys.keys) == {"fleet-1", "recovery"}
    assert "only the cloud may write there" in joined.text
    assert board.door.pulses == 0

    sensor = 'relay = 1\nlock_sensor = { input = 1, released_when = "on" }\n'
    first.config.write_text(first.config.read_text().replace("relay = 1\n", sensor) + READER)
    await first.run()
    await cloud.shows("/v1/joins/store-1", step="online")
    await cloud.shows("/v1/gateways/store-1", name="人民路", time_zone="Asia/Shanghai")
    assert (await cloud.open()).json()["outcome"] == "confirmed"
    assert board.door.pulses == 1

    async def has_reader():
        return "pad" in await cloud.fleet.database.read(lambda each: wirings.text_of(each, "store-1"))

    await eventually(has_reader)
    pin = {
        "gateway": "store-1",
        "kind": "pin",
        "door": "front",
        "code": "493817",
        "valid_until": time.time() + 3600,
    }
    reply = await cloud.post("/v1/grants", pin, "pin")
    assert reply.is_success, reply.text
    await eventually(lambda: first.takes("493817"))
    assert cloud.fleet.stores.enrolments["store-1"].pass_doors == ("front",)
    await first.halt()

    old = load_site(first.config)
    assert "another Pi has used" in (await second.join(code, "--link", board.link)).text
    replaced = await second.join(await cloud.code())
    assert replaced.code == 3, replaced.text
    assert "cannot open /dev/unused" in replaced.text
    assert load_site(second.config).wiring == old.wiring
    assert not await attempt(old.broker, "door-gateway-store-1")
    assert old.key.kid not in cloud.fleet.stores.enrolments["store-1"].keys
    await second.run()
    await eventually(lambda: second.takes("493817"))
    assert board.door.pulses == 1


async def test_a_login_is_confined_comes_back_when_lost_and_ends_with_its_store(cloud):
    one, other = cloud.pi("one"), cloud.pi("other")
    await one.join(await cloud.code(), "--link", cloud.board("a").link)
    copy = await cloud.code("store-2", like="store-1")
    assert "is the other store's" in (await other.join(copy)).text
    assert (await other.join(copy, "--link", (link := cloud.board("b").link))).code == 0
    assert other.tables["doors"] == one.tables["doors"]
    assert other.tables["boards"]["main"] == one.tables["boards"]["main"] | {"link": link}

    login, own = load_site(one.config).broker, "door-gateway-store-1"
    for store, leaf, reads, writes in (
        ("store-1", "commands", True, False),
        ("store-1", "events", False, True),
        ("store-2", "commands", False, False),
        ("store-2", "status", False, False),
    ):
        assert await attempt(login, own, subscribe=login.topic(store, leaf)) is reads
        assert await attempt(login, own, publish=login.topic(store, leaf)) is writes
    assert not await attempt(login, own, subscribe="#")
    assert not await attempt(login, "door-gateway-store-2")
    assert not await attempt(replace(login, password="wrong"), own)

    cloud.broker.stop()
    cloud.broker.forget_logins()
    cloud.broker.start()
    await eventually(lambda: attempt(login, own))
    admin = Broker(cloud.broker.url, username="fleet", password="secret")
    assert await attempt(admin, "test", publish=login.topic("store-1", "commands"))

    async def gone():
        return not await attempt(login, own)

    await cloud.fleet.database.change(logins.update().filter_by(gateway="store-1").values(secret="lost"))
    assert await cloud.fleet.logins.lost() == ["store-1"]
    await cloud.http.delete("/v1/gateways/store-1")
    await eventually(gone)
    assert await cloud.fleet.logins.check(mend=False) in ([], ["store-1"])


async def test_each_refusal_names_its_cause_and_leaves_nothing(cloud, tmp_path):
    pi, code = cloud.pi("pi"), await cloud.code()

    async def refused(words, *arguments):
        ended = await pi.join(*arguments)
        assert (ended.code, pi.files) == (1, [])
        assert words in ended.text

    await refused("wrong or missing character", code[:-1])
    await refused("not a whole join code", code[5:])
    await refused("plain HTTP", JoinCode.new("http://doors.invalid", None))
    await refused("not the pinned one", JoinCode.find(code)._replace(pin=bytes(15)))
    cloud.serve(Authority(tmp_path / "other").server())
    await refused("not the server that made this code", code)
    cloud.serve(cloud.authority.server(expired=True))
    await refused("this machine's clock", code)
    assert (await cloud.get("/v1/joins/store-1"))["step"] == "waiting"

    cloud.serve(cloud.authority.server())
    await refused("No board was found", code)
    await cloud.shows("/v1/joins/store-1", step="board", problem="no_board")
    crowded = cloud.board("two")
    crowded.bus.add_board("second", "waveshare", unit=2)
    await refused("Several boards answer", code, "--link", crowded.link)
    await cloud.fleet.database.change(joins.update().values(expires_at=time.time()))
    await refused("has expired", code)
    assert await cloud.items("/v1/gateways") == []
    assert [each["expired"] for each in await cloud.items("/v1/joins")] == [True]

    await cloud.code()
    for _ in range(5):
        await refused("replaced by a newer one", code)
    await refused("too many wrong codes", code)
    trust = client_tls_context(cloud.authority.ca_file, None, None)
    async with httpx2.AsyncClient(verify=trust, headers={"X-Forwarded-For": "192.0.2.7"}) as proxy:
        reply = await proxy.post(
            f"{cloud.settings['public_url']}/join/start", json={"secret": "a", "proof": "b"}
        )
    assert reply.status_code == 404


async def test_an_interrupted_join_is_finished_by_the_same_pi_and_no_other(cloud, monkeypatch):
    pi, other, code, link = cloud.pi("pi"), cloud.pi("other"), await cloud.code(), cloud.board("a").link
    create_all = steps.create_all

    def cut_off(files):
        create_all(files[:2])
        if files[2:]:
            raise UserError("the power failed")

    with monkeypatch.context() as patch:
        patch.setattr(steps, "create_all", cut_off)
        assert (await pi.join(code, "--link", link)).code == 1
    assert "gateway.toml" not in pi.files
    assert "another Pi has used" in (await other.join(code, "--link", link)).text
    for _ in range(2):
        assert (await pi.join(code, "--link", link)).code == 0
    site = load_site(pi.config)
    assert list(cloud.fleet.stores.enrolments["store-1"].keys) == [site.key.kid]
    assert await attempt(site.broker, "door-gateway-store-1")
    assert "is a gateway already" in (await pi.join(await cloud.code("store-2"))).text


async def test_a_prepared_card_waits_for_its_board_on_any_socket(cloud, tmp_path, monkeypatch):
    pauses = map(time.sleep, [0.05] * 200)  # They end, so that a failure does not hang.
    monkeypatch.setattr(join_command, "time", SimpleNamespace(sleep=lambda _: next(pauses)))
    board, pi, boot = cloud.board("board", link="pty"), cloud.pi("pi"), tmp_path / "boot"
    await cloud.pi("dead").join(await cloud.code(), "--link", board.link)
    device = (socket := board.folder / "tty").readlink()
    socket.unlink()
    keys = [cloud.key.public(), (recovery := PrivateKey.generate("next", actions=["set_keys"])).public()]
    assert (
        await cloud.http.put(
            "/v1/key-set",
            json={"token": sign_key_set(recovery, [each.to_jwk() for each in keys], keys_version=3)},
        )
    ).is_success
    await cloud.fleet.database.change(gateways.update().values(status={"keys_version": 3}))
    boot.mkdir()
    (boot / "door-gateway-join.txt.txt").write_text(await cloud.code() + "\r\n", encoding="utf-16")
    joining = asyncio.create_task(pi.join("--boot", boot))
    try:
        await cloud.shows("/v1/joins/store-1", problem="no_board")
    finally:
        (tmp_path / "ttyUSB3").symlink_to(device)
    assert (await joining).code == 0
    trusted, _ = load_site(pi.config).stored_controls()
    assert (trusted.version, set(trusted.keys)) == (3, {"fleet-1", "next"})
    assert pi.tables["boards"]["main"]["link"] == str(tmp_path / "ttyUSB3")
    assert {each.name: each.read_text() for each in boot.iterdir()} == {
        boot_file.RESULT: "Joined as store-1.\n"
    }


async def test_a_slow_clock_joins_but_takes_no_certificate_older_than_the_code(cloud, tmp_path):
    pi, code, link = cloud.pi("pi"), JoinCode.find(await cloud.code()), cloud.board("a").link
    cloud.serve(Authority(tmp_path / "other").server(not_yet_valid=True))
    assert "not the server that made this code" in (await pi.join(code)).text
    cloud.serve(cloud.authority.server(["other.example"], not_yet_valid=True))
    assert "not the server that made this code" in (await pi.join(code)).text
    cloud.serve(cloud.authority.server(not_yet_valid=True))
    assert "has expired" in (await pi.join(code._replace(made_after=code.made_after + 400 * 86400))).text
    assert (await pi.join(code, "--link", link)).code == 0


async def test_a_new_store_gets_the_sensors_that_its_code_names_if_its_board_has_inputs(cloud):
    pi, sensors = cloud.pi("pi"), ["lock_sensor", "door_contact", "exit_button"]
    code, board = await cloud.code(sensors=sensors), cloud.board("a")
    bare = cloud.board("bare", sensors=(), board_options={"inputs": 0})
    assert "has no inputs" in (await pi.join(code, "--link", bare.link)).text
    assert pi.files == []
    assert (await pi.join(code, "--link", board.link)).code == 0
    assert {name: pi.tables["doors"]["front"][name] for name in sensors} == {n: SENSORS[n] for n in sensors}
    await pi.run()
    await cloud.shows("/v1/joins/store-1", step="online")
    assert (await cloud.open()).json()["evidence"] == "lock"
    # They would take the place of its wiring.
    assert (await cloud.post("/v1/joins", {"gateway": "store-1", "sensors": sensors})).status_code == 422


@pytest.mark.parametrize(
    ("present", "before", "after"),
    [
        (["ttyUSB1", "serial0"], {"serial": "ttyACM0"}, ["ttyUSB1"]),
        (["ttyUSB1"], {"osdp": "ttyUSB0"}, ["ttyUSB1"]),  # It has changed sockets with the board.
        (["ttyUSB1", "ttyUSB2"], {"serial": "ttyUSB1", "osdp": "gone"}, ["ttyUSB1", "ttyUSB2"]),
        (["ttyUSB1", "ttyUSB2"], {"serial": "gone"}, ["gone"]),
        (["ttyUSB1"], {"serial": "gone", "osdp": "lost"}, ["gone", "lost"]),  # A guess could swap doors.
        (["ttyUSB1", "input/by-id/b-event-kbd"], {"keyboard": "a-event-kbd"}, ["input/by-id/b-event-kbd"]),
    ],
)
def test_a_reader_gets_the_only_port_that_can_be_its_own(tmp_path, monkeypatch, present, before, after):
    monkeypatch.setattr(ports, "DEVICES", tmp_path)
    (tmp_path / "input/by-id").mkdir(parents=True)
    for name in present:
        (tmp_path / name).touch()
    readers = {name: {"driver": name, "link": str(tmp_path / link)} for name, link in before.items()}
    with Store(tmp_path / "board", link="pty") as board:
        (tmp_path / "ttyUSB0").symlink_to(board.link)
        main = {"driver": "waveshare", "link": str(tmp_path / "ttyUSB9")}
        boards.relink({"boards": {"main": main}, "readers": readers}, None, tmp_path, copied=False)
    assert main["link"] == str(tmp_path / "ttyUSB0")
    assert [each["link"] for each in readers.values()] == [str(tmp_path / name) for name in after]


async def test_another_brokers_login_is_passed_on_and_plain_http_is_refused(unstarted):
    unstarted.settings["public_url"] = "http://doors.example.com"
    rig, body = await unstarted.start(), {"gateway": "new", "username": "shop", "password": "p w"}
    assert (await rig.post("/v1/joins", body)).json()["reason"] == "joins_not_set_up"
    rig.settings["public_url"] = "http://127.0.0.1"
    await rig.restart()
    call = {"secret": JoinCode.find((await rig.post("/v1/joins", body)).json()["code"]).secret, "proof": "pi"}
    record = {"gateway": "new", "doors": ["front"], "keys": [PrivateKey.generate("k").public().to_jwk()]}
    reply = await rig.client_for(None).post("/join/enrol", json=call | {"enrolment": record, "wiring": "{}"})
    assert reply.json() == {"username": "shop", "password": "p w"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff{code}\r\ntcp://10.0.0.5:502",
        "门店代码：“{code}”。\nlink = tcp://10.0.0.5:502\n",
        "{{\\rtf1\\ansi\\cocoartf2761\n\\f0\\fs24 \\cf0 {code}\\\ntcp://10.0.0.5:502}}",
    ],
)
def test_a_boot_file_is_read_as_editors_save_it(tmp_path, text):
    code = JoinCode.new("https://doors.example.com/fleet", "a CA")
    (tmp_path / "Door-Gateway-Join.TXT").write_text(text.format(code=code), encoding="utf-8")
    (tmp_path / "._door-gateway-join.txt").write_bytes(b"\0\5")
    assert boot_file.read(boot_file.boot_files([tmp_path])) == (code, "tcp://10.0.0.5:502")
