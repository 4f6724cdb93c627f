"""A running gateway on both transports. By default its clock is untrusted, so every command is challenged."""

import contextlib
import json
from types import SimpleNamespace

from firmware_sim import Simulator, Site, Wire
from gateway.client import Client, Enrolment
from gateway.protocol.keys import PrivateKey
from gateway.protocol.names import Action
from tests.support.certificates import Authority
from tests.support.mosquitto import Listener, Mosquitto
from tests.support.programs import DOOR_GATEWAY, free_port, listening, running
from tests.support.waiting import wait_for

CONFIG = """
[gateway]
id = "store-17"
state_dir = "state"
signing_key = "gateway.jwk"
trusted_keys = "cloud.jwks"
clock = "{clock}"
[mqtt]
url = "{broker.url}"
ca_file = "{broker.ca_file}"
username = "store-17"
password_file = "password"
[https]
listen = "127.0.0.1:{port}"
cert_file = "{tls.cert_file}"
key_file = "{tls.key_file}"
[boards.main]
driver = "waveshare"
link = "{link}"
timeout_s = 2
poll_s = 0.02
[doors.front]
board = "main"
relay = 1
pulse_s = 1
lock_sensor = {{ input = 1, released_when = "on" }}
"""


@contextlib.contextmanager
def real_gateway(folder, clock="untrusted"):
    cloud, own = PrivateKey.generate("cloud", actions=list(Action)), PrivateKey.generate("gateway")
    enrolment = Enrolment(gateway="store-17", doors=("front",), keys={own.kid: own.public()})
    for name, document in {
        "cloud.jwk": cloud.to_jwk(),
        "cloud.jwks": {"keys": [cloud.public().to_jwk()]},
        "gateway.jwk": own.to_jwk(),
        "store-17.json": enrolment.to_dict(),
    }.items():
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(json.dumps(document))
    (folder / "password").write_text("secret\n")
    site, authority, port = Site(), Authority(folder), free_port()
    bus = site.add_bus("rs485")
    door = site.add_door("front", bus.add_board("main", "waveshare"), 1, lock_sensor=Wire(1, active="on"))
    logins = {"store-17": "secret", "cloud": "secret"}
    with (
        Simulator(site) as simulator,
        Mosquitto(folder, tls=True, authority=authority, passwords=logins) as broker,
        Listener(broker, username="cloud", password="secret") as listener,
    ):
        link, tls = simulator.serve_tcp(bus, "mbap"), authority.server()
        (folder / "gateway.toml").write_text(
            CONFIG.format(clock=clock, broker=broker, port=port, tls=tls, link=link)
        )
        urls = {"mqtt": broker.url, "https": f"https://127.0.0.1:{port}"}
        options = {"signer": cloud, "gateways": [enrolment], "ca_file": authority.ca_file}
        options |= {"username": "cloud", "password": "secret"}

        def at_rest():
            """Waits until the gateway has seen the lock relocked, and returns the releases so far."""
            door.clear()
            with Client(urls["https"], **options) as client:
                wait_for(
                    lambda: (
                        not door.released
                        and client.status("store-17").status["doors"]["front"]["lock"] == "locked"
                    )
                )
            return door.releases

        with running(DOOR_GATEWAY, "run", "--config", folder / "gateway.toml"):
            listener.wait("doors/store-17/status")
            wait_for(lambda: listening(port))
            yield SimpleNamespace(folder=folder, door=door, urls=urls, options=options, at_rest=at_rest)
